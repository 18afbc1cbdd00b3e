// The helpers that sextant/scheme.h offers to schemes.
#include "sextant/scheme.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace sextant {

double SchemeOptions::positive(std::string_view key, double fallback) const {
  const double value = number(key, fallback);
  if (value <= 0) throw std::invalid_argument(fmt::format("{} must be above 0, not {}", key, value));
  return value;
}

int SchemeOptions::count(std::string_view key, int fallback) const {
  constexpr int kMost = std::numeric_limits<int>::max();
  const double value = number(key, fallback);
  if (value < 1 || value > kMost || value != std::floor(value)) {
    throw std::invalid_argument(fmt::format("{} must be a whole number from 1 to {}, not {}", key, kMost, value));
  }
  return static_cast<int>(value);
}

double between_rows(const Array& table, double row, size_t column) {
  const double within = std::clamp(row, 0.0, table.rows() - 1.0);
  const auto below = static_cast<size_t>(within);
  const double value = table.row(below)[column], share = within - below;
  return share == 0 ? value : value + share * (table.row(below + 1)[column] - value);
}

}  // namespace sextant
