#include "engine/calibration/calibration.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

#include "engine/calibration/drift.h"
#include "engine/calibration/sample_pass.h"
#include "engine/calibration/statistics.h"
#include "engine/threads/parallel.h"
#include "kernels/cpu.h"
#include "kernels/vectors.h"

namespace sextant::engine {
namespace {

// What a linear may try, from the coarsest up, and the quantization_error() over which it goes on to the next.
struct Rung {
  Precision precision;
  double max_error;
  Precision next;
};
constexpr Rung kRungs[] = {{Precision::int4, 0.14, Precision::int8},  // 16 levels give 0.1 at best
                           {Precision::int7, 0.06, Precision::int8},
                           {Precision::int8, 0.05, Precision::int16},
                           {Precision::bf16, 0.05, Precision::int16},
                           {Precision::int16, 0.05, Precision::f32}};
// Where a block takes state_ratio() over this, small errors before it decide which tokens get huge states.
// ModernBERT reaches 167, and a dozen other checkpoints 8 at most.
constexpr float kMaxStateRatio = 40;
// bf16 moves a score by about 0.2% of score_size(). If that, as a root mean square over the blocks, is over this,
// attention runs in f32.
constexpr float kMaxBf16Scores = 16;
// Where one block's is over this, its scores magnify the rounding of its queries and keys, whose linear then runs in
// int16. Pythia's later blocks reach 10,000, and those of other checkpoints 26.
constexpr float kMaxInt8Scores = 64;
// A head's rounding is in proportion to its rows, and what tells words apart only to their differences. With a
// common_share() over this it runs in int16: the texts here pass at int8, but unfamiliar ones do not.
constexpr float kMaxCommonShare = 0.8f;
// Where drift() is over the first, errors that are small in each linear grow from block to block, and all run in int16.
// Two dozen trained checkpoints have 0.04 at most; int7 and int4 round more coarsely, and get the second. Past the
// last, a state has lost so much that int16 may not do either.
constexpr float kMaxDrift = 0.06f, kMaxCoarseDrift = 0.1f, kMaxInt16Drift = 0.5f;
// A linear with more weights would not stay in the CPU's cache, and is read from the file for each use.
constexpr size_t kStagedWeights = size_t{1} << 22;

// The mean square of each column.
std::vector<float> mean_squares(ConstRows rows) {
  std::vector<float> squares(rows.width);
  for (int row = 0; row < rows.count; ++row) kernels::add_product(rows[row], rows[row], rows.width, squares.data());
  for (float& square : squares) square /= static_cast<float>(rows.count);
  return squares;
}

// The typical length of the vector of terms q[i] * k[i] * scale that add up to a score, from the mean squares of the
// queries and the keys. Rounding q and k moves a score in proportion to it, even where the terms cancel.
float score_size(const layers::AttentionShape& shape, const float* queries, const float* keys) {
  const size_t width = shape.head_width, group = shape.heads / shape.key_heads;
  float total = 0;
  for (size_t head = 0; std::cmp_less(head, shape.heads); ++head) {
    total += kernels::inner_product(queries + head * width, keys + head / group * width, shape.head_width);
  }
  return shape.scale * std::sqrt(total / shape.heads);
}

// How many times as long the longest hidden state is in one text as in another. A huge state that every text has is an
// attention sink, which no rounding moves. It is often a text's first or last token, where it would hide the others.
float state_ratio(const layers::Pass& pass) {
  std::vector<float> longest;  // squared, by text
  for (const layers::Segment& text : pass.segments) {
    if (text.count > 2) longest.push_back(0);
    for (int row = text.row + 1; row + 1 < text.row + text.count; ++row) {
      longest.back() = std::max(longest.back(), kernels::inner_product(pass.x[row], pass.x[row], pass.x.width));
    }
  }
  return longest.empty() ? 1 : std::sqrt(std::ranges::max(longest) / std::ranges::min(longest));
}

// How much of the squared length of some of a linear's rows lies in their mean.
float common_share(const Linear& linear) {
  const int width = linear.inputs();
  std::vector<float> buffer(static_cast<size_t>(kernels::kPanel) * width), sum(width);
  const ConstRows rows = linear.read_panel((linear.panel_count() - 1) / 2, buffer.data()).first;
  float squares = 0;
  for (int row = 0; row < rows.count; ++row) {
    kernels::add_scaled(rows[row], 1, width, sum.data());
    squares += kernels::inner_product(rows[row], rows[row], width);
  }
  return rows.count < kernels::kPanel ? 0
                                      : kernels::inner_product(sum.data(), sum.data(), width) / (rows.count * squares);
}

layers::Format format_of(Precision precision) {
  const kernels::Cpu& cpu = kernels::cpu();
  return std::array{cpu.int8, cpu.bf16, layers::Format::f32, cpu.int7, cpu.int4, cpu.int16}.at(
      std::to_underlying(precision));
}

// `input` holds the rows to fit, and from `held_out` on those to check.
LinearReport pack_and_check(Linear& linear, Precision precision, ConstRows input, int held_out, kernels::Arena& arena,
                            TeamSums& sums, const Team& team) {
  for (int row = 0; row < input.count; ++row) {
    if (std::isfinite(kernels::inner_product(input[row], input[row], input.width))) continue;
    throw std::runtime_error("the weights before " + linear.name() + " give NaN or infinity on a short test text");
  }
  layers::Smoothing smoothing;
  std::optional<double> first_error;
  while (true) {
    precision = runs_as(precision);
    if (is_integer(format_of(precision)) && smoothing.scales.empty()) {
      smoothing = choose_smoothing(linear, input.slice({0, held_out}), sums, team);
    }
    linear.pack(format_of(precision), arena, team, smoothing);
    if (precision == Precision::f32) break;
    const double error = quantization_error(linear, input.slice({held_out, input.count}), sums, team);
    first_error = first_error.value_or(error);
    const Rung& rung = *std::ranges::find(kRungs, precision, &Rung::precision);
    if (error <= rung.max_error) break;
    precision = rung.next;
  }
  if (team.leads()) linear.release();
  return {linear.name(), precision, first_error.value_or(0)};
}

// One run of the texts, in which what an earlier run found to be sensitive starts at that run's `wide`.
class TrialRun {
 public:
  TrialRun(Network& network, Precision precision, const Calibration& earlier, ThreadBudget& budget)
      : network_(network), precision_(precision), earlier_(earlier), budget_(budget) {}

