#include "positions_codes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>
#include <stdexcept>

#include "similarity.h"

namespace sextant::cli {
namespace {

/// Gaps that differ by less than this share are ties, which go to the earlier positions.
constexpr double kTie = 1e-4;

std::optional<Tables> tables_if_possible(const TableSource& source, int length) {
  try {
    return source(length);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

/// One dimension of the codes over many positions: first those to fit on, then those to judge on.
using CodeColumn = std::vector<double>;

/// Takes from each of `targets` its least-squares fit by `inputs` on the first `fitted` entries, by Gram-Schmidt.
void subtract_fit(std::vector<CodeColumn> inputs, std::vector<CodeColumn>& targets, size_t fitted) {
  const auto dot = [&](const CodeColumn& a, const CodeColumn& b) {
    return std::transform_reduce(a.data(), a.data() + fitted, b.data(), 0.0);
  };
  std::vector<double> sizes(inputs.size());
  std::ranges::transform(inputs, inputs, sizes.begin(), dot);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const CodeColumn& axis = inputs[i];
    const double size = dot(axis, axis);
    if (size <= 1e-20 * sizes[i]) continue;  // the earlier columns span it
    const auto remove_axis = [&](CodeColumn& column) {
      const double share = dot(column, axis) / size;
      for (size_t at = 0; at < column.size(); ++at) column[at] -= share * axis[at];
    };
    for (size_t later = i + 1; later < inputs.size(); ++later) remove_axis(inputs[later]);
    for (CodeColumn& target : targets) remove_axis(target);
  }
}

/// Minus infinity equals itself.
double squared_gap(float a, float b) { return a == b ? 0 : std::pow(double{a} - b, 2); }
double finite_square(float value) { return std::isinf(value) ? 0 : double{value} * value; }

ShiftTest test_pair_shift(const Tables& tables, TableKind kind, int shift) {
  constexpr size_t kMaxPairs = 1 << 22;  // past them, only every so many queries are tested
  const size_t length = tables.positions.size();
  ShiftTest test{.positions = static_cast<int>(length), .linear = true};
  if (kind == TableKind::bias && tables.biases.shape.size() == 2) return test;  // a table by distance
  double moved = 0, size = 0;
  std::vector<float> before, after;
  for (size_t query = shift; query < length; query += length * length / kMaxPairs + 1) {
    for (size_t key = shift; key < length; ++key) {
      values_between(tables, kind, query - shift, key - shift, before);
      values_between(tables, kind, query, key, after);
      for (size_t i = 0; i < after.size(); ++i) {
        moved += squared_gap(before[i], after[i]);
        size += finite_square(after[i]);
      }
    }
  }
  test.error = moved == 0 ? 0 : std::sqrt(moved / size);
  test.linear = test.error < 1e-6;
  return test;
}

}  // namespace

const Array& table_of(const Tables& tables, TableKind kind) {
  constexpr std::array kFields = {&Tables::added, &Tables::cosines,       &Tables::biases,
                                  &Tables::keys,  &Tables::query_gains,   &Tables::key_gains,
                                  &Tables::far,   &Tables::query_vectors, &Tables::key_vectors};
  return tables.*kFields[std::to_underlying(kind)];
}

std::vector<TableKind> kinds_in(const Tables& tables) {
  std::vector<TableKind> kinds;
  for (size_t index = 0; index < kKindNames.size(); ++index) {
    if (const auto kind = static_cast<TableKind>(index); !table_of(tables, kind).empty()) kinds.push_back(kind);
  }
  return kinds;
}

bool is_vectors(TableKind kind) { return kind == TableKind::query_vectors || kind == TableKind::key_vectors; }

bool is_by_pair(TableKind kind) {
  return kind == TableKind::bias || kind == TableKind::keys || kind == TableKind::far || is_vectors(kind);
}

void values_between(const Tables& tables, TableKind kind, size_t query, size_t key, std::vector<float>& values) {
  const Array& table = table_of(tables, kind);
  const size_t length = tables.positions.size();
  const double distance = tables.positions[key] - tables.positions[query];
  values.clear();
  if (kind == TableKind::bias) {
    const size_t at = table.shape.size() == 2 ? length - 1 + key - query : query * length + key;
    for (size_t head = 0; head < table.rows(); ++head) values.push_back(table.row(head)[at]);
  } else if (kind == TableKind::keys) {
    const auto bounds = table.row(query);
    bool sees = false;
    for (size_t at = 0; at < bounds.size(); at += 2) sees |= bounds[at] <= key && key < bounds[at + 1];
    values.push_back(sees ? 1 : 0);
  } else if (kind == TableKind::far) {
    const auto asking = table.row(query);  // window, key, behind, ahead
    const bool is_near = std::max(query, key) - std::min(query, key) < asking[0];
    values.push_back(is_near ? distance : table.row(key)[1] - asking[key < query ? 2 : 3]);
  } else {
    const double row = (table.rows() - 1) / 2.0 + distance;
    for (size_t column = 0; column < table.columns(); ++column) values.push_back(between_rows(table, row, column));
  }
}

double hidden_share(const Tables& tables, TableKind kind, bool causal) {
  const Array& table = table_of(tables, kind);
  const size_t length = tables.positions.size();
  const double pairs = causal ? length * (length + 1.0) / 2 : 1.0 * length * length;
  double count = 0;
  if (kind == TableKind::keys) {
    for (size_t at = 0; at < table.values.size(); at += 2) count += table.values[at + 1] - table.values[at];
    return 1 - count / pairs;
  }
  for (size_t at = 0; at < table.values.size(); ++at) {
    if (!std::isinf(table.values[at])) continue;
    const int64_t place = at % table.columns(), tokens = length;
    const bool by_distance = table.shape.size() == 2;
    const int64_t distance = by_distance ? place - (tokens - 1) : place % tokens - place / tokens;
    if (!causal || distance <= 0) count += by_distance ? tokens - std::abs(distance) : 1;
  }
  return count / pairs / table.rows();
}

Codes codes_of(const Tables& tables, TableKind kind) {
  const size_t length = tables.positions.size();
  const Array& table = table_of(tables, kind);
  if (table.empty()) return {};
  if (is_vectors(kind)) return {table, -static_cast<int>(table.rows() / 2)};
  if (kind == TableKind::rotate) {
    Array turns{.shape = {length, 2 * tables.cosines.columns()}};
    for (size_t row = 0; row < tables.cosines.rows(); ++row) {
      turns.values.append_range(tables.cosines.row(row));
      turns.values.append_range(tables.sines.row(row));
    }
    return {turns};
  }
  if (!is_by_pair(kind)) return {table};
  Codes codes{.first = 1 - static_cast<int>(length)};
  std::vector<float> values;
  for (int distance = codes.first; distance <= -codes.first; ++distance) {
    values_between(tables, kind, std::max(-distance, 0), std::max(distance, 0), values);
    codes.vectors.values.append_range(values);
  }
  codes.vectors.shape = {2 * length - 1, values.size()};
  return codes;
}

std::optional<CodeGap> largest_step(const Codes& codes) {
  std::optional<CodeGap> largest;
  for (int from = codes.first; from < codes.last(); ++from) {
    const double step = std::sqrt(squared_distance(codes.at(from), codes.at(from + 1)));
    if (std::isfinite(step) && (!largest || step > largest->distance * (1 + kTie))) largest = {from, from + 1, step};
  }
  return largest;
}

std::optional<CodeGap> closest_pair(const Codes& codes) {
  const int first = std::max(codes.first, -kMaxCompared / 2), last = std::min(codes.last(), first + kMaxCompared - 1);
  std::optional<CodeGap> closest;
  double to_beat = INFINITY;
  for (int apart = 1; apart <= last - first; ++apart) {
    for (int from = first; from + apart <= last; ++from) {
      const double squared = squared_distance(codes.at(from), codes.at(from + apart), to_beat);
      if (std::isnan(squared) || squared >= to_beat) continue;
      closest = {from, from + apart, std::sqrt(squared)};
      to_beat = squared * (1 - kTie);
    }
  }
  return closest;
}

LengthTest test_length(const Codes& codes, TableKind kind, const TableSource& source, const std::vector<int>& lengths) {
  LengthTest test;
  for (const int length : lengths) {
    const std::optional<Tables> tables = tables_if_possible(source, length);
    if (!tables) continue;
    const Codes other = codes_of(*tables, kind);
    if (other.vectors.empty() || other.vectors.columns() != codes.vectors.columns())
      continue;  // the scheme has no such table at this length
    test.lengths.push_back(length);
    for (int at = std::max(codes.first, other.first); at <= std::min(codes.last(), other.last()); ++at) {
      const auto own = codes.at(at), others = other.at(at);
      const double moved = std::transform_reduce(own.begin(), own.end(), others.begin(), 0.0, std::plus(), squared_gap);
      test.depends |= moved > 1e-12 * std::transform_reduce(own.begin(), own.end(), 0.0, std::plus(), finite_square);
    }
    if (test.depends) break;
  }
  return test;
}

ShiftTest test_shift(const Tables& tables, TableKind kind, const TableSource& source, int shift) {
  if (is_by_pair(kind)) {
    const int needed = shift + 2;
    if (std::ssize(tables.positions) >= needed) return test_pair_shift(tables, kind, shift);
    const std::optional<Tables> longer = tables_if_possible(source, needed);
    return longer && !table_of(*longer, kind).empty() ? test_pair_shift(*longer, kind, shift)
                                                      : ShiftTest{.positions = needed};
  }
  constexpr size_t kMaxDimensions = 1024;  // the fit is cubic in them
  const size_t dimensions = table_of(tables, kind).columns() * (kind == TableKind::rotate ? 2 : 1);
  const size_t judged = std::max<size_t>(dimensions, 64), fitted = 4 * judged;
  ShiftTest test{.positions = static_cast<int>(fitted + judged) + shift};
  const auto longer = dimensions <= kMaxDimensions ? tables_if_possible(source, test.positions) : std::nullopt;
  const Codes codes = longer ? codes_of(*longer, kind) : Codes();
  if (codes.vectors.empty() || codes.vectors.columns() != dimensions) return test;

  // Every fifth position goes to the end, to judge the fit on.
  auto positions = std::views::iota(0, static_cast<int>(fitted + judged)) | std::ranges::to<std::vector>();
  std::stable_partition(positions.begin(), positions.end(), [](int position) { return position % 5 != 2; });
  std::vector<CodeColumn> before(dimensions), missed(dimensions);
  for (const int position : positions) {
    for (size_t i = 0; i < dimensions; ++i) {
      before[i].push_back(codes.at(position)[i]);
      missed[i].push_back(codes.at(position + shift)[i]);
    }
  }
  subtract_fit(std::move(before), missed, fitted);

  double error = 0, movement = 0, size = 0;
  for (size_t at = fitted; at < positions.size(); ++at) {
    const auto from = codes.at(positions[at]), to = codes.at(positions[at] + shift);
    for (const CodeColumn& column : missed) error += column[at] * column[at];
    movement += squared_distance(from, to);
    size += similarity(to, to).dot;
  }
  test.error = movement == 0 ? 0 : std::sqrt(error / movement);
  test.linear = test.error < 1e-4 || std::sqrt(error / size) < 2e-7;  // 2e-7 is about the rounding error of f32
  return test;
}

}  // namespace sextant::cli
