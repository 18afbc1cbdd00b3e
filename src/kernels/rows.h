#pragma once

#include <algorithm>
#include <cstddef>

namespace sextant::kernels {

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

struct Range {
  int begin = 0, end = 0;

  int size() const { return end - begin; }
};

/// A view of `count` rows of `width` values, `stride` apart.
template <class T>
struct RowsOf {
  T* data = nullptr;
  int count = 0, width = 0;
  size_t stride = 0;

  T* operator[](int row) const { return data + row * stride; }
  RowsOf slice(Range rows) const { return {(*this)[rows.begin], rows.size(), width, stride}; }
  RowsOf columns(int first, int size) const { return {data + first, count, size, stride}; }
  operator RowsOf<const T>() const { return {data, count, width, stride}; }
};

/// Row kernels take so many rows through each step together, since a step ends in a sum or maximum that is slow to
/// come.
constexpr int kRowsTogether = 4;

/// Calls visit(part) for the parts of `items`, which have at most `most` each.
template <class Visit>
inline void for_each_part(Range items, int most, Visit visit) {
  for (int first = items.begin; first < items.end; first += most)
    visit(Range{first, std::min(first + most, items.end)});
}

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

}  // namespace sextant::kernels
