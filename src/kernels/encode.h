// From a row of floats to the words that a product reads.
#pragma once

#include "kernels/panels.h"

namespace sextant::kernels {

/// The size of the Hadamard blocks of an int8 row. The turn is not normalised: applied to both sides of a product, it
/// multiplies the result by this number.
constexpr int turn_block(int width) { return padded_width(Format::int8, width) % 128 == 0 ? 128 : 64; }

/// What an int8 row goes through before it is rounded: x * factors + offsets, then the Hadamard turn, which spreads a
/// large value over its whole block. The arrays have the padded width, and end in zeros.
struct Turn {
  const float* factors = nullptr;
  const float* offsets = nullptr;
  int zero_point = 0;
};

/// Writes row_words(format, width) words. For int8 it returns the value of one step, which is not finite if a value is
/// not. `spare` has room for the padded width, and may be `row`.
float encode(Format format, const float* row, int width, const Turn& turn, float* spare, Word* out);

}  // namespace sextant::kernels
