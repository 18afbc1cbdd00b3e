#include "positional/describe.h"

#include <algorithm>
#include <cmath>

namespace sextant::positional {
namespace {

bool evenly_spaced(const std::vector<double>& positions) {
  const double step = (positions.back() - positions.front()) / std::max(positions.size() - 1.0, 1.0);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (std::abs(positions.front() + i * step - positions[i]) > 1e-9 * (1 + std::abs(positions[i]))) return false;
  }
  return true;
}

/// As Tables::biases has them.
Array unpack_biases(const BiasTable& table, size_t heads, const std::vector<double>& positions) {
  const size_t length = positions.size();
  const bool even = table.by_distance && evenly_spaced(positions);
  Array biases{.shape = even ? std::vector{heads, 2 * length - 1} : std::vector{heads, length, length}};
  allocate_table(biases.values, 1.0 * heads * biases.columns());
  for (size_t head = 0; head < heads; ++head) {
    const std::span<float> row = biases.row(head);
    if (even) {
      for (size_t distance = 0; distance < length; ++distance) {
        row[length - 1 - distance] = table.at(head, distance, 0);
        row[length - 1 + distance] = table.at(head, 0, distance);
      }
    } else {
      for (size_t at = 0; at < row.size(); ++at) row[at] = table.at(head, at / length, at % length);
    }
  }
  return biases;
}

Array first_rows(const std::vector<float>& values, size_t rows, size_t columns) {
  return values.empty() ? Array{} : Array{{rows, columns}, {values.data(), values.data() + rows * columns}};
}

/// As Tables::far_cosines has them. `values` has `rows` rows for each turn.
Array far_turns(const std::vector<float>& values, size_t rows, size_t length, size_t pairs) {
  Array turns{{3, length, pairs}, {}};
  for (const Turn turn : {kFarKey, kFarBehind, kFarAhead}) {
    turns.values.append_range(std::span(values).subspan(turn * rows * pairs, length * pairs));
  }
  return turns;
}

Array unpack_keys(const std::vector<std::vector<KeyRange>>& visible) {
  if (visible.empty()) return {};
  const size_t ranges = std::ranges::max(visible, {}, &std::vector<KeyRange>::size).size();
  Array keys{{visible.size(), ranges, 2}, {}};
  for (std::vector<KeyRange> query : visible) {
    query.resize(ranges);
    for (const KeyRange range : query) keys.values.insert(keys.values.end(), {float(range.begin), float(range.end)});
  }
  return keys;
}

}  // namespace

Tables describe_layer(const PositionTables& all, const LayerSchemes& schemes, int layer) {
  const Geometry& geometry = schemes.context();
  Tables tables{.positions = schemes.place(0), .keys = unpack_keys(schemes.visible_keys())};
  const size_t length = tables.positions.size();
  tables.added = first_rows(all.added, length, geometry.width);
  if (const auto& rotation = all.rotations[layer]) {
    tables.cosines = first_rows(rotation->cosines, length, rotation->pairs);
    tables.sines = first_rows(rotation->sines, length, rotation->pairs);
    tables.pairing = rotation->pairing;
    if (rotation->turns > 1) {
      tables.far_cosines = far_turns(rotation->cosines, all.rows, length, rotation->pairs);
      tables.far_sines = far_turns(rotation->sines, all.rows, length, rotation->pairs);
      tables.far.shape = {length, 4};
      for (const auto& [window, key, behind, ahead] : schemes.far_positions()) {
        tables.far.values.insert(tables.far.values.end(), {float(window), float(key), float(behind), float(ahead)});
      }
    }
  }
  if (const auto& bias = all.biases[layer]) tables.biases = unpack_biases(*bias, geometry.heads, tables.positions);
  if (const auto& gains = all.gains[layer]) {
    tables.query_gains = first_rows(gains->query, length, geometry.head_width);
    tables.key_gains = first_rows(gains->key, length, geometry.head_width);
  }
  RelativeVectors vectors = schemes.relative_vectors();
  tables.query_vectors = std::move(vectors.query);
  tables.key_vectors = std::move(vectors.key);
  return tables;
}

}  // namespace sextant::positional
