// The relative vectors of a layer.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "positional/layer_schemes.h"

namespace sextant::positional {
namespace {

void check_vectors(const Array& table, const Term& term, const Geometry& geometry) {
  const size_t width = geometry.head_width;
  if (table.shape.size() != 2 || table.rows() % 2 == 0 || table.values.size() != table.rows() * table.columns() ||
      (table.columns() != width && table.columns() != width * geometry.heads)) {
    throw TableError(fmt::format("{} gives vectors of the shape {}, but they must be [2n + 1, {}] or [2n + 1, {}]",
                                 term.spec.name, table.shape, width, width * geometry.heads));
  }
}

/// From [distances, heads * width] to [heads, distances, width].
Array by_head(const Array& table, size_t width) {
  Array heads{{table.columns() / width, table.rows(), width}, {}};
  for (size_t column = 0; column < table.columns(); column += width) {
    for (size_t row = 0; row < table.rows(); ++row) heads.values.append_range(table.row(row).subspan(column, width));
  }
  return heads;
}

}  // namespace

RelativeVectors LayerSchemes::relative_vectors() const {
  RelativeVectors all;
  for (const Term* term : with(&Scheme::Hooks::relative_vectors)) {
    const auto [lowest, highest] = std::ranges::minmax(place(0));
    if (highest - lowest > kMaxTokens) {
      throw TableError(fmt::format("{} has distances up to {}, but two tokens are {} apart", term->spec.name,
                                   kMaxTokens, highest - lowest));
    }
    RelativeVectors answer = term->scheme->relative_vectors(std::ceil(highest - lowest), context_);
    for (const auto side : {&RelativeVectors::query, &RelativeVectors::key}) {
      Array& vectors = answer.*side;
      if (vectors.empty()) continue;
      check_vectors(vectors, *term, context_);
      check_table_size(vectors.values.size());
      if (!(all.*side).empty()) throw TableError("two terms give relative vectors for the same side");
      for (size_t row = 0; row < vectors.rows(); ++row) {
        const double distance = row - (vectors.rows() - 1) / 2.0;
        for (float& value : vectors.row(row))
          value = finite_answer(term->scale * value, *term, "in the vector for distance", distance);
      }
      all.*side = std::move(vectors);
    }
  }
  return all;
}

std::shared_ptr<const VectorTable> LayerSchemes::vectors() const {
  const auto [query, key] = relative_vectors();
  if (query.empty() && key.empty()) return nullptr;
  auto table = std::make_shared<VectorTable>(
      VectorTable{by_head(query, context_.head_width), by_head(key, context_.head_width)});
  const std::vector<double> positions = place(0);
  for (const double position : positions) {
    const float offset = table->positions.emplace_back(position - positions.front());
    table->whole &= offset == std::floor(offset);
    table->consecutive &= offset == table->positions.size() - 1.0;
  }
  for (int spare = 0; spare < BiasTable::kSpare; ++spare) table->positions.push_back(table->positions.back() + 1);
  return table;
}

}  // namespace sextant::positional
