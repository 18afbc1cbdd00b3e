#include "models/binder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace sextant::models {

const io::Tensor* Binder::find(const std::string& name) const {
  std::vector<std::string> spellings = {name};
  const std::string stem = name.substr(0, name.rfind('.'));
  if (stem.ends_with("LayerNorm")) spellings.push_back(stem + (name.ends_with(".weight") ? ".gamma" : ".beta"));
  for (const std::string& spelling : spellings) {
    // transformers saves a decoder that answers questions under "transformer.", even where its prefix is "model.".
    for (const std::string& key : {prefix_ + spelling, spelling, "transformer." + spelling}) {
      if (const auto found = tensors_.find(key); found != tensors_.end()) return &found->second;
    }
  }
  return nullptr;
}

io::Tensor Binder::tensor(const std::string& name, std::initializer_list<int> shape) const {
  const Shape expected(shape.begin(), shape.end());
  const io::Tensor* stored = find(name);
  if (stored == nullptr) {
    if (make_) return make_(name, expected);
    throw std::runtime_error(
        fmt::format("{}: the weights lack the tensor \"{}\", which config.json calls for", source_, name));
  }
  if (stored->shape() != expected) {
    throw std::runtime_error(fmt::format("{}: the tensor \"{}\" has the shape {}, but config.json calls for {}",
                                         source_, stored->name(), stored->shape(), expected));
  }
  return *stored;
}

layers::LinearWeights Binder::linear(const std::string& name, int outputs, int inputs, bool bias) const {
  return {tensor(name + ".weight", {outputs, inputs}),
          bias ? tensor(name + ".bias", {outputs}).floats() : std::vector<float>()};
}

layers::LinearWeights Binder::transposed_linear(const std::string& name, int outputs, int inputs) const {
  return {tensor(name + ".weight", {inputs, outputs}), tensor(name + ".bias", {outputs}).floats(),
          layers::LinearWeights::Layout::inputs_by_outputs};
}

layers::NormWeights Binder::layer_norm(const std::string& name, int width, float epsilon, bool bias) const {
  layers::NormWeights norm{layers::NormWeights::Kind::layer, tensor(name + ".weight", {width}).floats(), {}, epsilon};
  if (bias) norm.bias = tensor(name + ".bias", {width}).floats();
  return norm;
}

layers::NormWeights Binder::rms_norm(const std::string& name, int width, float epsilon) const {
  return {layers::NormWeights::Kind::rms, tensor(name + ".weight", {width}).floats(), {}, epsilon};
}

std::string Binder::tied(Config& config, const Tie& tie, const char* own, const char* other) const {
  const bool shared = config.flag("tie_word_embeddings", tie.by_default);
  return shared && !has(own) && has(other) ? other : own;
}

io::Tensor Binder::words(Config& config, const Tie& tie, const Sizes& sizes) const {
  return tensor(tied(config, tie, tie.words, tie.head), {sizes.vocabulary, sizes.width});
}

layers::LinearWeights Binder::vocabulary_head(Config& config, const Tie& tie, const Architecture& model,
                                              const std::vector<std::string>& biases) const {
  io::Tensor matrix =
      tensor(tied(config, tie, tie.head, tie.words), {model.vocabulary(), model.embedding.word_width()});
  if (biases.empty()) return {std::move(matrix), {}};
  const auto stored = std::ranges::find_if(biases, [&](const std::string& name) { return has(name); });
  return {std::move(matrix), tensor(stored == biases.end() ? biases.front() : *stored, {model.vocabulary()}).floats()};
}

std::function<Array()> lazy_array(io::Tensor tensor, int first_row) {
  return [tensor = std::move(tensor), first_row] {
    Array array{tensor.shape(), {}};
    if (first_row > 0) array.shape[0] -= first_row;
    const size_t skipped = first_row * array.columns();
    array.values.resize(tensor.size() - skipped);
    tensor.read(skipped, array.values);
    return array;
  };
}

}  // namespace sextant::models
