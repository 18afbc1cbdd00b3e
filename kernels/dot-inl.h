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

#include <array>
#include <utility>

#include "kernels/instructions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {

/// Rows at a time, each with two vectors of sums. With only 16 registers, the narrow formats need some as temporaries.
/// Arm has 32, but its rows have four vectors each (see descents_together), and one more for their next words.
constexpr int dot_rows(Format format) {
  if (HWY_ARCH_ARM_A64) return is_int4(format) ? 4 : 5;
  if (HWY_TARGET <= HWY_AVX3) return format == Format::int7_winograd ? 10 : 8;
  if (HWY_TARGET > HWY_AVX2 && run_words(format) > 1) return 2;
  if (format == Format::f32 || (format == Format::int8 && HWY_TARGET == HWY_AVX2)) return 6;
  return is_int4(format) ? 4 : 5;
}

/// How many pairs of vectors go down a panel side by side. Few rows are bound by memory, which a second descent over
/// the same panel would leave idle. On Arm it takes two pairs even to use the whole of a cache line.
constexpr int descents_together(Format format, int rows) {
  if (HWY_ARCH_ARM_A64) return (rows <= 2 ? 4 : 2) / (is_int4(format) && rows > 1 ? 2 : 1);
  return kLanes == 8 && (rows <= 2 || (run_words(format) > 1 && rows <= 4)) ? 2 : 1;
}

/// The int4 levels of the low or the high half of each byte.
template <Format kFormat>
HWY_INLINE Words look_up_levels(Words codes, bool high) {
  alignas(16) static constexpr auto kTable = [] {
    std::array<uint8_t, 16> table{};
    for (int code = 0; code < 16; ++code) {
      table[code] = (has_short_sums(kFormat) ? kShortZeroPoint : 0) + (code < 8 ? 1 : -1) * kInt4Levels[code % 8];
    }
    return table;
  }();
  const Words indices = (high ? hn::ShiftRight<4>(codes) : codes) & hn::Set(kWords, 0x0F0F0F0F);
  return hn::BitCast(kWords, hn::TableLookupBytes(hn::LoadDup128(kBytes, kTable.data()), hn::BitCast(kBytes, indices)));
}

/// In an unrolled run, the compiler would start many rows at once, and run out of registers. These fix the order, and
/// say which sums stay in registers and which do not.
template <bool kInRegisters>
HWY_INLINE void pin(auto (&sums)[2]) {
#if HWY_ARCH_X86
  if constexpr (kInRegisters) asm volatile("" : "+v"(sums[0].raw), "+v"(sums[1].raw));
  if constexpr (!kInRegisters) asm volatile("" : "+m"(sums[0].raw), "+m"(sums[1].raw));
#else
  asm volatile("" : "+w"(sums[0].raw), "+w"(sums[1].raw));
#endif
}

/// Memory to ask for while a product runs: `step` bytes further on for each word of each block of rows. The builtin
/// does the asking, since hwy::Prefetch does nothing on Arm.
struct Prefetch {
  const char* next = nullptr;
  size_t step = 0;
};

/// The sums of a few rows, for two vectors of a panel's columns. They live in registers.
template <Format kFormat, int kRows>
struct SumBlock {
  int row, column;  // the first of each
  Sums<kFormat> sums[kRows][2];

  /// Calls visit(row, its two vectors of sums).
  template <class Visit>
  HWY_INLINE void for_each_row(Visit visit) {
    HWY_UNROLL(10) for (int i = 0; i < kRows; ++i) visit(row + i, sums[i][0], sums[i][1]);
  }
};

/// Goes down the depth of a block of rows and two vectors of columns.
template <Format kFormat, int kRows>
struct Descent {
  static constexpr int kRun = run_words(kFormat);
  /// Where the compiler would otherwise run out of registers.
  static constexpr bool kPinned =
      kRun > 1 || (HWY_ARCH_ARM_A64 ? kRows > 4 : HWY_TARGET == HWY_AVX2 && is_integer(kFormat));
  using Block = Sums<kFormat>[kRows][2];

  const Word* left;   // the first row's next word
  const Word* start;  // and what its next sums start at: see operand_words
  size_t stride;
  const Word* right;
  const char* wanted;
  size_t step;
  int column;
  bool prefetches;  // not if another descent does so for the same cache line

