// What a positional table says about each position, and the properties that follow from it.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sextant/scheme.h"

namespace sextant::cli {

/// As `table:kind=` names them.
enum class TableKind { add, rotate, bias, keys, query_gains, key_gains, far, query_vectors, key_vectors };
constexpr std::array kKindNames = {"add",       "rotate", "bias",          "keys",       "query_gains",
                                   "key_gains", "far",    "query_vectors", "key_vectors"};
inline std::string_view kind_name(TableKind kind) { return kKindNames[std::to_underlying(kind)]; }

/// Empty if the spec has none of this kind. For a rotation it is the cosines.
const Array& table_of(const Tables& tables, TableKind kind);
/// The kinds that are not empty.
std::vector<TableKind> kinds_in(const Tables& tables);

/// Whether the table describes a query and a key together, and not one token.
bool is_by_pair(TableKind kind);
bool is_vectors(TableKind kind);
/// What such a table gives a pair: each head's bias; 1 if the query sees the key, or else 0; the distance that the
/// rotation sees; or the relative vector.
void values_between(const Tables& tables, TableKind kind, size_t query, size_t key, std::vector<float>& values);
/// Of the pairs that a model would score, those that a table of keys hides, or a bias, in the mean over heads.
double hidden_share(const Tables& tables, TableKind kind, bool causal);

/// The tables of one spec, at any length. It throws std::invalid_argument for one that is too long.
using TableSource = std::function<Tables(int length)>;

/// One vector for each position: the table's row, or a rotation's cosines and then its sines. A table by pair has one
/// for each distance from or to the first token, and relative vectors are their own.
struct Codes {
  Array vectors;
  int first = 0;  ///< the position or distance of row 0

  int last() const { return first + static_cast<int>(vectors.rows()) - 1; }
  std::span<const float> at(int position) const { return vectors.row(position - first); }
};
Codes codes_of(const Tables& tables, TableKind kind);

/// Two positions, and the Euclidean distance between their codes.
struct CodeGap {
  int from = 0, to = 0;
  double distance = 0;
};
/// Both pass over codes that hold minus infinity, and are absent if no two are left.
std::optional<CodeGap> largest_step(const Codes& codes);
std::optional<CodeGap> closest_pair(const Codes& codes);
/// closest_pair() looks at no more positions than this, around position or distance 0.
constexpr int kMaxCompared = 4096;

struct LengthTest {
  bool depends = false;
  std::vector<int> lengths;  ///< that the codes were compared with; if they differ, at the last of these
};
LengthTest test_length(const Codes& codes, TableKind kind, const TableSource& source, const std::vector<int>& lengths);

struct ShiftTest {
  int positions = 0;           ///< that the test needs
  std::optional<bool> linear;  ///< absent if the scheme has too few positions, or the code is too wide to fit
  double error = 0;            ///< the share of the codes' movement that the best map misses
};
/// Whether one matrix takes the code of every position p to that of p + shift. It is fitted by least squares on four
/// in five positions, at least four times the code's dimensions, and judged on the fifth. For a table by pair, the
/// test is whether its values stay as they are.
ShiftTest test_shift(const Tables& tables, TableKind kind, const TableSource& source, int shift);

}  // namespace sextant::cli
