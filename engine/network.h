#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "engine/calibration/calibration.h"
#include "engine/positions.h"
#include "layers/head.h"
#include "layers/transformer.h"
#include "models/checkpoint.h"

namespace sextant::engine {

/// A checkpoint's layers with their weights packed. It changes only while it is being made.
class Network {
 public:
  Network(const models::Checkpoint& checkpoint, const SidePositions& positions, Precision precision,
          ThreadBudget& budget);

  /// An encoder's is packed at its first use: most callers of a masked language model want only its hidden states.
  const layers::Head& token_head() const;
  /// For a pass that puts so many rows of a tile through the token head.
  layers::PassShape pass_shape(Side side, int logit_rows = 0) const;
  const layers::Transformer& stack(Side side) const { return side == Side::target && decoder ? *decoder : transformer; }
  /// Room for what an encoder-decoder's cross-attention reads of a source of so many tokens.
  layers::KvCache memory(int tokens, std::shared_ptr<layers::SpareMemory> spares = {}) const;
  /// Those that run at the model's precision: the blocks', and a decoder's head.
  std::vector<layers::Linear*> large_linears();

  kernels::Arena arena;  // of the linears that calibration packs
  layers::Transformer transformer;
  std::optional<layers::Transformer> decoder;  // of an encoder-decoder
  layers::Head sequence_head, embedding_head;
  const bool causal;                // the stack under the heads is
  layers::Format attention_format;  // calibration may raise it
  Calibration calibration;

 private:
  std::vector<layers::Linear*> block_linears();
  void pack_f32(const std::vector<layers::Linear*>& linears, int threads) const;

  mutable kernels::Arena f32_arena_;
  mutable layers::Head token_head_;
  mutable std::once_flag token_head_packed_;
  const layers::Format usual_attention_ = attention_format;
  layers::Widths widths_;
  std::array<layers::PassShape, 2> shapes_;  // by side
};

}  // namespace sextant::engine
