#pragma once

#include "layers/attention.h"
#include "layers/feed_forward.h"

namespace sextant::layers {

/// The one transformer block. A norm that comes before a sublayer is applied by that sublayer's first linear.
class Block {
 public:
  /// `norm_before` is the norm that x went through last, if the norms come after the sublayers.
  Block(int layer, const BlockWeights& weights, const NormWeights& norm_before)
      : Block(layer, weights, norm_before, weights.norm_place == NormPlace::after) {}

  /// The first half: every token offers its keys and values.
  void project(const Pass& pass, const Team& team) const {
    pass.for_each_tile(team, [&](Range tile, const Worker& worker) { attention_.project(tile, pass, worker); });
    team.sync();
  }

  /// The second half: each tile goes through all the rest while it is in the cache.
  void update(const Pass& pass, const Team& team) const {
    pass.for_each_tile(team, [&](Range tile, const Worker& worker) {
      const Rows x = pass.x.slice(tile);
      attention_.add_to_x(tile, pass, worker);
      after_attention_.apply(x, worker.team);
      feed_forward_.add_to(x, worker);
      after_feed_forward_.apply(x, worker.team);
    });
  }

  const AttentionWeights& shape() const { return attention_.shape(); }
  std::vector<Linear*> linears() {
    std::vector<Linear*> all = attention_.linears();
    for (Linear* linear : feed_forward_.linears()) all.push_back(linear);
    return all;
  }

 private:
  Block(int layer, const BlockWeights& weights, const NormWeights& norm_before, bool after)
      : attention_(layer, weights.attention, {after ? norm_before : weights.attention_norm, after}),
        feed_forward_(layer, weights.feed_forward, {after ? weights.attention_norm : weights.feed_forward_norm, after}),
        after_attention_(after ? weights.attention_norm : NormWeights{}),
        after_feed_forward_(after ? weights.feed_forward_norm : NormWeights{}) {}

  Attention attention_;
  FeedForward feed_forward_;
  Norm after_attention_, after_feed_forward_;
};

}  // namespace sextant::layers
