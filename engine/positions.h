// Where a spec meets the arrays that it names: a checkpoint's own, and .npy files.
#pragma once

#include "io/digest.h"
#include "models/architecture.h"
#include "positional/positions.h"

namespace sextant::engine {

/// An encoder-decoder's encoder reads the source, and its decoder the target. Any other model's one stack is both.
enum class Side { source, target };

/// The positions of each side.
struct SidePositions {
  positional::Positions source, target;

  const positional::Positions& operator[](Side side) const { return side == Side::source ? source : target; }
};

/// Every array that a scheme reads is added to `digest`.
SidePositions side_positions(const std::string& spec, const models::Architecture& architecture, io::Digest& digest);

}  // namespace sextant::engine
