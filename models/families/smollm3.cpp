// SmolLM3 (Bakouch et al. 2025): Llama in which every fourth layer has no positions.
#include <fmt/format.h>

#include <utility>

#include "models/families/llama.h"
#include "models/rope_spec.h"

namespace sextant::models {
namespace {

// In spite of its name, "no_rope_layers" has a 1 for each layer that has RoPE.
std::vector<bool> smollm3_rotated_layers(Config& config, int depth) {
  const io::Json listed = config["no_rope_layers"];
  if (!listed) return all_but_every(config.size("no_rope_layer_interval", kMaxLayers, 4), depth);
  std::vector<bool> rotated;
  for (const io::Json& item : listed.items()) rotated.push_back(bounded(item, 0, 1) == 1);
  if (std::cmp_less(rotated.size(), depth)) {
    listed.fail(fmt::format("has {} entries, but there are {} layers", rotated.size(), depth));
  }
  rotated.resize(depth);
  return rotated;
}

Architecture smollm3_body(Config& config, const Binder& weights) {
  LlamaPlan plan = llama_plan(config, 1e-6);
  if (!config.json().has("num_key_value_heads")) plan.key_heads = 4;
  plan.tie = kLlamaSharedTie;
  plan.input_bias = plan.output_bias = config.flag("attention_bias", false);
  plan.mlp_bias = config.flag("mlp_bias", false);
  Architecture model = llama_decoder(config, weights, plan);

  const int depth = plan.sizes.layers;
  const std::vector<bool> rotated = smollm3_rotated_layers(config, depth);
  const bool has_window = config.flag("use_sliding_window", false) && config["sliding_window"];
  std::vector<bool> sliding = config.sliding_layers(depth);
  while (std::ssize(sliding) < depth) sliding.push_back(has_window && !rotated[sliding.size()]);
  read_windows(config, sliding, has_window, model);
  model.trained_length = config.size("max_position_embeddings", kMaxPositions, 32768);
  model.positional = in_layers(rope_spec(config.json(), one_rope(config, 2e6), plan.head_width, model), rotated);
  return model;
}

void smollm3_head(Config& config, const Binder& weights, Architecture& model) {
  decoder_head(config, weights, kLlamaSharedTie, "score", model);
}

}  // namespace

const Family kSmolLm3{"model.", smollm3_body, smollm3_head};

}  // namespace sextant::models
