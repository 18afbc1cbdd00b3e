#include "layers/weights.h"

#include <algorithm>
#include <array>

namespace sextant::layers {
namespace {

// Copies the columns [first, first + count) of `matrix`, [inputs, outputs], to `rows`, [count, inputs].
void read_transposed(const io::Tensor& matrix, int first, int count, float* rows) {
  constexpr int kRun = 32;  // columns read at a time: two cache lines
  const size_t inputs = matrix.shape()[0], outputs = matrix.shape()[1];
  std::array<float, kRun> run;
  for (int done = 0; done < count; done += kRun) {
    const int size = std::min(kRun, count - done);
    for (size_t input = 0; input < inputs; ++input) {
      matrix.read(input * outputs + first + done, std::span(run).first(size));
      for (int i = 0; i < size; ++i) rows[(done + i) * inputs + input] = run[i];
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
