// The pre-RMSNorm decoder that Llama, Phi-3, SmolLM3 and Gemma 3 share.
#pragma once

#include "models/family.h"

namespace sextant::models {

constexpr Tie kLlamaTie{"embed_tokens.weight", "lm_head.weight", /*by_default=*/false};
constexpr Tie kLlamaSharedTie{kLlamaTie.words, kLlamaTie.head};

struct LlamaPlan {
  Sizes sizes;
  int head_width, key_heads;
  layers::Activation activation;
  float epsilon;
  Tie tie = kLlamaTie;
  bool input_bias = false, output_bias = false;  // on Q, K and V, and on attention's output
  bool mlp_bias = false;
  bool head_norms = false;  // on each head of Q and K
  bool fused = false;       // Q, K and V are one tensor, and so are the gate and `up`
};

/// The plan that Llama's config keys describe. Without "head_dim", a head has `head_width`, or else its share.
LlamaPlan llama_plan(Config& config, double epsilon, int head_width = 0);

/// The embeddings and the blocks, as yet with no positions and no windows.
Architecture llama_decoder(Config& config, const Binder& weights, const LlamaPlan& plan);
/// Gives the `sliding` blocks the config's window, which must be on. transformers counts the query itself in it.
void read_windows(Config& config, const std::vector<bool>& sliding, bool is_on, Architecture& model);

void llama_head(Config& config, const Binder& weights, Architecture& model);

}  // namespace sextant::models
