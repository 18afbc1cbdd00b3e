// The one layout that every product reads its right side in: weights, keys and values alike.
//
// A panel holds 32 columns. Each column is cut into 32-bit words along the depth (one f32, two 16-bit or four 8-bit
// values), and the panel is [words, 32 columns]. One dot-product instruction then takes a word of the left side against
// a vector of columns, and a product reads the panel from end to end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/format.h"
#include "kernels/rows.h"

namespace sextant::kernels {

constexpr int kPanel = 32;
/// How far ahead a product asks for panels that it reads only once.
constexpr size_t kLeadBytes = 4096;
using Word = uint32_t;

/// Rows are padded with zeros, so that kernels work in whole vectors.
constexpr int padded_width(Format format, int width) { return round_up(width, is_integer(format) ? 64 : kPanel); }
constexpr int row_words(Format format, int width) { return padded_width(format, width) / values_per_word(format); }

/// A row of activations, and after it the words that its sums start at: one for each run, or one for Winograd's
/// identity.
constexpr int operand_words(Format format, int width) {
  const int words = row_words(format, width);
  return words + (has_short_sums(format) ? words / run_words(format) : format == Format::int7_winograd ? 1 : 0);
}
/// A panel for rows of so many words. In int4, each block is 32 scales of 16 bits and then 8 words for each column,
/// whose low halves of bytes are one word of the activations, and whose high halves are the next.
constexpr size_t panel_words(Format format, size_t words) {
  return words * ((is_int4(format) ? kPanel / 2 : kPanel) + has_blocks(format));
}

/// Leaves room for whole panels, and puts rows an odd number of cache lines apart, so that they do not evict each
/// other.
constexpr size_t row_stride(int width) { return round_up(width, kPanel) + 16; }

/// Rows of f32 are rows of words as they stand.
inline RowsOf<const Word> as_words(ConstRows rows) {
  return {reinterpret_cast<const Word*>(rows.data), rows.count, rows.width, rows.stride};
}

}  // namespace sextant::kernels
