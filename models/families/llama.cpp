// Llama (Touvron et al. 2023): pre-RMSNorm blocks, RoPE, grouped key heads and a gated feed-forward.
// Mistral adds a sliding window; Qwen2, biases on Q, K and V; Qwen3, a norm on each head of Q and K.
#include "models/families/llama.h"

#include <fmt/format.h>

#include "models/rope_spec.h"

namespace sextant::models {
namespace {

void read_llama_windows(Config& config, std::string_view type, Architecture& model) {
  const int depth = static_cast<int>(model.blocks.size());
  const bool qwen = type.starts_with("qwen");
  const bool switched_off = config.json().has("sliding_window") && !config["sliding_window"];
  const bool used = !switched_off && (qwen ? config.flag("use_sliding_window", false) : type == "mistral");
  const int64_t first = qwen ? config["max_window_layers"].integer(28) : 0;
  std::vector<bool> sliding = type == "llama" ? std::vector<bool>() : config.sliding_layers(depth);
  while (std::ssize(sliding) < depth) sliding.push_back(used && std::ssize(sliding) >= first);
  read_windows(config, sliding, used, model);
}

Architecture llama_body(Config& config, const Binder& weights) {
  const std::string_view type = config["model_type"].string();
  LlamaPlan plan = llama_plan(config, 1e-6, type == "qwen3" ? 128 : 0);
  plan.output_bias = (type == "llama" || type == "qwen3") && config.flag("attention_bias", false);
  plan.input_bias = plan.output_bias || type == "qwen2";
  plan.mlp_bias = type == "llama" && config.flag("mlp_bias", false);
  plan.head_norms = type == "qwen3";
  Architecture model = llama_decoder(config, weights, plan);
  model.trained_length = config.size("max_position_embeddings", kMaxPositions);
  model.positional = rope_spec(config.json(), one_rope(config, 10000), plan.head_width, model);
  read_llama_windows(config, type, model);
  return model;
}

}  // namespace

LlamaPlan llama_plan(Config& config, double epsilon, int head_width) {
  const Sizes sizes = config.sizes();
  if (head_width == 0 && !config["head_dim"]) head_width = config.head_width(sizes);
  return {sizes, config.size("head_dim", kMaxHeadWidth, head_width),
          config.size("num_key_value_heads", kMaxHeads, sizes.heads), config.activation("hidden_act", "silu"),
          config.epsilon("rms_norm_eps", epsilon)};
}

Architecture llama_decoder(Config& config, const Binder& weights, const LlamaPlan& plan) {
  const auto [vocabulary, width, depth, heads, feed_forward] = plan.sizes;
  if (heads % plan.key_heads != 0) {
    config["num_key_value_heads"].fail(fmt::format("is {}, which does not divide the {} heads", plan.key_heads, heads));
  }
  if (plan.head_width % 2 != 0) config.json().fail(fmt::format("has heads of the odd width {}", plan.head_width));
  const int queries = heads * plan.head_width, keys = plan.key_heads * plan.head_width;

  Architecture model;
  model.embedding.words = weights.words(config, plan.tie, plan.sizes);
  for (int layer = 0; layer < depth; ++layer) {
    const std::string at = fmt::format("layers.{}.", layer);
    layers::BlockWeights& block = model.blocks.emplace_back();
    block.attention_norms.input = weights.rms_norm(at + "input_layernorm", width, plan.epsilon);
    layers::AttentionWeights& attention = block.attention;
    attention = scaled_attention(heads, plan.head_width, /*causal=*/true);
    attention.key_heads = plan.key_heads;
    if (plan.fused) {
      split_projections(weights.linear(at + "self_attn.qkv_proj", queries + 2 * keys, width, false), attention);
    } else {
      attention.query = weights.linear(at + "self_attn.q_proj", queries, width, plan.input_bias);
      attention.key = weights.linear(at + "self_attn.k_proj", keys, width, plan.input_bias);
      attention.value = weights.linear(at + "self_attn.v_proj", keys, width, plan.input_bias);
    }
    attention.output = weights.linear(at + "self_attn.o_proj", width, queries, plan.output_bias);
    if (plan.head_norms) {
      attention.query_norm = weights.rms_norm(at + "self_attn.q_norm", plan.head_width, plan.epsilon);
      attention.key_norm = weights.rms_norm(at + "self_attn.k_norm", plan.head_width, plan.epsilon);
    }

    block.feed_forward_norms.input = weights.rms_norm(at + "post_attention_layernorm", width, plan.epsilon);
    const auto inner = [&](const char* name, int first) {
      if (!plan.fused) return weights.linear(at + name, feed_forward, width, plan.mlp_bias);
      return weights.linear(at + "mlp.gate_up_proj", 2 * feed_forward, width, false).slice(first, feed_forward);
    };
    block.feed_forward = {.activation = plan.activation,
                          .up = inner("mlp.up_proj", feed_forward),
                          .down = weights.linear(at + "mlp.down_proj", width, feed_forward, plan.mlp_bias),
                          .gate = inner("mlp.gate_proj", 0)};
  }
  model.final_norm = weights.rms_norm("norm", width, plan.epsilon);
  return model;
}

void read_windows(Config& config, const std::vector<bool>& sliding, bool is_on, Architecture& model) {
  for (size_t layer = 0; layer < sliding.size(); ++layer) {
    if (!sliding[layer]) continue;
    if (!is_on) config["layer_types"].fail("has sliding layers, but the sliding window is switched off");
    model.blocks[layer].attention.window = config.size("sliding_window", kMaxPositions, 4096) - 1;
  }
}

void llama_head(Config& config, const Binder& weights, Architecture& model) {
  decoder_head(config, weights, kLlamaTie, "score", model);
}

const Family kLlama{"model.", llama_body, llama_head};

}  // namespace sextant::models
