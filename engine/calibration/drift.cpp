#include "engine/calibration/drift.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/calibration/sample_pass.h"
#include "engine/threads/parallel.h"
#include "kernels/vectors.h"

namespace sextant::engine {
namespace {

using kernels::Rows;

void nudge(Rows states) {
  constexpr float kStep = 1.0f / 128;
  std::minstd_rand signs;
  for (int row = 0; row < states.count; ++row) {
    for (float& value : std::span(states[row], states.width)) {
      value *= signs() > std::minstd_rand::max() / 2 ? 1 + kStep : 1 - kStep;
    }
  }
}

// Of |nudged - plain| / |plain|. `nudged` is overwritten.
float median_gap(Rows plain, Rows nudged) {
  std::vector<float> squares(plain.count);
  for (int row = 0; row < plain.count; ++row) {
    kernels::add_scaled(plain[row], -1, plain.width, nudged[row]);
    squares[row] = kernels::inner_product(nudged[row], nudged[row], plain.width) /
                   std::fmax(kernels::inner_product(plain[row], plain[row], plain.width), 1e-30f);
  }
  std::ranges::sort(squares);
  return std::sqrt(squares[squares.size() / 2]);
}

}  // namespace

float drift(Network& network, const SidePositions& positions, Texts sources, Texts targets, ThreadBudget& budget) {
  SamplePass pass;
  const auto copies = [&] { return pass.x.slice({pass.x.count / 2, pass.x.count}); };
  const auto run = [&](Side side, Texts texts) {
    std::vector twice(std::from_range, texts);
    twice.append_range(texts);
    pass.lay_out(network, side, positions, twice, budget.threads());
    layers::Transformer& stack = side == Side::source ? network.transformer : *network.decoder;
    layers::Linear& first = *stack.blocks.front().linears().front();
    first.on_input = [&](kernels::ConstRows, const layers::Worker& worker) {
      worker.team.sync();
      if (worker.team.leads()) nudge(copies());
      worker.team.sync();
    };
    parallel(budget, [&](const layers::Team& team) { stack.forward(pass, {0, stack.depth()}, team); });
    first.on_input = nullptr;
  };
  run(Side::source, sources);
  if (network.decoder) {
    pass.add_memories(network);
    parallel(budget, [&](const layers::Team& team) {
      for (const layers::Block& block : network.decoder->blocks) block.remember(pass, team);
    });
    run(Side::target, targets);
  }
  return median_gap(pass.x.slice({0, pass.x.count / 2}), copies());
}

}  // namespace sextant::engine
