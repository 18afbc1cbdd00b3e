#pragma once

#include <cstddef>
#include <span>
#include <vector>

#define SEXTANT_API __attribute__((visibility("default")))

namespace sextant {

/// Floats in row-major order. An array with no shape is absent.
struct Array {
  std::vector<size_t> shape;
  std::vector<float> values;

  bool empty() const { return values.empty(); }
  size_t rows() const { return shape.empty() ? 0 : shape.front(); }
  /// The number of values in a row: the product of every dimension but the first.
  size_t columns() const {
    size_t count = shape.empty() ? 0 : 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) count *= shape[axis];
    return count;
  }
  std::span<const float> row(size_t index) const { return std::span(values).subspan(index * columns(), columns()); }
  std::span<float> row(size_t index) { return std::span(values).subspan(index * columns(), columns()); }
};

}  // namespace sextant