  Calibration run(const Sample& sample, const SidePositions& positions) {
    const std::vector<Linear*> linears = network_.large_linears();
    for (Linear* linear : linears) {
      linear->on_input = [this, linear](ConstRows input, const layers::Worker& worker) {
        pack(*linear, input, worker);
      };
    }
    run_stack(network_.transformer, Side::source, positions, sample.sources);
    if (network_.decoder) {
      remember();
      run_stack(*network_.decoder, Side::target, positions, sample.targets);
    }
    if (network_.causal && !network_.token_head().empty()) {  // it is one linear, whose logits are not needed
      // Nothing averages out the head's errors, which go straight into the logits.
      if (precision_ == Precision::int4) precision_ = Precision::int8;
      if (precision_ != Precision::bf16 && common_share(*linears.back()) > kMaxCommonShare)
        precision_ = Precision::int16;
      parallel(budget_, [&](const Team& team) { linears.back()->on_input(pass_.x, {team}); });
    }
    for (Linear* linear : linears) linear->on_input = nullptr;

    if (found_.linears.size() != linears.size()) throw std::logic_error("calibration did not reach every linear once");
    found_.large_scores = std::sqrt(score_squares_ / attentions_) > kMaxBf16Scores;
    return found_;
  }

 private:
  void pack(Linear& linear, ConstRows input, const layers::Worker& worker) {
    worker.team.sync();  // every thread reads all the rows
    linear.stage(room_, worker.team);
    const bool is_wide = blocks_done_ < earlier_.wide_blocks;
    const bool is_sharp = std::ranges::contains(earlier_.sharp_linears, &linear);
    const int held_out = pass_.segments[kSampleTexts - kCheckingTexts].row;
    const LinearReport report = pack_and_check(linear, is_wide || is_sharp ? earlier_.wide : precision_, input,
                                               held_out, network_.arena, sums_, worker.team);
    if (!worker.team.leads()) return;
    found_.linears.push_back(report);
    found_.wide_linears += is_wide;
    measure_last_output();
    last_ = squares_.contains(&linear) ? &linear : nullptr;
  }

  // Has a linear's output measured when it runs. The result is empty until then.
  const std::vector<float>& watch(const Linear* linear) { return squares_[linear]; }

  // A linear's output stays in the scratch until the next one has been packed.
  void measure_last_output() {
    if (last_ != nullptr)
      squares_[last_] = mean_squares(pass_.workers[0].tile.output(0, pass_.x.count, last_->outputs()));
    last_ = nullptr;
  }

