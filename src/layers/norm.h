#pragma once

#include "kernels/vectors.h"
#include "layers/weights.h"
#include "layers/worker.h"

namespace sextant::layers {

/// LayerNorm, RMSNorm, or nothing.
class Norm {
 public:
  Norm() = default;
  explicit Norm(NormWeights weights) : weights_(std::move(weights)) {}

  const NormWeights& weights() const { return weights_; }

  /// Returns the result: `out`, or `row` itself if there is no norm.
  const float* apply(const float* row, float* out) const {
    if (weights_.kind == NormWeights::Kind::none) return row;
    const kernels::NormParameters parameters{weights_.gain.data(),
                                             weights_.bias.empty() ? nullptr : weights_.bias.data(), weights_.epsilon,
                                             weights_.kind == NormWeights::Kind::layer};
    kernels::normalize(row, static_cast<int>(weights_.gain.size()), parameters, out);
    return out;
  }

  /// In place, on this thread's share of the rows: the share that it encodes for the next linear, with no sync between.
  void apply(Rows rows, const Team& team) const {
    const Range share = team.share(rows.count);
    for (int row = share.begin; row < share.end; ++row) apply(rows[row], rows[row]);
  }

 private:
  NormWeights weights_;
};

}  // namespace sextant::layers
