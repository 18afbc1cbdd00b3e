// From a row of floats to the words that a product reads.
#pragma once

#include "kernels/panels.h"

namespace sextant::kernels {

/// The size of the Hadamard blocks of an int8 row. The turn is not normalised: applied to both sides of a product, it
/// multiplies the result by this number.
constexpr int turn_block(int width) { return padded_width(Format::int8, width) % 128 == 0 ? 128 : 64; }

/// The left side of a product has the inputs, and the right side the weights.
enum class Side { left, right };

/// What an int8 row goes through before it is rounded: x * factors + offsets, then the Hadamard turn, which spreads a
/// large value over its whole block. The arrays have the padded width, and end in zeros.
struct Turn {
  const float* factors = nullptr;
  const float* offsets = nullptr;
  Side side = Side::left;
};

/// Writes row_words(format, width) words for each row. For int8, `steps` gets the value of one step of each, which is
/// not finite if a value is not. `spare` has kRowsTogether rows with room for the padded width, and may be `rows`.
void encode(Format format, ConstRows rows, const Turn& turn, Rows spare, RowsOf<Word> out, float* steps);

}  // namespace sextant::kernels