  /// The values that are added in one go: a word, a run, or int4's block.
  HWY_INLINE void add_to(Block& sums) {
    if constexpr (kRun == 1) {
      add_word(sums, next_weights());
    } else if constexpr (kFormat == Format::int7_winograd) {
      HWY_UNROLL(5) for (int triple = 0; triple < 5; ++triple) add_triple(sums);
      add_word(sums, next_weights());
    } else if constexpr (has_blocks(kFormat)) {
      const auto* scales = reinterpret_cast<const uint16_t*>(right - column) + column;
      __builtin_prefetch(wanted - column * sizeof(Word));
      right += kPanel / 2;
      wanted += step / 2;
      HWY_UNROLL(2) for (int word = 0; word < kInt4Block / 4; word += kRun) add_run(sums, scales);
    } else {
      add_run(sums, nullptr);
    }
  }

  HWY_INLINE std::array<Words, 2> next_weights() {
    const std::array weights{hn::LoadU(kWords, right), hn::LoadU(kWords, right + kLanes)};
    for (size_t line = 0; prefetches && line < 2 * sizeof(Words); line += 64) __builtin_prefetch(wanted + line);
    right += kPanel;
    wanted += step;
    return weights;
  }

  /// As one of four words, it says which.
  template <int kOfFour = -1>
  HWY_INLINE void add_word(Block& sums, std::array<Words, 2> weights) {
    constexpr bool kInVector = kByLane<kFormat> && kOfFour >= 0;
    constexpr int kLane = kInVector ? kOfFour : 0;
    HWY_UNROLL(10) for (int i = 0; i < kRows; ++i) {
      const Words value = kInVector ? hn::LoadU(kWords, left - kLane + i * stride) : hn::Set(kWords, left[i * stride]);
      sums[i][0] = add_products<kFormat, kLane>(value, weights[0], sums[i][0]);
      sums[i][1] = add_products<kFormat, kLane>(value, weights[1], sums[i][1]);
      if constexpr (kPinned) pin<true>(sums[i]);
    }
    ++left;
  }

  template <int kOfFour>
  HWY_INLINE void add_two_words(Block& sums) {
    if constexpr (is_int4(kFormat)) {
      const auto [low, high] = next_weights();
      add_word<kOfFour>(sums, {look_up_levels<kFormat>(low, false), look_up_levels<kFormat>(high, false)});
      add_word<kOfFour + 1>(sums, {look_up_levels<kFormat>(low, true), look_up_levels<kFormat>(high, true)});
    } else {
      add_word<kOfFour>(sums, next_weights());
      add_word<kOfFour + 1>(sums, next_weights());
    }
  }

  HWY_INLINE void add_four_words(Block& sums) {
    add_two_words<0>(sums);
    add_two_words<2>(sums);
  }

  HWY_INLINE void add_triple(Block& sums) {
    const auto plus = [](Words a, Words b) SEXTANT_INLINE {
      return hn::BitCast(kWords, hn::BitCast(kBytes, a) + hn::BitCast(kBytes, b));
    };
    const auto b1 = next_weights(), b2 = next_weights(), b3 = next_weights();
    HWY_UNROLL(10) for (int i = 0; i < kRows; ++i) {
      const auto a = [&](int word) SEXTANT_INLINE { return hn::Set(kWords, left[i * stride + word]); };
      HWY_UNROLL(2)
      for (int v = 0; v < 2; ++v) sums[i][v] = add_products<kFormat>(plus(a(0), b2[v]), plus(a(1), b1[v]), sums[i][v]);
      HWY_UNROLL(2) for (int v = 0; v < 2; ++v) sums[i][v] = add_products<kFormat>(a(2), b3[v], sums[i][v]);
      pin<true>(sums[i]);
    }
    left += 3;
  }

