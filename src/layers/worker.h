#pragma once

#include <functional>

#include "kernels/arena.h"
#include "kernels/product.h"
#include "layers/team.h"

namespace sextant::layers {

using kernels::ConstRows;
using kernels::Rows;

class Linear;

/// Room for one tile of rows on its way through a block or a head.
struct TileScratch {
  kernels::Word* operand = nullptr;  // the encoded input of a linear
  float* scales = nullptr;
  float* outputs[2] = {};  // of two linears in a row; the second buffer is only ever the input of another

  TileScratch() = default;
  TileScratch(kernels::Arena& arena, int rows, int widest_input, int widest_output)
      : operand(arena.take_rows<kernels::Word>(rows, kernels::padded_width(kernels::Format::int8, widest_input)).data),
        scales(arena.take<float>(rows)),
        outputs{arena.take_rows<float>(rows, widest_output).data, arena.take_rows<float>(rows, widest_input).data} {}

  Rows output(int which, int rows, int width) const {
    return {outputs[which], rows, width, kernels::row_stride(width)};
  }
};

/// Sees the input of every linear. The load-time check uses it.
using Observer = std::function<void(const Linear&, ConstRows)>;

/// One thread at work on a tile, alone or in a team that shares the tile's scratch.
struct Worker {
  Team team;
  TileScratch tile;
  float* spare_row = nullptr;  // this thread's own
  const Observer* observer = nullptr;
};

}  // namespace sextant::layers
