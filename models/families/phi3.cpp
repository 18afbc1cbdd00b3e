// Phi-3 (Abdin et al. 2024), Phi-3.5 and Phi-4: Llama with fused matrices, and LongRoPE on all or part of each head.
#include "models/families/llama.h"
#include "models/rope_spec.h"

namespace sextant::models {
namespace {

Architecture phi3_body(Config& config, const Binder& weights) {
  for (const char* key : {"attention_bias", "mlp_bias", "lm_head_bias"}) refuse_if_set(config[key]);
  LlamaPlan plan = llama_plan(config, 1e-5);
  plan.fused = true;
  Architecture model = llama_decoder(config, weights, plan);
  if (config["sliding_window"]) read_windows(config, std::vector(plan.sizes.layers, true), /*is_on=*/true, model);

  RopeSettings rope = one_rope(config, 10000);
  rope.fraction = config["partial_rotary_factor"];
  rope.default_fraction = 1;
  if (one_of(rope.type(), {"default", "longrope", "su", "yarn"}) != "default") {  // three names of one scaling
    rope.longrope_original = config.size("original_max_position_embeddings", kMaxPositions, 4096);
    model.reread_after = rope.longrope_original;
  }
  model.trained_length = config.size("max_position_embeddings", kMaxPositions, 4096);
  model.positional = rope_spec(config.json(), rope, plan.head_width, model);
  return model;
}

}  // namespace

const Family kPhi3{"model.", phi3_body, llama_head};

}  // namespace sextant::models
