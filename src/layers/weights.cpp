#include "layers/weights.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sextant::layers {
namespace {

// Copies the columns [first, first + count) of `matrix`, [inputs, outputs], to `rows`, [count, inputs].
void read_transposed(const io::Tensor& matrix, int first, int count, float* rows) {
  constexpr size_t kSide = 32;  // of the squares that are copied: two cache lines each way
  const size_t inputs = matrix.shape()[0], outputs = matrix.shape()[1];
  const float* values = matrix.in_place();
  std::array<std::array<float, kSide>, kSide> square;
  for (size_t column = 0; std::cmp_less(column, count); column += kSide) {
    const size_t columns = std::min(kSide, count - column);
    for (size_t top = 0; top < inputs; top += kSide) {
      const size_t height = std::min(kSide, inputs - top);
      for (size_t i = 0; i < height; ++i) {
        const size_t at = (top + i) * outputs + first + column;
        matrix.read(at, std::span(square[i]).first(columns));
        if (values == nullptr || top + i + kSide >= inputs) continue;
        for (const size_t j : {size_t{0}, columns / 2, columns - 1})
          __builtin_prefetch(values + at + kSide * outputs + j);
      }
      for (size_t j = 0; j < columns; ++j) {
        for (size_t i = 0; i < height; ++i) rows[(column + j) * inputs + top + i] = square[i][j];
      }
    }
  }
}

}  // namespace

LinearWeights::LinearWeights(io::Tensor matrix, std::vector<float> bias, Layout layout) : bias_(std::move(bias)) {
  const bool transposed = layout == Layout::inputs_by_outputs;
  inputs_ = static_cast<int>(matrix.shape().at(transposed ? 0 : 1));
  bias_.resize(matrix.shape().at(transposed ? 1 : 0));
  parts_.push_back({std::move(matrix), layout, 0, outputs()});
}

LinearWeights LinearWeights::slice(int first, int count) const {
  LinearWeights result;
  result.inputs_ = inputs_;
  result.bias_.assign(bias_.begin() + first, bias_.begin() + first + count);
  int start = 0;
  for (const Part& part : parts_) {
    const int begin = std::max(first, start), end = std::min(first + count, start + part.count);
    if (begin < end) result.parts_.push_back({part.matrix, part.layout, part.first + begin - start, end - begin});
    start += part.count;
  }
  return result;
}

LinearWeights& LinearWeights::append(const LinearWeights& other) {
  inputs_ = other.inputs_;
  parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
  bias_.insert(bias_.end(), other.bias_.begin(), other.bias_.end());
  return *this;
}

kernels::ConstRows LinearWeights::read(int first, int count, float* buffer) const {
  const size_t width = inputs_;
  float* rows = buffer;
  for (const Part& part : slice(first, count).parts_) {
    if (part.layout == Layout::inputs_by_outputs) {
      read_transposed(part.matrix, part.first, part.count, rows);
    } else if (part.count == count && part.matrix.in_place() != nullptr) {
      return {part.matrix.in_place() + part.first * width, count, inputs_, width};
    } else {
      part.matrix.read(part.first * width, {rows, part.count * width});
    }
    rows += part.count * width;
  }
  return {buffer, count, inputs_, width};
}

void LinearWeights::release() const {
  for (const Part& part : parts_) part.matrix.release();
}

}  // namespace sextant::layers
