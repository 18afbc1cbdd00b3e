// The original Transformer (Vaswani et al. 2017), which is Marian, and three heirs that differ from it only in their
// norms and positions: BART (Lewis et al. 2020), mBART, and M2M100, which NLLB is too.
#include <fmt/format.h>

#include <cmath>

#include "models/families/encoder_decoder.h"

namespace sextant::models {
namespace {

// Where the learned tables and M2M100's sinusoids have their first token.
constexpr int kFirstPosition = 2;

// Marian's table may be stored, and may even have been trained. Untrained, it starts with sin 0 and cos 0 in any dtype.
bool starts_as_sinusoids(const io::Tensor& table, int width) {
  std::vector<float> first(width), sinusoids((width + 1) / 2, 0.0f);
  table.read(0, first);
  sinusoids.resize(width, 1.0f);
  return first == sinusoids;
}

void add_bart_positions(Config& config, const Binder& weights, const std::string& side, Stack& stack) {
  const std::string_view type = config["model_type"].string();
  const int width = stack.width(), pairs = width / 2;
  stack.trained_length = config.size("max_position_embeddings", kMaxPositions - kFirstPosition, 1024);
  const std::string name = side + ".embed_positions.weight";
  if (type == "marian") {
    stack.positional = "sinusoidal:layout=halves";
    if (!weights.has(name)) return;
    const io::Tensor table = weights.tensor(name, {stack.trained_length, width});
    if (starts_as_sinusoids(table, width)) return;
    stack.positional = "learned";
    stack.arrays["learned"] = lazy_array(table);
  } else if (type == "m2m_100") {
    if (width % 2 == 1 || pairs < 2) config["d_model"].fail("should be even, and 4 or more");
    // Its slowest frequency is 1 / 10000 exactly, and it counts from the padding token, which gets no position.
    stack.embedding.padding_id = bounded(config["pad_token_id"], 0, stack.vocabulary() - 1, 1);
    stack.embedding.padding_position.resize(width);
    stack.positional = fmt::format("sinusoidal:layout=halves,base={}+shift:by={}", std::pow(1e4, pairs / (pairs - 1.0)),
                                   stack.embedding.padding_id + 1);
  } else {
    stack.positional = "learned";
    stack.arrays["learned"] =
        lazy_array(weights.tensor(name, {stack.trained_length + kFirstPosition, width}), kFirstPosition);
    stack.embedding.norm = weights.layer_norm(side + ".layernorm_embedding", width, 1e-5f);
  }
}

Stack bart_stack(Config& config, const Binder& weights, const std::string& side, int vocabulary) {
  const std::string_view type = config["model_type"].string();
  const bool decodes = side == "decoder", pre_norm = type == "mbart" || type == "m2m_100";
  const Sizes sizes{vocabulary, config.size("d_model", kMaxWidth), config.size(side + "_layers", kMaxLayers),
                    config.size(side + "_attention_heads", kMaxHeads), config.size(side + "_ffn_dim", kMaxFeedForward)};
  const int width = sizes.width;
  const auto norms = [&](const std::string& name) {
    const layers::NormWeights norm = weights.layer_norm(name, width, 1e-5f);
    return pre_norm ? layers::SublayerNorms{.input = norm} : layers::SublayerNorms{.output = norm};
  };
  const auto attention = [&](const std::string& at, bool causal) {
    const auto linear = [&](const char* name) { return weights.linear(at + name, width, width); };
    return layers::AttentionWeights{scaled_attention(sizes.heads, config.head_width(sizes), causal), linear("q_proj"),
                                    linear("k_proj"), linear("v_proj"), linear("out_proj")};
  };

  Stack stack;
  stack.embedding.words = shared_words(weights, side + ".embed_tokens.weight", vocabulary, width);
  if (config.flag("scale_embedding", type == "m2m_100")) stack.embedding.scale = std::sqrt(static_cast<float>(width));
  add_bart_positions(config, weights, side, stack);
  for (int layer = 0; layer < sizes.layers; ++layer) {
    const std::string at = fmt::format("{}.layers.{}.", side, layer);
    layers::BlockWeights& block = stack.blocks.emplace_back();
    block.attention_norms = norms(at + "self_attn_layer_norm");
    block.attention = attention(at + "self_attn.", decodes);
    if (decodes) {
      block.cross_attention_norms = norms(at + "encoder_attn_layer_norm");
      block.cross_attention = attention(at + "encoder_attn.", /*causal=*/false);
    }
    block.feed_forward_norms = norms(at + "final_layer_norm");
    block.feed_forward = {config.activation("activation_function", type == "m2m_100" ? "relu" : "gelu"),
                          weights.linear(at + "fc1", sizes.feed_forward, width),
                          weights.linear(at + "fc2", width, sizes.feed_forward)};
  }
  if (pre_norm) stack.final_norm = weights.layer_norm(side + ".layer_norm", width, 1e-5f);
  return stack;
}

Architecture bart_body(Config& config, const Binder& weights) {
  if (config.architecture().ends_with("ForCausalLM")) {
    config["architectures"].fail("names the decoder alone, and Sextant runs this family only with its encoder");
  }
  const int sources = config.size("vocab_size", kMaxVocabulary);
  const bool shares = config["share_encoder_decoder_embeddings"].boolean(true);
  const int targets = shares ? sources : config.size("decoder_vocab_size", kMaxVocabulary, sources);
  Architecture model{bart_stack(config, weights, "encoder", sources)};
  model.decoder = {bart_stack(config, weights, "decoder", targets)};
  // mBART starts a target with its last token, which names its language.
  if (config["model_type"].string() != "mbart") model.decoder->start_id = decoder_start_id(config, 2, targets);
  return model;
}

void bart_head(Config& config, const Binder& weights, Architecture& model) {
  encoder_decoder_head(config, weights, config.flag("tie_word_embeddings", true), /*end_id=*/2, model);
}

}  // namespace

const Family kBart{"model.", bart_body, bart_head};

}  // namespace sextant::models
