#pragma once

#include "engine/calibration/sample.h"
#include "engine/threads/budget.h"

namespace sextant::engine {

class Network;

/// How much a packed network magnifies rounding. Each text runs twice, once with its embeddings nudged by about as much
/// as int8 rounds. The result is how far that moves the median token's last state, relative to its length. Only an
/// encoder-decoder reads `targets`. Both copies of all the texts must fit a tile.
float drift(Network& network, const SidePositions& positions, Texts sources, Texts targets, ThreadBudget& budget);

}  // namespace sextant::engine
