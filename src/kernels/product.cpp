#include "kernels/product.h"

#include <algorithm>
#include <array>

#include "kernels/onednn.h"
#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

// One call of multiply().
struct Product {
  const Operand& left;
  const PackedWeights& weights;
  Epilogue epilogue;
  Rows out;

  int panels_per_group() const { return weights.gated ? 2 : 1; }
  size_t panel_words() const { return static_cast<size_t>(left.rows.width) * kPanel; }
  const Word* panel(int index) const { return weights.panels + index * panel_words(); }
};

// Turns raw sums into values, for one vector of columns.
template <bool kInteger>
class Rescale {
 public:
  HWY_INLINE Rescale(const PackedWeights& weights, int column) : bias_(load(weights.bias + column)) {
    if constexpr (kInteger)
      scales_ = load(weights.scales + column), excess_ = hn::LoadU(kInts, weights.excess + column);
  }
  HWY_INLINE Floats operator()(const float* sums, const float* row_scale) const {
    if constexpr (!kInteger) return load(sums) + bias_;
    const Floats exact = hn::ConvertTo(kFloats, hn::BitCast(kInts, load(sums)) - excess_);
    return hn::MulAdd(exact, scales_ * splat(*row_scale), bias_);
  }

 private:
  Floats bias_, scales_;
  Ints excess_;
};

// Takes the sums of one group through the epilogue to the output.
template <Format kFormat, Activation kActivation>
void finish(const Product& product, int group, const float* sums, size_t sum_stride) {
  constexpr bool kInteger = kFormat == Format::int8;
  const bool gated = product.weights.gated, accumulate = product.epilogue.accumulate;
  const int first_column = group * product.panels_per_group() * kPanel;
  const float* row_scales = product.left.scales;
  const Rows out = product.out;
  const int rows = product.left.rows.count;
  for (int column = 0; column < kPanel; column += 2 * kLanes) {
    const auto rescales = [&](int panel) HWY_ATTR {
      const int at = first_column + panel * kPanel + column;
      return std::array{Rescale<kInteger>(product.weights, at), Rescale<kInteger>(product.weights, at + kLanes)};
    };
    const std::array first = rescales(0), second = rescales(gated ? 1 : 0);
    // Two rows by two vectors at a time, since one activation is a long chain of steps. An odd last row is done twice.
    for (int upper = 0; upper < rows; upper += 2) {
      const int pair[] = {upper, std::min(upper + 1, rows - 1)};
      const auto raw = [&](int i) { return sums + pair[i / 2] * sum_stride + column + i % 2 * kLanes; };
      const auto to = [&](int i) { return out[pair[i / 2]] + group * kPanel + column + i % 2 * kLanes; };
      Floats values[4];
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i)
        values[i] = activate<kActivation, accuracy_for(kFormat)>(first[i % 2](raw(i), row_scales + pair[i / 2]));
      if (gated) {
        HWY_UNROLL(4) for (int i = 0; i < 4; ++i) values[i] *= second[i % 2](raw(i) + kPanel, row_scales + pair[i / 2]);
      }
      if (accumulate) {
        HWY_UNROLL(4) for (int i = 0; i < 4; ++i) values[i] += load(to(i));
      }
      HWY_UNROLL(4) for (int i = 0; i < 4; ++i) store(values[i], to(i));
    }
  }
}

using Finish = void (*)(const Product&, int, const float*, size_t);

template <Format kFormat>
Finish finisher(Activation activation) {
  return with_activation(activation, [](auto constant) -> Finish { return finish<kFormat, constant()>; });
}

// A panel stays in the first-level cache while every block of rows passes over it.
template <Format kFormat, bool kUnsignedLeft = false>
void multiply_as(const Product& product, RowsOf<const Word> left, Range groups) {
  constexpr size_t kWordBytes = kPanel * sizeof(Word);
  const Finish finish_group = finisher<kFormat>(product.epilogue.activation);
  const int panels = product.panels_per_group(), blocks = divide_up(left.count, kDotRows<kFormat>);
  const int height = left.count / blocks, taller_blocks = left.count % blocks;
  // The blocks share the fetching of the next group, so that weights arrive at an even rate. A lone block reads as fast
  // as memory allows, and needs only a short lead.
  const size_t lead = blocks == 1 ? kLeadBytes : panels * product.panel_words() * sizeof(Word);
  const size_t step = divide_up<size_t>(kWordBytes, blocks);
  const size_t sum_stride = panels * kPanel;
  HWY_ALIGN float sums[kTileRows * 2 * kPanel];

  for (int group = groups.begin; group < groups.end; ++group) {
    Prefetch ahead{reinterpret_cast<const char*>(product.panel(group * panels)) + lead, step};
    for (int column = group * sum_stride; column < (group + 1) * static_cast<int>(sum_stride); column += 16) {
      hwy::Prefetch(product.weights.bias + column);
      if (kFormat == Format::int8)
        hwy::Prefetch(product.weights.scales + column), hwy::Prefetch(product.weights.excess + column);
    }
    Range rows;
    for (int block = 0; block < blocks; ++block) {
      rows = {rows.end, rows.end + height + (block < taller_blocks ? 1 : 0)};
      for (int panel = 0; panel < panels; ++panel, ahead.next += left.width * step) {
        float* block_sums = sums + rows.begin * sum_stride + panel * kPanel;
        dot<kFormat, kUnsignedLeft>(left.slice(rows), product.panel(group * panels + panel), block_sums, sum_stride,
                                    ahead);
      }
    }
    finish_group(product, group, sums, sum_stride);
  }
}

// Returns the first group that oneDNN did not do.
int multiply_with_onednn(const Product& product, Range groups) {
  constexpr int kStride = kOnednnPanels * kPanel;
  const Finish finish_group = finisher<Format::int8>(product.epilogue.activation);
  const int panels = product.panels_per_group();
  HWY_ALIGN float sums[kTileRows * kStride];
  for (int first = groups.begin, count = 0; first < groups.end; first += count) {
    count = std::min(kOnednnPanels / panels, groups.end - first);
    if (!onednn_product(product.left.rows, product.panel(first * panels), count * panels,
                        reinterpret_cast<int32_t*>(sums))) {
      return first;
    }
    for (int i = 0; i < count; ++i) {
      finish_group(product, first + i, sums + i * panels * kPanel, kStride);
    }
  }
  return groups.end;
}

}  // namespace

void multiply(const Operand& left, const PackedWeights& weights, Range groups, Epilogue epilogue, Rows out) {
  const Product product{left, weights, epilogue, out};
  if (weights.format == Format::f32) return multiply_as<Format::f32>(product, left.rows, groups);
  if (weights.format == Format::bf16) return multiply_as<Format::bf16>(product, left.rows, groups);
  if (cpu().onednn_rows > 0 && left.rows.count >= cpu().onednn_rows)
    groups.begin = multiply_with_onednn(product, groups);
  if constexpr (HWY_TARGET > HWY_AVX3_DL) {
    if (cpu().zero_point == 0) return multiply_as<Format::int8, false>(product, left.rows, groups);
  }
  multiply_as<Format::int8, true>(product, left.rows, groups);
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