  float add_score_size(const layers::AttentionShape& shape, const float* queries, const float* keys) {
    const float size = score_size(shape, queries, keys);
    score_squares_ += size * size;
    ++attentions_;
    return size;
  }

  void run_stack(layers::Transformer& stack, Side side, const SidePositions& positions, Texts texts) {
    pass_.lay_out(network_, side, positions, texts, budget_.threads());
    float last_ratio = 1;
    for (int layer = 0; layer < stack.depth(); ++layer, ++blocks_done_) {
      layers::Attention& attention = stack.blocks[layer].attention();
      auto& cross = stack.blocks[layer].cross_attention();
      const std::vector<float>& projected = watch(attention.linears()[0]);  // queries, keys and values
      if (cross) watch(cross->linears()[1]);                                // queries
      parallel(budget_, [&](const Team& team) { stack.forward(pass_, {layer, layer + 1}, team); });
      const layers::AttentionShape& shape = attention.shape();
      const float* keys = &projected[static_cast<size_t>(shape.heads) * shape.head_width];
      if (add_score_size(shape, projected.data(), keys) > kMaxInt8Scores)
        found_.sharp_linears.push_back(attention.linears()[0]);
      if (cross)
        add_score_size(cross->shape(), squares_[cross->linears()[1]].data(), squares_[cross->linears()[0]].data());

      const float ratio = state_ratio(pass_);
      if (ratio > kMaxStateRatio && ratio > 2 * last_ratio) found_.wide_blocks = blocks_done_ + 1;
      last_ratio = ratio;
    }
  }

  void remember() {
    pass_.add_memories(network_);
    for (layers::Block& block : network_.decoder->blocks) {
      watch(block.cross_attention()->linears()[0]);  // keys and values
      parallel(budget_, [&](const Team& team) { block.remember(pass_, team); });
    }
    measure_last_output();
  }

  Network& network_;
  Precision precision_;
  const Calibration& earlier_;
  ThreadBudget& budget_;
  SamplePass pass_;
  TeamSums sums_;
  kernels::Arena scratch_;
  const std::span<float> room_{scratch_.take<float>(kStagedWeights), kStagedWeights};
  std::map<const Linear*, std::vector<float>> squares_;  // of the outputs of the linears that make queries and keys
  const Linear* last_ = nullptr;                         // that ran, if it is one of those
  int blocks_done_ = 0, attentions_ = 0;
  float score_squares_ = 0;
  Calibration found_;
};

}  // namespace

Precision runs_as(Precision asked) {
  for (const Precision exact : {Precision::f32, Precision::int16, Precision::int8}) {
    if (format_of(exact) == format_of(asked)) return exact;
  }
  return asked;
}

Calibration calibrate(Network& network, Precision precision, const models::Checkpoint& checkpoint,
                      const SidePositions& positions, ThreadBudget& budget) {
  // int4's rounding can hide a sensitive block. An encoder is small enough to be tried at int8 first.
  const Precision first = precision == Precision::int4 && !network.causal ? Precision::int8 : precision;
  const Sample sample(checkpoint, positions);
  Calibration found = TrialRun(network, first, {}, budget).run(sample, positions);
  const auto pack_again = [&] {
    if (found.wide_blocks > 0) network.attention_format = layers::Format::f32;
    network.arena.reset();
    for (Linear* linear : network.large_linears()) linear->unpack();
    Calibration again = TrialRun(network, precision, found, budget).run(sample, positions);
    found.linears = std::move(again.linears);
    found.wide_linears = again.wide_linears;
  };
  if (found.large_scores) network.attention_format = layers::Format::f32;
  if (precision == Precision::int16) return found;  // whose attention is in f32 already
  if (first != precision || found.wide_blocks > 0 || !found.sharp_linears.empty()) pack_again();

  const auto held_out = [](Texts texts) { return texts.last(kCheckingTexts); };
  const float moved = drift(network, positions, held_out(sample.sources), held_out(sample.targets), budget);
  if (moved > (precision == Precision::int7 || precision == Precision::int4 ? kMaxCoarseDrift : kMaxDrift)) {
    if (moved > kMaxInt16Drift) found.wide = Precision::f32;
    found.wide_blocks = network.transformer.depth() + (network.decoder ? network.decoder->depth() : 0);
    pack_again();
  }
  return found;
}

}  // namespace sextant::engine
