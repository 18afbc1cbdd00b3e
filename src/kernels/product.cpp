#include "kernels/product.h"

#include <algorithm>

#include "kernels/onednn.h"
#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

// Turns the sums of one panel into values, and stores or adds them.
template <Format kFormat>
class Rescale {
 public:
  HWY_INLINE Rescale(const PackedWeights& panel, const float* row_scales, Rows out, bool accumulate)
      : panel_(panel), row_scales_(row_scales), out_(out), accumulate_(accumulate) {}

  HWY_INLINE void start(auto& block) const {
    if constexpr (kFormat == Format::int8) {
      const Ints first = hn::LoadU(kInts, panel_.starts + block.column);
      const Ints second = hn::LoadU(kInts, panel_.starts + block.column + kLanes);
      block.for_each_row([&](int /*row*/, Ints& low, Ints& high) SEXTANT_INLINE {
        low += first;
        high += second;
      });
    }
  }

  HWY_INLINE void finish(auto& block) const {
    const auto low_value = converter(block.column), high_value = converter(block.column + kLanes);
    float* to = out_[block.row] + block.column;
    const auto write = [&](auto combine) SEXTANT_INLINE {
      block.for_each_row([&](int row, auto low, auto high) SEXTANT_INLINE {
        const Floats first = low_value(row, low), second = high_value(row, high);
        store(combine(first, to), to);
        store(combine(second, to + kLanes), to + kLanes);
        to += out_.stride;
      });
    };
    if (accumulate_) return write([](Floats value, const float* old) SEXTANT_INLINE { return value + load(old); });
    write([](Floats value, const float* /*old*/) SEXTANT_INLINE { return value; });
  }

 private:
  // From a row's sums to its values, for one vector of columns.
  HWY_INLINE auto converter(int column) const {
    const Floats bias = load(panel_.bias + column);
    if constexpr (kFormat == Format::int8) {
      return [this, bias, scales = load(panel_.scales + column)](int row, Ints sums) SEXTANT_INLINE {
        return hn::MulAdd(hn::ConvertTo(kFloats, sums), scales * splat(row_scales_[row]), bias);
      };
    } else {
      return [bias](int /*row*/, Floats sums) SEXTANT_INLINE { return sums + bias; };
    }
  }

  PackedWeights panel_;
  const float* row_scales_;
  Rows out_;
  bool accumulate_;
};

// One group's values, before the activation: [rows, one or two panels].
constexpr size_t kStripStride = 2 * kPanel;

template <Activation kActivation, Accuracy kAccuracy>
void activate_strip(const float* strip, bool gated, Rows out) {
  // Two rows by two vectors at a time, since one activation is a long chain of steps. An odd last row is done twice.
  for (int upper = 0; upper < out.count; upper += 2) {
    const int pair[] = {upper, std::min(upper + 1, out.count - 1)};
    for (int column = 0; column < kPanel; column += 2 * kLanes) {
      const auto from = [&](int i) { return strip + pair[i / 2] * kStripStride + column + i % 2 * kLanes; };
      Floats values[4];
      HWY_UNROLL(4) for (int i = 0; i < 4; ++i) values[i] = activate<kActivation, kAccuracy>(load(from(i)));
      if (gated) {
        HWY_UNROLL(4) for (int i = 0; i < 4; ++i) values[i] *= load(from(i) + kPanel);
      }
      HWY_UNROLL(4) for (int i = 0; i < 4; ++i) store(values[i], out[pair[i / 2]] + column + i % 2 * kLanes);
    }
  }
}

// For sums that oneDNN has left in memory.
void rescale_stored(RowsOf<const int32_t> sums, const Rescale<Format::int8>& rescale) {
  for (int row = 0; row < sums.count; ++row) {
    for (int column = 0; column < kPanel; column += 2 * kLanes) {
      const int32_t* from = sums[row] + column;
      SumBlock<Format::int8, 1> block{row, column, {{hn::LoadU(kInts, from), hn::LoadU(kInts, from + kLanes)}}};
      rescale.start(block);
      rescale.finish(block);
    }
  }
}

// One call of multiply().
template <Format kFormat>
class Product {
 public:
  Product(const Operand& left, const PackedWeights& weights, Epilogue epilogue, Rows out)
      : left_(left), weights_(weights), epilogue_(epilogue), out_(out), panels_(weights.gated ? 2 : 1) {}

