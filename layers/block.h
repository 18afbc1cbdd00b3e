#pragma once

#include "layers/cross_attention.h"
#include "layers/feed_forward.h"

namespace sextant::layers {

/// The one transformer block.
class Block {
 public:
  /// The names of its linears start with `name`.
  Block(const std::string& name, int layer, const BlockWeights& weights)
      : attention_(name, layer, weights.attention, weights.attention_norms),
        feed_forward_(name, weights.feed_forward, weights.feed_forward_norms),
        parallel_(weights.parallel) {
    if (weights.cross_attention) {
      cross_attention_.emplace(name, layer, *weights.cross_attention, weights.cross_attention_norms);
    }
  }

  /// The first half: every token offers its keys and values.
  void project(const Pass& pass, const Team& team) const {
    pass.for_each_tile(team, [&](Range tile, const Worker& worker) { attention_.project(tile, pass, worker); });
    team.sync();
  }

  /// The second half: each tile goes through all the rest while it is in the cache.
  void attend_and_feed_forward(const Pass& pass, const Team& team) const {
    pass.for_each_tile(team, [&](Range tile, const Worker& worker) {
      if (parallel_) feed_forward_.add_to(pass.x.slice(tile), worker);  // attention has read x already
      attention_.attend(tile, pass, worker);
      if (cross_attention_) cross_attention_->attend(tile, pass, worker);
      if (!parallel_) feed_forward_.add_to(pass.x.slice(tile), worker);
    });
    team.sync();  // the next block overwrites the keys
  }

  /// Of a decoder's block, for a finished pass of its encoder: stores what its cross-attention will read.
  void remember(const Pass& pass, const Team& team) const {
    pass.for_each_tile(team, [&](Range tile, const Worker& worker) { cross_attention_->remember(tile, pass, worker); });
  }

  Attention& attention() { return attention_; }
  std::optional<CrossAttention>& cross_attention() { return cross_attention_; }
  std::vector<Linear*> linears() {
    std::vector<Linear*> all = attention_.linears();
    if (cross_attention_) all.append_range(cross_attention_->linears());
    all.append_range(feed_forward_.linears());
    return all;
  }

 private:
  Attention attention_;
  std::optional<CrossAttention> cross_attention_;
  FeedForward feed_forward_;
  bool parallel_;
};

}  // namespace sextant::layers
