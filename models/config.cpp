#include "models/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

namespace sextant::models {

int bounded(const io::Json& value, int least, int most, std::optional<int> fallback) {
  if (!value && fallback) return *fallback;
  const int64_t number = value.integer();
  if (number < least || number > most) value.fail(fmt::format("is {}, but must be from {} to {}", number, least, most));
  return static_cast<int>(number);
}

std::vector<io::Json> one_or_many(const io::Json& value) {
  return !value || value.is_array() ? value.items() : std::vector{value};
}

double positive(const io::Json& value) {
  const double number = value.number();
  if (number <= 0 || number >= 1e15) value.fail(fmt::format("is {}, but must be above 0 and below 1e15", number));
  return number;
}

std::string_view one_of(const io::Json& value, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, value.string(*choices.begin()));
  if (found == choices.end()) {
    value.fail(
        fmt::format("is {}, which Sextant does not support (it knows {})", value.dump(), fmt::join(choices, ", ")));
  }
  return *found;
}

void refuse_if_set(const io::Json& value, std::string_view advice) {
  if (!value) return;
  const std::string text = value.dump();
  if (text == "false" || text == "{}" || text == "[]") return;
  const bool brief = !value.is_object() && !value.is_array();
  value.fail(fmt::format("is {}, which Sextant does not support{}{}", brief ? text : "set", advice.empty() ? "" : ": ",
                         advice));
}

void refuse_unless(const io::Json& value, double only, std::string_view advice) {
  if (value.number(only) != only) refuse_if_set(value, advice);
}

void refuse_other_keys(const io::Json& object, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : object.members()) {
    if (!std::ranges::contains(known, key)) refuse_if_set(value);
  }
}

layers::Activation parse_activation(const io::Json& value, std::string_view fallback) {
  using enum layers::Activation;
  static constexpr std::pair<std::string_view, layers::Activation> kNames[] = {
      {"gelu", gelu},
      {"gelu_python", gelu},
      {"GELU", gelu},
      {"gelu_new", gelu_tanh},
      {"gelu_fast", gelu_tanh},
      {"gelu_accurate", gelu_tanh},
      {"gelu_pytorch_tanh", gelu_tanh},
      {"gelu_python_tanh", gelu_tanh},
      {"quick_gelu", quick_gelu},
      {"silu", silu},
      {"swish", silu},
      {"SiLU", silu},
      {"relu", relu},
      {"ReLU", relu},
      {"tanh", tanh},
      {"Tanh", tanh},
      {"sigmoid", sigmoid},
      {"Sigmoid", sigmoid},
      {"linear", none},
      {"Identity", none},
  };
  std::string_view name = value.string(fallback);
  if (name.starts_with("torch.")) name.remove_prefix(name.rfind('.') + 1);
  for (const auto& [known, activation] : kNames) {
    if (known == name) return activation;
  }
  value.fail(fmt::format("is {}, an activation that Sextant does not support", value.dump()));
}

std::vector<bool> all_but_every(int period, int layers) {
  std::vector<bool> chosen(layers);
  for (int layer = 0; layer < layers; ++layer) chosen[layer] = (layer + 1) % period != 0;
  return chosen;
}

void Config::note(std::string_view key, std::string value) {
  if (std::ranges::contains(settings_, key, &Setting::name)) return;
  settings_.push_back({std::string(key), std::move(value), (*this)[key] ? source_ : "default"});
}

int Config::size(std::string_view key, int most, int fallback) {
  const int value = (*this)[key] || fallback == 0 ? bounded((*this)[key], 1, most) : fallback;
  note(key, std::to_string(value));
  return value;
}

Sizes Config::sizes(const SizeKeys& keys) {
  // transformers lets these two common keys overrule a family's own, and no tensor's shape would show the difference.
  const SizeKeys common;
  const std::string_view layers = json_[common.layers] ? common.layers : keys.layers;
  const std::string_view heads = json_[common.heads] ? common.heads : keys.heads;
  Sizes result{size("vocab_size", kMaxVocabulary), size(keys.width, kMaxWidth), size(layers, kMaxLayers),
               size(heads, kMaxHeads), 0};
  result.feed_forward = 4 * result.width;
  if (!keys.feed_forward.empty()) result.feed_forward = size(keys.feed_forward, kMaxFeedForward, result.feed_forward);
  return result;
}

int Config::head_width(const Sizes& sizes) const {
  if (sizes.width % sizes.heads != 0 || sizes.width / sizes.heads > kMaxHeadWidth) {
    throw std::runtime_error(fmt::format("{}: a width of {} does not divide into {} heads of at most {}", source_,
                                         sizes.width, sizes.heads, kMaxHeadWidth));
  }
  return sizes.width / sizes.heads;
}

bool Config::flag(std::string_view key, bool fallback) {
  const bool value = (*this)[key].boolean(fallback);
  note(key, value ? "true" : "false");
  return value;
}

float Config::epsilon(std::string_view key, double fallback) {
  const double value = (*this)[key].number(fallback);
  if (value < 0 || value > 1) (*this)[key].fail(fmt::format("is {}, but must be from 0 to 1", value));
  note(key, fmt::format("{}", value));
  return static_cast<float>(value);
}

layers::Activation Config::activation(std::string_view key, std::string_view fallback) {
  note(key, std::string((*this)[key].string(fallback)));
  return parse_activation((*this)[key], fallback);
}

std::vector<bool> Config::sliding_layers(int layers) const {
  const io::Json types = (*this)["layer_types"];
  std::vector<bool> sliding;
  for (const io::Json& type : types.items()) {
    sliding.push_back(one_of(type, {"full_attention", "sliding_attention"}) == "sliding_attention");
  }
  if (types && std::cmp_not_equal(sliding.size(), layers)) {
    types.fail(fmt::format("has {} entries, but there are {} layers", sliding.size(), layers));
  }
  return sliding;
}

std::string_view Config::architecture() const {
  const std::vector<io::Json> classes = json_["architectures"].items();
  return classes.empty() ? "Model" : classes.front().string();
}

Task Config::task() const {
  const std::string_view name = architecture();
  if (name.ends_with("ForSequenceClassification")) return Task::sequence_labels;
  if (name.ends_with("ForTokenClassification")) return Task::token_labels;
  if (name.ends_with("ForQuestionAnswering")) return Task::answer_spans;
  // A bare decoder with tied embeddings is a language model too.
  for (const char* suffix : {"LM", "Model", "ForPreTraining", "ForConditionalGeneration"}) {
    if (name.ends_with(suffix)) return Task::language_model;
  }
  return Task::other;
}

std::vector<std::string> Config::labels() const {
  const io::Json names = json_["id2label"];
  const auto members = names.members();
  if (members.empty()) {
    std::vector<std::string> labels(bounded(json_["num_labels"], 1, kMaxLabels, 2));
    for (size_t id = 0; id < labels.size(); ++id) labels[id] = fmt::format("LABEL_{}", id);
    return labels;
  }
  const std::map<std::string_view, io::Json> by_id(members.begin(), members.end());
  std::vector<std::string> labels;
  for (size_t id = 0; id < members.size(); ++id) {
    const auto found = by_id.find(std::to_string(id));
    if (found == by_id.end()) names.fail(fmt::format("has {} labels, but none with the id {}", members.size(), id));
    const io::Json& label = found->second;
    labels.push_back(label.is_string() ? std::string(label.string()) : label.dump());
  }
  return labels;
}

}  // namespace sextant::models