  // A panel stays in the first-level cache while every block of rows passes over it.
  template <bool kUnsignedLeft = false>
  void run(Range groups) {
    constexpr size_t kWordBytes = kPanel * sizeof(Word);
    const RowsOf<const Word> left = left_.rows;
    const RowBlocks<kFormat> blocks(left.count);
    // The blocks share the fetching of the next panel, so that weights arrive at an even rate. A lone block reads as
    // fast as memory allows, and needs only a short lead.
    const size_t lead = blocks.count == 1 ? kLeadBytes : left.width * kWordBytes;
    const size_t step = divide_up<size_t>(kWordBytes, blocks.count);

    for (int group = groups.begin; group < groups.end; ++group) {
      const PackedWeights first = weights_.panel(group * panels_, left.width);
      for (int column = 0; column < panels_ * kPanel; column += 16) {
        hwy::Prefetch(first.bias + column);
        hwy::Prefetch(first.scales + column);
        hwy::Prefetch(first.starts + column);
      }
      write(group, [&](int panel, const Rescale<kFormat>& rescale) SEXTANT_INLINE {
        const Word* right = weights_.panel(panel, left.width).panels;
        dot<kFormat, kUnsignedLeft>(left, blocks, right, {reinterpret_cast<const char*>(right) + lead, step}, rescale);
      });
    }
  }

  // Returns the first group that oneDNN did not do.
  int run_on_onednn(Range groups) {
    constexpr int kStride = kOnednnPanels * kPanel;
    HWY_ALIGN int32_t sums[kTileRows * kStride];
    for (int first = groups.begin, count = 0; first < groups.end; first += count) {
      count = std::min(kOnednnPanels / panels_, groups.end - first);
      const Word* panels = weights_.panel(first * panels_, left_.rows.width).panels;
      if (!onednn_product(left_.rows, panels, count * panels_, sums)) return first;
      for (int group = first; group < first + count; ++group) {
        write(group, [&](int panel, const Rescale<kFormat>& rescale) SEXTANT_INLINE {
          rescale_stored({sums + (panel - first * panels_) * kPanel, left_.rows.count, kPanel, kStride}, rescale);
        });
      }
    }
    return groups.end;
  }

 private:
  // Writes one group. sum(panel, rescale) hands the sums of one of its panels to `rescale`.
  template <class Sum>
  HWY_INLINE void write(int group, Sum sum) {
    const Rows out{out_.data + group * kPanel, left_.rows.count, kPanel, out_.stride};
    const bool direct = epilogue_.activation == Activation::none && !weights_.gated;
    for (int i = 0; i < panels_; ++i) {
      const int panel = group * panels_ + i;
      const Rows to = direct ? out : Rows{strip_ + i * kPanel, out.count, kPanel, kStripStride};
      sum(panel, {weights_.panel(panel, left_.rows.width), left_.scales, to, epilogue_.accumulate});
    }
    if (!direct) activate_(strip_, weights_.gated, out);
  }

  const Operand& left_;
  const PackedWeights& weights_;
  const Epilogue epilogue_;
  const Rows out_;
  const int panels_;  // in a group
  void (*const activate_)(const float*, bool, Rows) = with_activation(epilogue_.activation, [](auto constant) {
    return &activate_strip<constant(), accuracy_for(kFormat)>;
  });
  HWY_ALIGN float strip_[kTileRows * kStripStride];
};

}  // namespace

void multiply(const Operand& left, const PackedWeights& weights, Range groups, Epilogue epilogue, Rows out) {
  if (weights.format == Format::f32) return Product<Format::f32>(left, weights, epilogue, out).run(groups);
  if (weights.format == Format::bf16) return Product<Format::bf16>(left, weights, epilogue, out).run(groups);
  Product<Format::int8> product(left, weights, epilogue, out);
  if (cpu().onednn_rows > 0 && left.rows.count >= cpu().onednn_rows) groups.begin = product.run_on_onednn(groups);
  if constexpr (HWY_TARGET > HWY_AVX3_DL) {
    if (cpu().zero_point == 0) return product.run</*kUnsignedLeft=*/false>(groups);
  }
  product.run</*kUnsignedLeft=*/true>(groups);
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sextant::kernels {

HWY_EXPORT(multiply);

void prefetch(const PackedWeights& weights, int words, Range groups) {
  const Word* first = weights.panels + static_cast<size_t>(groups.begin) * (weights.gated ? 2 : 1) * kPanel * words;
  for (size_t byte = 0; byte < kLeadBytes; byte += 64) hwy::Prefetch(reinterpret_cast<const char*>(first) + byte);
}

void multiply(const Operand& left, const PackedWeights& weights, Range groups, Epilogue epilogue, Rows out) {
  SEXTANT_DISPATCH(multiply)(left, weights, groups, epilogue, out);
}

}  // namespace sextant::kernels
#endif
