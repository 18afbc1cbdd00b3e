// The formats of a product. Each is a way to pack its two sides, and a way to add their products. Every integer format
// keeps its sums exact, by the bounds in quantize-inl.h.
#pragma once

#include <cstdint>

namespace sextant::kernels {

enum class Format {
  /// Unsigned activations by signed weights, four products to an instruction where the CPU has VNNI. On Arm both
  /// sides are signed.
  int8,
  /// Without VNNI, x86 multiplies bytes into 16 bits, and widening them costs as much again. So the products of a
  /// run of words are added in 16 bits, and widened once. Here the weights are the unsigned side, and the sums start
  /// at a word of the activations' that cancels their zero point. int7 has longer runs, and so smaller values.
  int8_short,
  int7_short,
  /// Zen can add while it multiplies, which Winograd's identity (1968) uses to halve two thirds of the multiplications:
  /// a1 b1 + a2 b2 = (a1 + b2)(a2 + b1) - a1 a2 - b1 b2. The last two terms are summed when each side is packed.
  /// A run is five triples of words, the first two of each by the identity, and one more word.
  int7_winograd,
  /// The activations of int8 or int8_short, by weights that are one of 16 levels times a whole number for each block.
  int4,
  int4_short,
  /// int4_short with a byte for each level. Nothing is stored so: a product of many rows looks each panel up once.
  int4_bytes,
  int16,
  bf16,
  f32
};

constexpr bool is_integer(Format format) { return format != Format::bf16 && format != Format::f32; }
constexpr bool is_int4(Format format) { return format == Format::int4 || format == Format::int4_short; }
constexpr bool has_blocks(Format format) { return is_int4(format) || format == Format::int4_bytes; }
constexpr bool has_short_sums(Format format) {
  return format == Format::int8_short || format == Format::int7_short || (has_blocks(format) && format != Format::int4);
}

/// Of the activations. A word of int4 weights holds twice as many.
constexpr int values_per_word(Format format) {
  return format == Format::f32 ? 1 : format == Format::bf16 || format == Format::int16 ? 2 : 4;
}

/// The words whose products are added as one step.
constexpr int run_words(Format format) {
  if (format == Format::int8_short) return 4;
  if (format == Format::int4_short || format == Format::int4_bytes) return 8;
  return values_per_word(format) == 4 && format != Format::int8 ? 16 : 1;
}

/// What is added to int8's activations, since x86 multiplies unsigned bytes by signed ones.
#ifdef __x86_64__
constexpr int kZeroPoint = 128;
#else
constexpr int kZeroPoint = 0;
#endif
/// What is added to the weights where sums are short.
constexpr int kShortZeroPoint = 100;

/// The magnitudes of int4's levels: those that round a Gaussian best (Max 1960), times 16.1.
/// A code's top bit is its sign.
constexpr int8_t kInt4Levels[8] = {2, 6, 11, 15, 20, 26, 33, 44};
/// The weights of one output that share a scale.
constexpr int kInt4Block = 64;

}  // namespace sextant::kernels
