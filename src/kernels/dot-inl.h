// The inner loop of every product: a few rows against one panel. Highway includes this file once per instruction set.
//
// Each sum runs from the first word to the last in one accumulator, whatever the number of rows. That is why a row's
// result is the same to the bit in any batch.
#if defined(SEXTANT_DOT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SEXTANT_DOT_INL
#undef SEXTANT_DOT_INL
#else
#define SEXTANT_DOT_INL
#endif

#include <hwy/cache_control.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {

/// Rows at a time, each with two vectors of sums. With only 16 registers, the narrow formats need some for their steps.
template <Format kFormat>
constexpr int kDotRows = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8
                         : kFormat == Format::f32                   ? 6
                                                                    : 4;

template <Format kFormat>
using Sums = hwy::If<kFormat == Format::int8, Ints, Floats>;

/// Adds, in each lane, the dot product of the values that the two words hold. `kUnsignedLeft` is for int8: see
/// Cpu::zero_point.
template <Format kFormat, bool kUnsignedLeft>
HWY_INLINE Sums<kFormat> add_products(Words left, Words right, Sums<kFormat> sums) {
  if constexpr (kFormat == Format::f32) {
    return hn::MulAdd(hn::BitCast(kFloats, left), hn::BitCast(kFloats, right), sums);
  } else if constexpr (kFormat == Format::bf16) {
    const auto a = hn::BitCast(kHalves, left), b = hn::BitCast(kHalves, right);
#if HWY_TARGET == HWY_AVX3_ZEN4 && HWY_NATIVE_DOT_BF16
    Floats unused = sums;
    return hn::ReorderWidenMulAccumulate(kFloats, a, b, sums, unused);
#else
    return hn::MulEvenAdd(kFloats, a, b, hn::MulOddAdd(kFloats, a, b, sums));
#endif
  } else {
    constexpr hn::ScalableTag<uint8_t> kUnsigned;
    constexpr hn::ScalableTag<int8_t> kSigned;
    constexpr hn::ScalableTag<int16_t> kShorts;
    const auto a = hn::BitCast(kSigned, left), b = hn::BitCast(kSigned, right);
    if constexpr (kUnsignedLeft) {
      return hn::SumOfMulQuadAccumulate(kInts, hn::BitCast(kUnsigned, a), b, sums);
    } else if constexpr (HWY_TARGET <= HWY_AVX2) {
      // x86 adds pairs of unsigned-by-signed products in 16 bits. With b's sign moved to a, they cannot saturate.
      const auto pairs = hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kUnsigned, hn::Abs(b)),
                                                    hn::IfNegativeThenNegOrUndefIfZero(b, a));
      return sums + hn::WidenMulPairwiseAdd(kInts, pairs, hn::Set(kShorts, 1));
    } else {
      return hn::SumOfMulQuadAccumulate(kInts, a, b, sums);
    }
  }
}

/// Memory to ask for while a product runs: `step` bytes further on for each word of the depth.
struct Prefetch {
  const char* next = nullptr;
  size_t step = 0;
};

template <Format kFormat, bool kUnsignedLeft, int kRows>
HWY_NOINLINE void dot_rows(const Word* left, size_t stride, int words, const Word* panel, float* out, size_t out_stride,
                           Prefetch ahead) {
  for (int column = 0; column < kPanel; column += 2 * kLanes) {
    Sums<kFormat> low[kRows], high[kRows];
    HWY_UNROLL(8) for (int row = 0; row < kRows; ++row) low[row] = high[row] = hn::Zero(hn::DFromV<Sums<kFormat>>());
    for (int word = 0; word < words; ++word) {
      const Word* right = panel + word * kPanel + column;
      const Words first = hn::LoadU(kWords, right), second = hn::LoadU(kWords, right + kLanes);
      for (size_t line = 0; line < 2 * sizeof(Words); line += 64) {
        hwy::Prefetch(ahead.next + word * ahead.step + column * sizeof(Word) + line);
      }
      HWY_UNROLL(8) for (int row = 0; row < kRows; ++row) {
        const Words value = hn::Set(kWords, left[row * stride + word]);
        low[row] = add_products<kFormat, kUnsignedLeft>(value, first, low[row]);
        high[row] = add_products<kFormat, kUnsignedLeft>(value, second, high[row]);
      }
    }
    HWY_UNROLL(8) for (int row = 0; row < kRows; ++row) {
      store(hn::BitCast(kFloats, low[row]), out + row * out_stride + column);
      store(hn::BitCast(kFloats, high[row]), out + row * out_stride + column + kLanes);
    }
  }
}

/// out[row, column] = left[row] . panel[column], for up to kDotRows rows. int8 sums are stored as the bits of an int32.
template <Format kFormat, bool kUnsignedLeft = false, int kRows = kDotRows<kFormat>>
HWY_INLINE void dot(RowsOf<const Word> left, const Word* panel, float* out, size_t out_stride, Prefetch ahead) {
  if constexpr (kRows > 1) {
    if (left.count < kRows) return dot<kFormat, kUnsignedLeft, kRows - 1>(left, panel, out, out_stride, ahead);
  }
  dot_rows<kFormat, kUnsignedLeft, kRows>(left.data, left.stride, left.width, panel, out, out_stride, ahead);
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
