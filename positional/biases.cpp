// What the terms of a layer add to the scores.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "positional/layer_schemes.h"

namespace sextant::positional {
namespace {

/// Positions that are the lowest of them plus slots[i] * step.
struct Lattice {
  double step = 1;
  int last_slot = 0;
  std::vector<int> slots;
};

/// Nothing if the positions lie on no lattice, or on one so fine that a table by query and key is smaller.
std::optional<Lattice> find_lattice(const std::vector<double>& positions, double queries) {
  std::vector<double> sorted = positions;
  std::ranges::sort(sorted);
  const double span = sorted.back() - sorted.front();
  const double noise = 1e-14 * std::max({std::abs(sorted.front()), std::abs(sorted.back()), 1e3});
  double gap = std::max(span, 1.0);
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] - sorted[i - 1] > noise) gap = std::min(gap, sorted[i] - sorted[i - 1]);
  }
  const double steps = std::round(span / gap);
  if (2 * steps + 1 > std::min(queries * positions.size(), kMaxTableBytes)) return std::nullopt;

  Lattice lattice{.step = steps > 0 ? span / steps : 1, .last_slot = static_cast<int>(steps)};
  for (const double position : positions) {
    const double offset = position - sorted.front(), slot = std::round(offset / lattice.step);
    if (std::abs(slot * lattice.step - offset) > noise) return std::nullopt;
    lattice.slots.push_back(static_cast<int>(slot));
  }
  return lattice;
}

/// A hidden key stays hidden, whatever the scale and the other terms.
double plus_bias(double sum, double answer, const Term& term, const char* question, double at) {
  if (answer == -INFINITY) return answer;
  return sum == -INFINITY ? sum : finite_answer(sum + term.scale * answer, term, question, at);
}

}  // namespace

void LayerSchemes::add_pair_biases(BiasTable& table) const {
  const std::vector<const Term*> terms = with(&Scheme::Hooks::pair_bias);
  const std::vector<Token> all = tokens(0, terms);
  std::vector<double> heads(context_.heads);
  std::vector<float> row(heads.size() * all.size());  // one query's, so that the table is written in runs
  for (const Token& query : std::span(all).subspan(extent_.first)) {
    const size_t keys = context_.causal ? query.index + 1 : all.size(), start = table.query_slots[query.index];
    for (size_t head = 0; head < heads.size(); ++head)
      std::copy_n(&table.values[head * table.head_stride + start], keys, &row[head * keys]);
    for (const Term* term : terms) {
      for (size_t key = 0; key < keys; ++key) {
        std::ranges::fill(heads, 0);
        term->scheme->pair_bias(query, all[key], heads, context_);
        for (size_t head = 0; head < heads.size(); ++head) {
          float& sum = row[head * keys + key];
          sum = plus_bias(sum, heads[head], *term, "as a bias of the query at position", query.position);
        }
      }
    }
    for (size_t head = 0; head < heads.size(); ++head)
      std::copy_n(&row[head * keys], keys, &table.values[head * table.head_stride + start]);
  }
  const auto heads_end = table.values.end() - BiasTable::kSpare;
  if (std::equal(table.values.begin() + table.head_stride, heads_end, table.values.begin())) {
    table.values.erase(table.values.begin() + std::exchange(table.head_stride, 0), heads_end);
    table.values.shrink_to_fit();
  }
}

std::shared_ptr<const BiasTable> LayerSchemes::bias() const {
  const std::vector<const Term*> terms = with(&Scheme::Hooks::bias);
  auto table = std::make_shared<BiasTable>(BiasTable{.by_distance = with(&Scheme::Hooks::pair_bias).empty()});
  if (terms.empty() && table->by_distance) return nullptr;
  const int first = extent_.first, rows = extent_.rows;
  const std::vector<double> positions = place(0);
  const std::optional<Lattice> lattice = table->by_distance ? find_lattice(positions, rows - first) : std::nullopt;

  table->head_stride = lattice ? 2 * size_t(lattice->last_slot) + 1 : size_t(rows - first) * rows;
  allocate_table(table->values, 1.0 * context_.heads * table->head_stride + BiasTable::kSpare);
  table->exact_distances = !table->by_distance || (lattice && lattice->step == static_cast<float>(lattice->step));
  table->consecutive_keys = true;
  for (int i = 0; i < rows; ++i) {
    table->query_slots.push_back(lattice ? lattice->last_slot - lattice->slots[i] : std::max(i - first, 0) * rows);
    table->key_slots.push_back(lattice ? lattice->slots[i] : i);
    table->consecutive_keys &= table->key_slots[i] == i;
  }
  table->key_slots.resize(rows + BiasTable::kSpare);

  for (int head = 0; head < context_.heads && !terms.empty(); ++head) {
    float* value = &table->values[head * table->head_stride];
    const auto write = [&](double distance) {
      double sum = 0;
      for (const Term* term : terms) {
        sum = plus_bias(sum, term->scheme->bias(head, distance, context_), *term, "as the bias at distance", distance);
      }
      *value++ = sum;
    };
    if (lattice) {
      for (int slot = -lattice->last_slot; slot <= lattice->last_slot; ++slot) write(slot * lattice->step);
    } else {
      for (const double query : std::span(positions).subspan(first)) {
        for (const double key : positions) write(key - query);
      }
    }
  }
  if (!table->by_distance) add_pair_biases(*table);
  return std::ranges::all_of(table->values, [](float value) { return value == 0; }) ? nullptr : table;
}

}  // namespace sextant::positional
