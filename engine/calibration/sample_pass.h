#pragma once

#include "engine/calibration/sample.h"
#include "engine/network.h"

namespace sextant::engine {

/// A pass over some of the sample's texts. They are one tile, so each linear gets all the rows with the whole team.
class SamplePass : public layers::Pass {
 public:
  void lay_out(const Network& network, Side side, const SidePositions& positions, Texts texts, int threads) {
    constexpr int kRows = kSampleTexts * kMaxTokens;
    reset(network.pass_shape(side), kRows, threads);
    rows_worth_a_thread = kRows + 1;
    for (size_t text = 0; text < texts.size(); ++text) {
      const int length = static_cast<int>(texts[text].size());
      layers::Segment& segment = add(texts[text], *tables_.emplace_back(positions[side].tables(length)), {0, length});
      if (side == Side::target) segment.memory = &memories_[text];
    }
  }

  /// Gives each source an empty memory, which its target will read.
  void add_memories(const Network& network) {
    memories_.reserve(segments.size());
    for (layers::Segment& text : segments) text.memory = &memories_.emplace_back(network.memory(text.count));
  }

 private:
  std::vector<layers::KvCache> memories_;
  std::vector<std::shared_ptr<const positional::PositionTables>> tables_;
};

}  // namespace sextant::engine
