#pragma once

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
  /// The same items, counted from the start of `outer`.
  Range within(Range outer) const { return {begin - outer.begin, end - outer.begin}; }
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

/// Calls visit(run) for runs of at most `most` that cover `items`, all of nearly the same size.
template <class Visit>
void for_each_run(Range items, int most, Visit visit) {
  const int runs = divide_up(items.size(), most);
  for (int run = 0; run < runs; ++run) {
    visit(Range{items.begin + items.size() * run / runs, items.begin + items.size() * (run + 1) / runs});
  }
}

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

}  // namespace sextant::kernels
