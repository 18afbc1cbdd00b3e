// The calls that go through a classifier's head.
#include "engine/classify.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "engine/pair_messages.h"
#include "engine/pooling.h"
#include "kernels/vectors.h"

namespace sextant {
namespace {

// An encoder-decoder's decoder reads each input again, one token behind, as far as its last end token.
std::vector<engine::Sequence> up_to_the_end_token(const engine::ModelState& model,
                                                  std::vector<engine::Sequence> inputs) {
  const models::Architecture& architecture = model.checkpoint.architecture;
  for (engine::Sequence& input : inputs) {
    const auto last = std::find(input.ids.rbegin(), input.ids.rend(), architecture.sequence_end_id);
    const size_t length = input.ids.rend() - last;
    input.ids = architecture.decoder->shifted_right(std::move(input.ids));
    input.ids.resize(length);
    input.positions = {};
  }
  return inputs;
}

Result sequence_logits(const engine::ModelState& model, const Inputs& inputs, const CallOptions& options,
                       const std::string* query) {
  model.check_head();
  const layers::Head& head = model.network.sequence_head;
  if (head.empty() && !model.info.labels.empty()) {
    throw std::invalid_argument(model.info.name + " labels tokens, not whole texts: ask for its entities");
  }
  if (head.empty()) {
    throw std::invalid_argument(
        model.info.name + " has no head that classifies a whole text: use a ...ForSequenceClassification checkpoint");
  }
  if (query != nullptr && head.outputs() != 1) {
    throw std::invalid_argument(
        fmt::format("{} has {} labels, and a reranker has one: use classify", model.info.name, head.outputs()));
  }
  engine::InputOptions chosen = input_options(model, options, query != nullptr ? "rerank" : "classify");
  chosen.query = query;
  chosen.pool_prefix = true;
  const models::Judge judge = model.checkpoint.judge;
  if (judge != models::Judge::none && !options.prefix && options.prompt_name.empty()) {
    chosen.prefix = model.info.default_prefix;
  }
  engine::Sequences sequences =
      judge == models::Judge::messages ? read_pair_messages(model, inputs, chosen) : read_inputs(model, inputs, chosen);
  for (engine::Sequence& sequence : sequences.all) {
    if (sequence.ids.empty()) throw InputError(sequence.input, "it has no tokens to classify");
    if (const int end = model.checkpoint.architecture.sequence_end_id;
        end >= 0 && !std::ranges::contains(sequence.ids, end)) {
      throw InputError(sequence.input, fmt::format("it lacks the end token, {}, whose state is classified", end));
    }
    while (sequence.size() > 1 && sequence.ids.back() == model.checkpoint.architecture.sequence_padding_id) {
      sequence.ids.pop_back();
    }
  }
  if (options.check_only) sequences.all.clear();
  const std::array poolings{model.checkpoint.architecture.sequence_pooling};
  Array logits = model.network.decoder ? run_pooled(model, up_to_the_end_token(model, sequences.all), poolings, head,
                                                    options.progress, sequences.all)
                                       : run_pooled(model, sequences.all, poolings, head, options.progress);
  return one_row_each(std::move(logits), std::move(sequences));
}

}  // namespace

void engine::to_probabilities(Array& logits, bool independent) {
  if (independent) return kernels::activate(layers::Activation::sigmoid, logits.values);
  for (size_t row = 0; row < logits.rows(); ++row) {
    const std::span<float> values = logits.row(row);
    const float log_total = kernels::log_sum_exp(values.data(), static_cast<int>(values.size()));
    for (float& value : values) value = std::exp(value - log_total);
  }
}

Result Model::rerank(const std::string& query, const Inputs& documents, const CallOptions& options) const {
  Result result = sequence_logits(*state_, documents, options, &query);
  result.values.shape.pop_back();
  if (!options.logits) kernels::activate(state_->checkpoint.score_activation, result.values.values);
  return result;
}

Result Model::classify(const Inputs& inputs, const CallOptions& options) const {
  Result result = sequence_logits(*state_, inputs, options, nullptr);
  if (options.logits || state_->checkpoint.regression) return result;
  engine::to_probabilities(result.values, state_->checkpoint.independent_labels || result.values.columns() == 1);
  return result;
}

}  // namespace sextant
