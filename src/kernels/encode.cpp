#include "kernels/encode.h"

#include <algorithm>
#include <bit>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/encode.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void butterfly(Floats a, Floats b, Floats& sum, Floats& difference) { sum = a + b, difference = a - b; }

// A Hadamard transform of two vectors. Each shuffle brings one bit of the lane's index out to tell the two vectors
// apart. The results come out permuted, which is harmless, since weights are turned by the same code.
HWY_INLINE void turn_pair(Floats& a, Floats& b) {
  butterfly(a, b, a, b);
  butterfly(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b), a, b);
  butterfly(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b), a, b);
#if HWY_MAX_BYTES >= 32
  butterfly(hn::ConcatLowerLower(kFloats, b, a), hn::ConcatUpperUpper(kFloats, b, a), a, b);
#endif
#if HWY_MAX_BYTES >= 64
  butterfly(hn::InterleaveEvenBlocks(kFloats, a, b), hn::InterleaveOddBlocks(kFloats, a, b), a, b);
#endif
}

// Returns the largest magnitude. It compares bits, which puts a NaN above every number.
template <int kBlock>
float turn_row(const float* row, int width, const float* factors, const float* offsets, float* turned) {
  constexpr int kVectors = kBlock / kLanes;
  Ints largest = hn::Zero(kInts);
  for (int start = 0; start < width; start += kBlock) {
    Floats block[kVectors];
    HWY_UNROLL(8) for (int i = 0; i < kVectors; ++i) {
      const int at = start + i * kLanes;
      block[i] = hn::MulAdd(load(row + at), load(factors + at), load(offsets + at));
    }
    HWY_UNROLL(4) for (int i = 0; i < kVectors; i += 2) turn_pair(block[i], block[i + 1]);
    HWY_UNROLL(4) for (int bit = 1; (1 << bit) < kVectors; ++bit) {
      HWY_UNROLL(16) for (int i = 0; i < kVectors; ++i) {
        if (const int partner = i | 1 << bit; partner != i)
          butterfly(block[i], block[partner], block[i], block[partner]);
      }
    }
    Ints in_block = hn::Zero(kInts);
    HWY_UNROLL(8) for (int i = 0; i < kVectors; ++i) {
      store(block[i], turned + start + i * kLanes);
      in_block = hn::Max(in_block, hn::BitCast(kInts, hn::Abs(block[i])));
    }
    largest = hn::Max(largest, in_block);
  }
  return std::bit_cast<float>(hn::ReduceMax(kInts, largest));
}

float quantize(const float* row, int width, const Turn& turn, float* spare, Word* out) {
  const int padded = padded_width(Format::int8, width);
  if (padded != width) {
    std::memmove(spare, row, width * sizeof(float));
    std::fill(spare + width, spare + padded, 0.0f);
    row = spare;
  }
  const auto turn_as = turn_block(width) == 128 ? turn_row<128> : turn_row<64>;
  const float step = std::max(turn_as(row, padded, turn.factors, turn.offsets, spare), 1e-30f) / 127;

  // Adding 1.5 * 2^23 rounds a float to a whole number, and leaves that number in its lowest byte.
  const Floats steps_per_unit = splat(1 / step), rounder = splat(0x1.8p23f + turn.zero_point);
  constexpr hn::Rebind<uint8_t, decltype(kWords)> kBytes;
  HWY_UNROLL(4) for (int i = 0; i < padded; i += kLanes) {
    const Words rounded = hn::BitCast(kWords, hn::MulAdd(load(spare + i), steps_per_unit, rounder));
    hn::StoreU(hn::TruncateTo(kBytes, rounded), kBytes, reinterpret_cast<uint8_t*>(out) + i);
  }
  return step;
}

}  // namespace

float encode(Format format, const float* row, int width, const Turn& turn, float* spare, Word* out) {
  if (format == Format::int8) return quantize(row, width, turn, spare, out);
  format == Format::bf16 ? convert<Format::bf16>(row, width, 1, out) : convert<Format::f32>(row, width, 1, out);
  return 1;
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sextant::kernels {

HWY_EXPORT(encode);

float encode(Format format, const float* row, int width, const Turn& turn, float* spare, Word* out) {
  return SEXTANT_DISPATCH(encode)(format, row, width, turn, spare, out);
}

}  // namespace sextant::kernels
#endif
