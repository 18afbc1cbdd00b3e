// T5 (Raffel et al. 2020), flan-T5 and mT5: pre-norm blocks with RMSNorm, no biases, and scores that are not scaled.
// The first block of each stack holds the table of position biases for all its layers.
#include <fmt/format.h>

#include <cmath>

#include "models/families/encoder_decoder.h"

namespace sextant::models {
namespace {

Stack t5_stack(Config& config, const Binder& weights, const std::string& side) {
  const bool decodes = side == "decoder";
  const auto [vocabulary, width, encoder_depth, heads, feed_forward] =
      config.sizes({"d_model", "num_layers", "num_heads", "d_ff"});
  const int depth = decodes ? config.size("num_decoder_layers", kMaxLayers, encoder_depth) : encoder_depth;
  const int head_width = config.size("d_kv", kMaxHeadWidth, 64), inner = heads * head_width;
  const float epsilon = config.epsilon("layer_norm_epsilon", 1e-6);
  const std::string_view kind =
      config["feed_forward_proj"].string(config["model_type"].string() == "mt5" ? "gated-gelu" : "relu");
  const bool gated = config.flag("is_gated_act", kind.starts_with("gated-"));
  const layers::Activation activation =
      config.activation("dense_act_fn", kind == "gated-gelu" ? "gelu_new" : kind.substr(kind.find('-') + 1));

  const auto linear = [&](const std::string& name, int outputs, int inputs) {
    return weights.linear(name, outputs, inputs, /*bias=*/false);
  };
  const auto attention = [&](const std::string& at, bool causal) {
    return layers::AttentionWeights{{heads, heads, head_width, /*scale=*/1, causal},
                                    linear(at + "q", inner, width),
                                    linear(at + "k", inner, width),
                                    linear(at + "v", inner, width),
                                    linear(at + "o", width, inner)};
  };
  Stack stack;
  stack.embedding.words = shared_words(weights, side + ".embed_tokens.weight", vocabulary, width);
  for (int layer = 0; layer < depth; ++layer) {
    const auto at = [&](int sublayer) { return fmt::format("{}.block.{}.layer.{}.", side, layer, sublayer); };
    layers::BlockWeights& block = stack.blocks.emplace_back();
    block.attention_norms.input = weights.rms_norm(at(0) + "layer_norm", width, epsilon);
    block.attention = attention(at(0) + "SelfAttention.", decodes);
    if (decodes) {
      block.cross_attention_norms.input = weights.rms_norm(at(1) + "layer_norm", width, epsilon);
      block.cross_attention = attention(at(1) + "EncDecAttention.", /*causal=*/false);
    }
    const std::string last = at(decodes ? 2 : 1), dense = last + "DenseReluDense.";
    block.feed_forward_norms.input = weights.rms_norm(last + "layer_norm", width, epsilon);
    block.feed_forward = {activation, linear(dense + (gated ? "wi_1" : "wi"), feed_forward, width),
                          linear(dense + "wo", width, feed_forward)};
    if (gated) block.feed_forward.gate = linear(dense + "wi_0", feed_forward, width);
  }
  stack.final_norm = weights.rms_norm(side + ".final_layer_norm", width, epsilon);

  const int buckets = config.size("relative_attention_num_buckets", kMaxPositions, 32);
  stack.trained_length = config.size("n_positions", kMaxPositions, 512);
  stack.positional = fmt::format("t5:buckets={},max_distance={}", buckets,
                                 config.size("relative_attention_max_distance", kMaxPositions, 128));
  stack.arrays["t5"] = lazy_array(
      weights.tensor(side + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight", {buckets, heads}));
  return stack;
}

Architecture t5_body(Config& config, const Binder& weights) {
  Architecture model{t5_stack(config, weights, "encoder")};
  if (!weights.has("decoder.final_layer_norm.weight")) return model;  // a T5EncoderModel, as embedders are
  model.decoder = {t5_stack(config, weights, "decoder"), decoder_start_id(config, 0, model.vocabulary())};

  // A head that was trained as the embedding reads the states times 1 / sqrt(width). The final norm takes that over.
  const bool scaled = config.task() == Task::language_model && config["model_type"].string() != "mt5" &&
                      config.flag("scale_decoder_outputs", config["tie_word_embeddings"].boolean(true));
  if (!scaled) return model;
  for (float& gain : model.decoder->final_norm.gain) gain /= std::sqrt(static_cast<float>(model.width()));
  return model;
}

void t5_head(Config& config, const Binder& weights, Architecture& model) {
  encoder_decoder_head(config, weights, /*tied=*/true, /*end_id=*/1, model);
}

}  // namespace

const Family kT5{"transformer.", t5_body, t5_head};

}  // namespace sextant::models
