#pragma once

#include <vector>

#include "engine/positions.h"
#include "engine/threads/budget.h"
#include "layers/linear.h"
#include "models/checkpoint.h"

namespace sextant::engine {

class Network;

/// What the load-time check found. Wide blocks or large scores put attention in f32.
struct Calibration {
  std::vector<LinearReport> linears;
  std::vector<const layers::Linear*> sharp_linears;  // whose queries and keys give huge scores
  size_t wide_linears = 0;                           // so many of `linears`, from the first, are in the wide blocks
  int wide_blocks = 0;                               // so many, from the first and over both stacks, magnify rounding
  bool large_scores = false;                         // the terms of attention's scores are too large for bf16
  Precision wide = Precision::int16;                 // that the wide blocks and the sharp linears run in
};

/// The precision that this CPU runs in the place of `asked`: a more exact one, where that is at least as quick.
Precision runs_as(Precision asked);

/// Packs the network's large linears, with no data from the user. A few built-in texts run through the model. Each
/// linear is packed just as they reach it, is measured, and is packed again at a higher precision if it is too far off.
Calibration calibrate(Network& network, Precision precision, const models::Checkpoint& checkpoint,
                      const SidePositions& positions, ThreadBudget& budget);

}  // namespace sextant::engine
