#include "models/families/encoder_decoder.h"

namespace sextant::models {

io::Tensor shared_words(const Binder& weights, const std::string& own, int rows, int width) {
  for (const char* name :
       {own.c_str(), "shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}) {
    if (weights.has(name)) return weights.tensor(name, {rows, width});
  }
  return weights.tensor(weights.has("lm_head.weight") ? "lm_head.weight" : "shared.weight", {rows, width});
}

std::optional<int> decoder_start_id(const Config& config, std::optional<int> fallback, int vocabulary) {
  const io::Json stated = config["decoder_start_token_id"];
  if (stated) return bounded(stated, 0, vocabulary - 1);
  return fallback < vocabulary ? fallback : std::nullopt;
}

void encoder_decoder_head(Config& config, const Binder& weights, bool tied, int end_id, Architecture& model) {
  const bool writes = config.task() == Task::language_model;
  if (!writes && (!model.decoder || config.task() != Task::sequence_labels)) {
    config["architectures"].fail("names a head that Sextant does not support on an encoder-decoder");
  }
  if (!model.decoder) return;
  const int width = model.width(), vocabulary = model.decoder->vocabulary();
  if (writes) {
    const bool is_stored = !tied || weights.has("lm_head.weight");
    const bool has_bias = weights.has("final_logits_bias");
    model.token_head = {
        {{is_stored ? weights.tensor("lm_head.weight", {vocabulary, width}) : model.decoder->embedding.words,
          has_bias ? weights.tensor("final_logits_bias", {1, vocabulary}).floats() : std::vector<float>()}}};
  } else {
    model.sequence_head = {{weights.linear("classification_head.dense", width, width), layers::Activation::tanh},
                           {weights.linear("classification_head.out_proj", config.label_count(), width)}};
    model.sequence_pooling = Pooling::last;
    model.sequence_end_id = bounded(config["eos_token_id"], 0, vocabulary - 1, end_id);
  }
}

}  // namespace sextant::models
