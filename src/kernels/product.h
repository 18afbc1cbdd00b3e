#pragma once

#include <cstdint>

#include "kernels/activation.h"
#include "kernels/panels.h"

namespace sextant::kernels {

/// The most rows in one product.
constexpr int kTileRows = 160;

/// The right side of a product. The arrays have one entry for each column of each panel.
struct PackedWeights {
  Format format = Format::f32;
  bool gated = false;  // panels come in pairs: activation(first) * second gives 32 outputs
  Word* panels = nullptr;
  float* bias = nullptr;
  float* steps = nullptr;     // int8 only: the value of 1
  int32_t* starts = nullptr;  // int8 only: what each sum starts at, to cancel the activations' zero point

  /// One panel alone, where a row has `words` words.
  PackedWeights panel(int index, int words) const {
    const size_t column = static_cast<size_t>(index) * kPanel;
    return {format, false, panels + column * words, bias + column, steps + column, starts + column};
  }
};

/// The left side of a product: rows in the weights' format.
struct Operand {
  RowsOf<const Word> rows;
  const float* steps = nullptr;  // int8 only: the value of 1 in each row
};

/// What a product does with its results: one of these at most.
struct Epilogue {
  Activation activation = Activation::none;
  bool accumulate = false;  // add to the output, as to a residual stream
};

/// Asks for the first of the weights that multiply() will read, so that memory is busy while the input is prepared.
void prefetch(const PackedWeights& weights, int words, Range groups);

/// out = epilogue(left * weights + bias), for the given groups of 32 outputs, each of which is written whole.
void multiply(const Operand& left, const PackedWeights& weights, Range groups, Epilogue epilogue, Rows out);

}  // namespace sextant::kernels
