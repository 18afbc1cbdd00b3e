#include "kernels/product.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>

#include "kernels/onednn.h"
#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

constexpr int kLookUpOnceRows = 9;

// For sums that oneDNN has left in memory.
[[maybe_unused]] void rescale_stored(RowsOf<const int32_t> sums, const Rescale<Format::int8>& rescale) {
  for (int row = 0; row < sums.count; ++row) {
    for (int column = 0; column < kPanel; column += 2 * kLanes) {
      const int32_t* from = sums[row] + column;
      SumBlock<Format::int8, 1> block{row, column, {{hn::LoadU(kInts, from), hn::LoadU(kInts, from + kLanes)}}};
      rescale.start(block);
      rescale.finish(block);
    }
  }
}

// Turns a panel of int4_short into one of int4_bytes, which is the calling thread's until its next call.
[[maybe_unused]] const Word* look_up_panel(const Word* panel, size_t words) {
  thread_local hwy::AlignedVector<Word> bytes;
  bytes.resize(std::max(bytes.size(), panel_words(Format::int4_bytes, words)));
  Word* to = bytes.data();
  for (size_t block = 0; block < words * 4 / kInt4Block; ++block) {
    to = std::copy_n(panel, kPanel / 2, to);  // the scales
    panel += kPanel / 2;
    for (int pair = 0; pair < kInt4Block / 8; ++pair, panel += kPanel, to += 2 * kPanel) {
      for (int column = 0; column < kPanel; column += kLanes) {
        const Words codes = hn::LoadU(kWords, panel + column);
        hn::StoreU(look_up_levels<Format::int4_short>(codes, false), kWords, to + column);
        hn::StoreU(look_up_levels<Format::int4_short>(codes, true), kWords, to + kPanel + column);
      }
    }
  }
  return bytes.data();
}

// One call of multiply().
template <Format kFormat>
class Product {
 public:
  Product(const Operand& left, const PackedWeights& weights, OutputOp op, Rows out)
      : left_(left), weights_(weights), op_(op), out_(out), panels_(weights.gated ? 2 : 1) {}

  // A panel stays in the first-level cache while every block of rows passes over it.
  void run(Range groups) {
    if constexpr (kFormat == Format::int8 && HWY_TARGET <= HWY_AVX3_DL) {
      if (onednn_pays(groups)) return run_on_onednn(groups);
    }
    constexpr size_t kWordBytes = kPanel * sizeof(Word);
    const RowsOf<const Word> left = left_.rows;
    const RowBlocks<kFormat> blocks(left.count);
    // The blocks share the fetching of the next panel, so that weights arrive at an even rate. A lone block reads as
    // fast as memory allows, and needs only a short lead.
    const size_t lead = blocks.count == 1 ? kLeadBytes : panel_words(kFormat, left.width) * sizeof(Word);
    const size_t step = divide_up<size_t>(kWordBytes, blocks.count);

    for (int group = groups.begin; group < groups.end; ++group) {
      const PackedWeights first = weights_.panel(group * panels_, left.width);
      for (int column = 0; column < panels_ * kPanel; column += 16) {
        __builtin_prefetch(first.bias + column);
        if (!is_integer(kFormat)) continue;
        __builtin_prefetch(first.scales + column);
        __builtin_prefetch(first.zero_point_sums + column);
      }
      write(group, [&](int panel, const Rescale<kFormat>& rescale) SEXTANT_INLINE {
        const Word* right = weights_.panel(panel, left.width).panels;
        const char* next = reinterpret_cast<const char*>(right) + lead;
        if constexpr (kFormat == Format::int4_short) {
          if (left.count >= kLookUpOnceRows) {
            const RowBlocks<Format::int4_bytes> taller(left.count);
            const Prefetch ahead{next, divide_up<size_t>(kWordBytes / 2, taller.count)};
            return dot<Format::int4_bytes>(left, taller, look_up_panel(right, left.width), ahead, rescale);
          }
        }
        dot<kFormat>(left, blocks, right, {next, step}, rescale);
      });
    }
  }

 private:
  bool onednn_pays(Range groups) const {
    const int64_t columns = std::min(groups.size() * panels_, kOnednnPanels) * kPanel, depth = left_.rows.width * 4;
    const int rows = left_.rows.count;
    return cpu().onednn != nullptr && rows >= kOnednnRows && rows * depth * columns >= kOnednnWork;
  }

  void run_on_onednn(Range groups) {
    for_each_run(groups, kOnednnPanels / panels_, [&](Range run) HWY_ATTR {
      const int first = run.begin * panels_;
      const RowsOf<const int32_t> sums =
          cpu().onednn->product(left_.rows, weights_.panel(first, left_.rows.width).panels, run.size() * panels_);
      for (int group = run.begin; group < run.end; ++group) {
        write(group, [&](int panel, const Rescale<kFormat>& rescale)
                         SEXTANT_INLINE { rescale_stored(sums.columns((panel - first) * kPanel, kPanel), rescale); });
      }
    });
  }

  // Writes one group. sum(panel, rescale) hands the sums of one of its panels to `rescale`.
  template <class Sum>
  HWY_INLINE void write(int group, Sum sum) {
    const Rows out{out_.data + group * kPanel, left_.rows.count, kPanel, out_.stride};
    const bool direct = op_.activation == Activation::none && !weights_.gated;
    for (int i = 0; i < panels_; ++i) {
      const int panel = group * panels_ + i;
      const Rows to = direct ? out : Rows{strips_[i][0], out.count, kPanel, kPanel};
      sum(panel, {weights_.panel(panel, left_.rows.width), left_.scales, to, op_.accumulate});
    }
    if (!direct) activate_(strips_, weights_.gated, out);
  }

  const Operand& left_;
  const PackedWeights& weights_;
  const OutputOp op_;
  const Rows out_;
  const int panels_;  // in a group
  void (*const activate_)(const Strip*, bool, Rows) = with_activation(op_.activation, [](auto constant) {
    return &activate_strip<constant(), accuracy_for(kFormat)>;
  });
  HWY_ALIGN Strip strips_[2];
};

}  // namespace

void multiply(const Operand& left, const PackedWeights& weights, Range groups, OutputOp op, Rows out) {
  with_format(weights.format, [&](auto format) HWY_ATTR { Product<format()>(left, weights, op, out).run(groups); });
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sextant::kernels {

HWY_EXPORT(multiply);

void prefetch(const PackedWeights& weights, int words, Range groups) {
  const Word* first = weights.panel(groups.begin * (weights.gated ? 2 : 1), words).panels;
  for (size_t byte = 0; byte < kLeadBytes; byte += 64) __builtin_prefetch(reinterpret_cast<const char*>(first) + byte);
}

void multiply(const Operand& left, const PackedWeights& weights, Range groups, OutputOp op, Rows out) {
  SEXTANT_DISPATCH(multiply)(left, weights, groups, op, out);
}

}  // namespace sextant::kernels
#endif
