// Which keys each query sees, and which of them are far.
#include <fmt/format.h>

#include <algorithm>

#include "positional/layer_schemes.h"

namespace sextant::positional {
namespace {

constexpr size_t kMaxRanges = 16;  // each costs the kernel a panel of keys or more

KeyRange overlap(KeyRange a, KeyRange b) {
  const KeyRange both{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  return both.begin < both.end ? both : KeyRange{};
}

/// The keys that are in both lists, as ranges that are in order and apart.
std::vector<KeyRange> overlap(const std::vector<KeyRange>& first, const std::vector<KeyRange>& second) {
  std::vector<KeyRange> parts, merged;
  for (const KeyRange a : first) {
    for (const KeyRange b : second) parts.push_back(overlap(a, b));
  }
  std::ranges::sort(parts, {}, &KeyRange::begin);
  for (const KeyRange part : parts) {
    if (!merged.empty() && part.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, part.end);
    } else if (part.end > 0) {
      merged.push_back(part);
    }
  }
  return merged;
}

}  // namespace

std::vector<std::vector<KeyRange>> LayerSchemes::visible_keys() const {
  const std::vector<const Term*> terms = with(&Scheme::Hooks::visible_keys);
  std::vector<std::vector<KeyRange>> all;
  if (terms.empty()) return all;
  for (const Token& query : tokens(extent_.first, terms)) {
    std::vector<KeyRange> ranges{{0, context_.causal ? query.index + 1 : extent_.rows}};
    for (const Term* term : terms) {
      ranges = overlap(ranges, term->scheme->visible_keys(query, context_));
      if (ranges.size() <= kMaxRanges) continue;
      throw TableError(fmt::format(
          "{} gives token {} {} ranges of keys, and {} is the most; hide keys with a bias of minus infinity",
          term->spec.name, query.index + 1, ranges.size(), kMaxRanges));
    }
    all.push_back(std::move(ranges));
  }
  return all;
}

std::vector<FarPositions> LayerSchemes::far_positions(int axis) const {
  const std::vector<const Term*> terms = with(&Scheme::Hooks::far_positions);
  std::vector<FarPositions> all;
  if (terms.empty() || find_rotation().first == nullptr) return all;
  const Term& term = *terms.front();
  if (terms.size() > 1) {
    throw TableError(fmt::format("{} and {} both give far positions; keep one", term.spec.name, terms[1]->spec.name));
  }
  for (const double position : place(extent_.first, axis)) {
    const FarPositions& far = all.emplace_back(term.scheme->far_positions(position, context_));
    for (const double placed : {far.key, far.behind, far.ahead})
      finite_answer(placed, term, "as a far position for", position);
    if (far.window < 1)
      throw TableError(fmt::format("{} gives a window of {}, which must be 1 or more", term.spec.name, far.window));
  }
  return all;
}

std::shared_ptr<const ZoneTable> LayerSchemes::zones() const {
  std::vector<std::vector<KeyRange>> visible = visible_keys();
  const std::vector<FarPositions> far = far_positions();
  if (visible.empty() && far.empty()) return nullptr;
  visible.resize(extent_.count(), {{0, extent_.rows}});
  const size_t ranges = std::max<size_t>(1, std::ranges::max(visible, {}, &std::vector<KeyRange>::size).size());

  // Each range is a zone, or with far positions, up to three. The keys stay in order.
  const std::vector<int> turns = far.empty()       ? std::vector<int>{kNear}
                                 : context_.causal ? std::vector<int>{kFarBehind, kNear}
                                                   : std::vector<int>{kFarBehind, kNear, kFarAhead};
  auto table = std::make_shared<ZoneTable>();
  for (size_t range = 0; range < ranges; ++range) table->turns.append_range(turns);
  for (int row = 0; row < extent_.count(); ++row) {
    const int query = extent_.first + row;
    const int window = far.empty() ? extent_.rows : std::min(far[row].window, extent_.rows);
    const KeyRange by_turn[] = {
        {query - window + 1, query + window}, {0, query - window + 1}, {query + window, extent_.rows}};
    visible[row].resize(ranges);
    for (size_t zone = 0; zone < table->turns.size(); ++zone) {
      const KeyRange keys = overlap(visible[row][zone / turns.size()], by_turn[table->turns[zone]]);
      table->bounds.insert(table->bounds.end(), {keys.begin, keys.end});
    }
  }
  return table;
}

}  // namespace sextant::positional
