#include "engine/calibration/drift.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/network.h"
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

float drift(Network& network, const SidePositions& positions, Texts sources, Texts targets, int threads) {
  layers::Pass pass;
  pass.rows_worth_a_thread = kernels::kTileRows + 1;  // so that the team shares one tile
  const auto copies = [&] { return pass.x.slice({pass.x.count / 2, pass.x.count}); };
  std::vector<layers::KvCache> memories;
  std::vector<std::shared_ptr<const positional::PositionTables>> tables;
  const auto run = [&](Side side, Texts texts) {
    pass.reset(network.pass_shape(side), kernels::kTileRows, threads);
    for (size_t at = 0; at < 2 * texts.size(); ++at) {  // all the texts, and then their copies
      const std::vector<int>& ids = texts[at % texts.size()];
      const int length = static_cast<int>(ids.size());
      layers::Segment& segment = pass.add(ids, *tables.emplace_back(positions[side].tables(length)), {0, length});
      if (side == Side::target) segment.memory = &memories[at];
    }
    layers::Transformer& stack = side == Side::source ? network.transformer : *network.decoder;
    layers::Linear& first = *stack.blocks.front().linears().front();
    first.on_input = [&](kernels::ConstRows, const layers::Worker& worker) {
      worker.team.sync();
      if (worker.team.leads()) nudge(copies());
      worker.team.sync();
    };
    parallel(threads, [&](const layers::Team& team) { stack.forward(pass, {0, stack.depth()}, team); });
    first.on_input = nullptr;
  };
  run(Side::source, sources);
  if (network.decoder) {
    memories.reserve(pass.segments.size());
    for (layers::Segment& text : pass.segments) text.memory = &memories.emplace_back(network.memory(text.count));
    parallel(threads, [&](const layers::Team& team) {
      for (const layers::Block& block : network.decoder->blocks) block.remember(pass, team);
    });
    run(Side::target, targets);
  }
  return median_gap(pass.x.slice({0, pass.x.count / 2}), copies());
}

}  // namespace sextant::engine
