#include <algorithm>
#include <cmath>

#include "positional/positions.h"
#include "targets.h"

void sextant::fuzz::spec(std::string_view bytes) {
  const Geometry geometry = {.width = 12, .heads = 3, .head_width = 4, .layers = 2, .causal = bytes.size() % 2 == 0};
  const auto arrays = [](const std::string& name) {
    const size_t columns = name.starts_with('t') || name.starts_with('b') ? 3 : 12;
    return Array{{8, columns}, std::vector<float>(8 * columns, 0.5F)};
  };
  const positional::Positions positions(std::string(bytes), "rope:base=100+alibi", geometry, arrays);
  require(positions.limit(16) <= positions.longest(), "the limit is within what the schemes describe");
  for (const int length : {1, 7}) {
    if (length > positions.longest()) continue;
    const Tables tables = positions.describe(length, 1);
    for (const Array* table : {&tables.added, &tables.cosines, &tables.sines, &tables.biases}) {
      require(std::ranges::none_of(table->values, [](float value) { return std::isnan(value); }), "no table holds NaN");
    }
  }
}
