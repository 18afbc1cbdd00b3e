#include "layers/weights.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace sextant::layers {
namespace {

// Copies the columns [first, first + count) of `matrix`, [inputs, outputs], to `rows`, [count, inputs].
void copy_transposed(const float* matrix, size_t inputs, size_t outputs, size_t first, size_t count, float* rows) {
  constexpr size_t kSide = 16;  // a cache line
  for (size_t top = 0; top < inputs; top += kSide) {
    const size_t bottom = std::min(top + kSide, inputs);
    for (size_t i = bottom; i < std::min(bottom + kSide, inputs); ++i) {
      for (size_t j = 0; j < count; j += kSide) __builtin_prefetch(matrix + i * outputs + first + j);
    }
    for (size_t j = 0; j < count; ++j) {
      for (size_t i = top; i < bottom; ++i) rows[j * inputs + i] = matrix[i * outputs + first + j];
    }
  }
}

}  // namespace

// The weights of one output lie all over a transposed matrix, so it is read whole, once.
struct LinearWeights::Whole {
  const float* of(const io::Tensor& matrix) {
    const std::scoped_lock lock(mutex);
    if (values) return values.get();
    auto read = std::make_unique_for_overwrite<float[]>(matrix.size());
    matrix.read(0, {read.get(), matrix.size()});
    return (values = std::move(read)).get();
  }

  std::mutex mutex;
  std::unique_ptr<float[]> values;
};

LinearWeights::LinearWeights(io::Tensor matrix, std::vector<float> bias, Layout layout) : bias_(std::move(bias)) {
  const bool transposed = layout == Layout::inputs_by_outputs;
  inputs_ = static_cast<int>(matrix.shape().at(transposed ? 0 : 1));
  bias_.resize(matrix.shape().at(transposed ? 1 : 0));
  parts_.push_back({std::move(matrix), transposed ? std::make_shared<Whole>() : nullptr, 0, outputs()});
}

LinearWeights LinearWeights::slice(int first, int count) const {
  LinearWeights result;
  result.inputs_ = inputs_;
  result.bias_.assign(bias_.begin() + first, bias_.begin() + first + count);
  int start = 0;
  for (const Part& part : parts_) {
    const int begin = std::max(first, start), end = std::min(first + count, start + part.count);
    if (begin < end) result.parts_.push_back({part.matrix, part.transposed, part.first + begin - start, end - begin});
    start += part.count;
  }
  return result;
}

LinearWeights& LinearWeights::append(const LinearWeights& other) {
  inputs_ = other.inputs_;
  parts_.append_range(other.parts_);
  bias_.append_range(other.bias_);
  return *this;
}

kernels::ConstRows LinearWeights::read(int first, int count, float* buffer) const {
  const size_t width = inputs_;
  float* rows = buffer;
  for (const Part& part : slice(first, count).parts_) {
    if (part.transposed) {
      copy_transposed(part.transposed->of(part.matrix), width, part.matrix.shape()[1], part.first, part.count, rows);
    } else {
      part.matrix.read(part.first * width, {rows, part.count * width});
    }
    rows += part.count * width;
  }
  return {buffer, count, inputs_, width};
}

void LinearWeights::release() const {
  for (const Part& part : parts_) {
    if (part.transposed) part.transposed->values.reset();
  }
}

}  // namespace sextant::layers
