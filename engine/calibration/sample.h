// The built-in texts that calibration runs, as a checkpoint's token ids.
#pragma once

#include <span>
#include <vector>

#include "engine/positions.h"
#include "kernels/product.h"
#include "models/checkpoint.h"

namespace sextant::engine {

constexpr size_t kSampleTexts = 6;
// The last texts are held out, so that a linear is judged on rows that it was not fitted to.
constexpr size_t kCheckingTexts = 2, kMaxTokens = 16;
static_assert(kSampleTexts * kMaxTokens <= kernels::kTileRows && kCheckingTexts * kMaxTokens <= kernels::kPanel);

using Texts = std::span<const std::vector<int>>;

/// A decoder that has an encoder writes each text again.
struct Sample {
  Sample(const models::Checkpoint& checkpoint, const SidePositions& positions);

  std::vector<std::vector<int>> sources, targets;
};

}  // namespace sextant::engine