  /// A run has sums of its own, which are then widened and multiplied by the columns' scales.
  HWY_INLINE void add_run(Block& sums, const uint16_t* scales) {
    Block run;
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i)
      run[i][0] = run[i][1] = hn::Set(kInts, has_short_sums(kFormat) ? start[i * stride] : 0);
    ++start;
    HWY_UNROLL(4) for (int word = 0; word < kRun; word += 4) add_four_words(run);
    HWY_UNROLL(2) for (int v = 0; v < 2; ++v) {
      Ints scale = hn::Set(kInts, 1);
      if constexpr (has_blocks(kFormat))
        scale = hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint16_t, decltype(kInts)>(), scales + v * kLanes));
      const auto both = hn::BitCast(kShorts, scale | hn::ShiftLeft<16>(scale));
      HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
        sums[i][v] += has_short_sums(kFormat) ? hn::WidenMulPairwiseAdd(kInts, hn::BitCast(kShorts, run[i][v]), both)
                                              : run[i][v] * scale;
      }
    }
    HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) pin<4 * kRows <= dot_rows(kFormat)>(sums[i]);
  }
};

template <Format kFormat, int kRows, class Epilogue>
HWY_NOINLINE void dot_blocks(const RowsOf<const Word>& left, Range rows, const Word* panel, Prefetch& prefetch,
                             const Epilogue& given) {
  constexpr int kTogether = descents_together(kFormat, kRows);
  const Epilogue epilogue = given;  // a copy, which no store can change
  const size_t stride = left.stride, words = left.width, step = prefetch.step;
  const char* ahead = prefetch.next;
  for (int row = rows.begin; row < rows.end; row += kRows, ahead += panel_words(kFormat, words) / kPanel * step) {
    for (int first = 0; first < kPanel; first += kTogether * 2 * kLanes) {
      SumBlock<kFormat, kRows> blocks[kTogether] = {};  // which on Arm leaves the vectors unset
      Descent<kFormat, kRows> descents[kTogether];
      const Word* const end = left[row] + words;
      HWY_UNROLL(4) for (int b = 0; b < kTogether; ++b) {
        const int column = first + b * 2 * kLanes;
        blocks[b].row = row, blocks[b].column = column;
        blocks[b].for_each_row([&](int i, Sums<kFormat>& low, Sums<kFormat>& high) SEXTANT_INLINE {
          const Word start = kFormat == Format::int7_winograd ? left[i][words] : 0;
          low = high = hn::BitCast(hn::DFromV<Sums<kFormat>>(), hn::Set(kWords, start));
        });
        epilogue.start(blocks[b]);
        descents[b] = {left[row],
                       end,
                       stride,
                       panel + column,
                       ahead + column * sizeof(Word),
                       step,
                       column,
                       b * 2 * sizeof(Words) % 64 == 0};
      }
      if constexpr (kByLane<kFormat> && !is_int4(kFormat)) {
        for (size_t fours = words / 4; fours > 0; --fours) {
          HWY_UNROLL(4) for (int b = 0; b < kTogether; ++b) descents[b].add_four_words(blocks[b].sums);
        }
      }
      while (descents[0].left != end) {
        HWY_UNROLL(4) for (int b = 0; b < kTogether; ++b) descents[b].add_to(blocks[b].sums);
      }
      HWY_UNROLL(4) for (int b = 0; b < kTogether; ++b) epilogue.finish(blocks[b]);
    }
  }
  prefetch.next = ahead;
}

/// How rows are cut into blocks that fit the registers: as few as may be, and all within a row of the same height.
template <Format kFormat>
struct RowBlocks {
  explicit RowBlocks(int rows)
      : count(divide_up(rows, dot_rows(kFormat))),
        height(divide_up(rows, count)),
        tall_rows((rows - count * (height - 1)) * height) {}

  int count, height;
  int tall_rows;  // those in blocks of the full height, which come first
};

/// Works out left[row] . panel[column]. `epilogue.start(block)` may give a block's sums a first value other than zero,
/// and `epilogue.finish(block)` takes the results while they are still in registers.
template <Format kFormat, class Epilogue>
HWY_INLINE void dot(const RowsOf<const Word>& left, RowBlocks<kFormat> blocks, const Word* panel, Prefetch ahead,
                    const Epilogue& epilogue) {
  static constexpr auto kByHeight = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&dot_blocks<kFormat, kIndex + 1, Epilogue>...};
  }(std::make_integer_sequence<int, dot_rows(kFormat)>());
  kByHeight[blocks.height - 1](left, {0, blocks.tall_rows}, panel, ahead, epilogue);
  if (blocks.tall_rows < left.count) {
    kByHeight[blocks.height - 2](left, {blocks.tall_rows, left.count}, panel, ahead, epilogue);
  }
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
