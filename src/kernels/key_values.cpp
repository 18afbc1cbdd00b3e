#include "kernels/key_values.h"

#include <algorithm>
#include <bit>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/key_values.cpp"
#include <hwy/foreach_target.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

// Each perfect shuffle moves one bit of the lane's index into the vector's, and one back.
HWY_INLINE void transpose(Words (&square)[kLanes]) {
  HWY_UNROLL(4) for (int round = 0; round < std::countr_zero(unsigned{kLanes}); ++round) {
    Words next[kLanes];
    HWY_UNROLL(8) for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = hn::InterleaveWholeLower(kWords, square[i], square[i + kLanes / 2]);
      next[2 * i + 1] = hn::InterleaveWholeUpper(kWords, square[i], square[i + kLanes / 2]);
    }
    HWY_UNROLL(16) for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
}

// Keys become columns a square of lanes at a time. Only our own tokens' lanes are written.
template <Format kFormat>
void store_keys(ConstRows keys, int first, const KeyValues& cache) {
  HWY_ALIGN Word encoded[kLanes][kWidestHead];
  const int words = row_words(kFormat, keys.width), end = first + keys.count;
  for (int start = first / kLanes * kLanes; start < end; start += kLanes) {
    const Range ours{std::max(first - start, 0), std::min(end - start, kLanes)};
    for (int lane = ours.begin; lane < ours.end; ++lane)
      convert<kFormat>(keys[start + lane - first], keys.width, 1, encoded[lane]);
    if (ours.size() == 1 || (ours.size() < kLanes && !HWY_ARCH_X86)) {  // elsewhere a blended store writes every lane
      for (int lane = ours.begin; lane < ours.end; ++lane)
        put_column(encoded[lane], words, cache.key_panel(start), start % kPanel + lane);
      continue;
    }
    const auto written = hn::AndNot(hn::FirstN(kWords, ours.begin), hn::FirstN(kWords, ours.end));
    for (int word = 0; word < words; word += kLanes) {
      Words square[kLanes];
      HWY_UNROLL(16) for (int lane = 0; lane < kLanes; ++lane) square[lane] = hn::Load(kWords, encoded[lane] + word);
      transpose(square);
      Word* to = cache.key_panel(start) + word * kPanel + start % kPanel;
      HWY_UNROLL(16) for (int i = 0; i < kLanes; ++i) hn::BlendedStore(square[i], written, kWords, to + i * kPanel);
    }
  }
}

void store_f32_values(ConstRows values, int first, const KeyValues& cache) {
  for (int row = 0; row < values.count; ++row) {
    for (int dimension = 0; dimension < values.width; dimension += kPanel) {
      convert<Format::f32>(values[row] + dimension, std::min(kPanel, values.width - dimension), 1,
                           cache.value_panel(dimension, first + row));
    }
  }
}

// A word holds the same dimension of two tokens. Where the other token is not ours, only our half is written; the
// sequence's last token writes a zero beside it, since a weight of zero does not hide a stale NaN.
void store_bf16_values(ConstRows values, int first, int length, const KeyValues& cache) {
  constexpr hn::Rebind<hwy::bfloat16_t, decltype(kFloats)> kRounded;
  constexpr hn::Rebind<uint16_t, decltype(kFloats)> kBits;
  constexpr hn::ScalableTag<uint16_t> kShorts;
  const int end = first + values.count;
  for (int even = first / 2 * 2; even < end; even += 2) {
    const bool has_even = even >= first, has_odd = even + 1 < end;
    const Word ours = (has_even ? 0xFFFFu : 0) | (has_odd || end == length ? 0xFFFF0000u : 0);
    const auto written = hn::BitCast(kShorts, hn::Set(kWords, ours)) != hn::Zero(kShorts);
    for (int dimension = 0; dimension < round_up(values.width, kPanel); dimension += kLanes) {
      const auto bits = [&](bool present, int token) HWY_ATTR {
        const Floats value = present ? load(values[token - first] + dimension, values.width - dimension) : splat(0);
        return hn::PromoteTo(kWords, hn::BitCast(kBits, hn::DemoteTo(kRounded, value)));
      };
      const Words both = bits(has_even, even) | hn::ShiftLeft<16>(bits(has_odd, even + 1));
      Word* to = cache.value_panel(dimension, even) + dimension % kPanel;
      hn::BlendedStore(hn::BitCast(kShorts, both), written, kShorts, reinterpret_cast<uint16_t*>(to));
    }
  }
}

}  // namespace

void store_keys_and_values(ConstRows keys, ConstRows values, int first, int length, const KeyValues& cache) {
  if constexpr (kHasBf16Cache) {
    if (cache.format == Format::bf16)
      return store_keys<Format::bf16>(keys, first, cache), store_bf16_values(values, first, length, cache);
  }
  store_keys<Format::f32>(keys, first, cache);
  store_f32_values(values, first, cache);
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sextant::kernels {

HWY_EXPORT(store_keys_and_values);

void store_keys_and_values(ConstRows keys, ConstRows values, int first, int length, const KeyValues& cache) {
  SEXTANT_DISPATCH(store_keys_and_values)(keys, values, first, length, cache);
}

}  // namespace sextant::kernels
#endif
