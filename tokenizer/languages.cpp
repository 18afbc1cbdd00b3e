#include "tokenizer/languages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "io/json.h"

namespace sextant::tokenizer {

int Languages::id(std::string_view name) const {
  if (const auto found = ids.find(name); found != ids.end()) return found->second;
  if (empty()) {
    throw std::invalid_argument(fmt::format(
        "the language {} cannot be named: the model's tokenizer has no language tokens", io::excerpt(name)));
  }
  constexpr size_t kShown = 8;
  std::vector<std::string_view> known(std::from_range, std::views::keys(ids));
  std::ranges::stable_partition(known, [&](std::string_view each) { return each.starts_with(name.substr(0, 2)); });
  known.resize(std::min(known.size(), kShown));
  throw std::invalid_argument(fmt::format("the model has no language {}; it has {}{}", io::excerpt(name),
                                          fmt::join(known, ", "),
                                          ids.size() > kShown ? fmt::format(" and {} more", ids.size() - kShown) : ""));
}

void Languages::mark(std::vector<int>& wrapped, std::string_view source, std::string_view target) const {
  if (layout != Layout::target_first) {
    if (source.empty()) return;
    const int token = id(source);
    wrapped.at(layout == Layout::source_first ? 0 : wrapped.size() - 1) = token;
    return;
  }
  if (!source.empty()) throw std::invalid_argument("a Marian model is not told its source language, so name none");
  if (target.empty()) return;
  const int token = id(target);
  const auto is_first = [&](const auto& entry) { return entry.second == wrapped.at(0); };
  if (std::ranges::none_of(ids, is_first)) wrapped.insert(wrapped.begin(), token);
}

std::optional<int> Languages::decoder_token(std::string_view target) const {
  if (target.empty() || layout == Layout::target_first) return std::nullopt;
  return id(target);
}

}  // namespace sextant::tokenizer
