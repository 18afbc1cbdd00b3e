#include "positional/spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

namespace sextant::positional {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr size_t kMaxOptions = 256;  // of a term: each is compared with the others

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

/// Reads a list such as 0/3/6-8.
std::vector<bool> parse_layers(std::string_view list, int layers) {
  const auto layer = [&](std::string_view digits) {
    int value = -1;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    if (value < 0 || end != digits.data() + digits.size()) {
      throw std::invalid_argument(fmt::format("layers must be a list such as 0/3/6-8, not \"{}\"", list));
    }
    if (value >= layers) throw std::invalid_argument(fmt::format("layer {} is past the last, {}", value, layers - 1));
    return value;
  };
  std::vector<bool> chosen(layers);
  for (const std::string_view range : split_trimmed(list, '/')) {
    const size_t dash = range.find('-');
    const int first = layer(range.substr(0, dash));
    const int last = dash == range.npos ? first : layer(range.substr(dash + 1));
    if (last < first) throw std::invalid_argument(fmt::format("the layers {} run backwards", range));
    std::fill(chosen.begin() + first, chosen.begin() + last + 1, true);
  }
  return chosen;
}

std::string layers_text(const std::vector<bool>& layers) {
  std::string text;
  for (size_t first = 0; first < layers.size(); ++first) {
    if (!layers[first] || (first > 0 && layers[first - 1])) continue;
    size_t last = first;
    while (last + 1 < layers.size() && layers[last + 1]) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : "/", first);
    if (last > first) text += fmt::format("-{}", last);
  }
  return text;
}

/// Leaves `layers` empty if the term does not state them.
SpecTerm parse_term(std::string_view text, int layers) {
  const size_t colon = text.find(':');
  SpecTerm term{.name = std::string(trimmed(text.substr(0, colon)))};
  if (!is_scheme_name(term.name)) {
    throw std::invalid_argument(fmt::format("expected name or name:key=value,... but found \"{}\"", text));
  }
  if (colon == text.npos) return term;
  if (term.name == kNative) throw std::invalid_argument("native takes no options: name the scheme to change one");
  for (const std::string_view option : split_trimmed(text.substr(colon + 1), ',')) {
    const size_t equals = option.find('=');
    const std::string key(trimmed(option.substr(0, equals)));
    const std::string value(equals == option.npos ? "" : trimmed(option.substr(equals + 1)));
    if (key.empty() || value.empty()) {
      throw std::invalid_argument(fmt::format("{}: expected key=value but found \"{}\"", term.name, option));
    }
    if (key == "layers" ? !term.layers.empty() : term.find(key) != nullptr) {
      throw std::invalid_argument(fmt::format("{}: {} is given twice", term.name, key));
    }
    if (key == "layers") {
      term.layers = parse_layers(value, layers);
    } else {
      term.options.push_back({key, value});
    }
    if (term.options.size() > kMaxOptions) {
      throw std::invalid_argument(fmt::format("{}: its options are over the limit of {}", term.name, kMaxOptions));
    }
  }
  return term;
}

SpecTerm with_options_of(SpecTerm term, const SpecTerm& parent) {
  std::vector<SpecOption> options;
  for (const SpecOption& theirs : parent.options) {
    const SpecOption* ours = term.find(theirs.key);
    const std::string& value = ours ? ours->value : theirs.value;
    options.push_back({theirs.key, value, ours != nullptr, value == theirs.value});
  }
  for (const SpecOption& ours : term.options) {
    if (!parent.find(ours.key)) options.push_back(ours);
  }
  term.options = std::move(options);
  return term;
}

/// `term` once for each of the checkpoint's terms of its name, in the layers that they have in common.
Spec following(const SpecTerm& term, const Spec& native) {
  const size_t layers = term.layers.size();
  Spec parents;
  std::vector<int> parent_of(layers, -1);
  for (const SpecTerm& parent : native) {
    if (parent.name != term.name) continue;
    for (size_t layer = 0; layer < layers; ++layer) {
      if (!parent.layers[layer]) continue;
      if (parent_of[layer] >= 0) return {term};  // two in one layer: there is no telling which is meant
      parent_of[layer] = parents.size();
    }
    parents.push_back(parent);
  }
  if (parents.empty()) return {term};

  Spec terms;
  for (int parent = 0; parent < std::ssize(parents); ++parent) {
    SpecTerm child = with_options_of(term, parents[parent]);
    for (size_t layer = 0; layer < layers; ++layer) {
      // A stated layer in which the checkpoint has no such term follows the first one.
      const bool adopted = term.states_layers && parent_of[layer] < 0 && parent == 0;
      child.layers[layer] = term.layers[layer] && (parent_of[layer] == parent || adopted);
    }
    if (std::ranges::contains(child.layers, true)) terms.push_back(std::move(child));
  }
  return terms;
}

}  // namespace

const SpecOption* SpecTerm::find(std::string_view key) const {
  const auto option = std::ranges::find(options, key, &SpecOption::key);
  return option == options.end() ? nullptr : &*option;
}

bool is_scheme_name(std::string_view name) {
  const auto allowed = [](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-'; };
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, allowed);
}

std::vector<std::string_view> split_trimmed(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

Spec parse_spec(std::string_view text, int layers) {
  Spec spec;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size()) {
      if (text[at] != '+') continue;
      const size_t next = text.find_first_not_of(kSpaces, at + 1);
      if (next == text.npos || !is_letter(text[next])) continue;  // as in base=1e+6
    }
    SpecTerm& term = spec.emplace_back(parse_term(trimmed(text.substr(start, at - start)), layers));
    term.states_layers = !term.layers.empty();
    term.layers.resize(layers, true);
    start = at + 1;
  }
  return spec;
}

Spec inherit(const Spec& spec, const Spec& native) {
  Spec terms;
  for (const SpecTerm& term : spec) {
    if (term.name != kNative) {
      terms.append_range(following(term, native));
      continue;
    }
    if (native.empty()) throw std::invalid_argument("native is a checkpoint's own scheme, and there is no checkpoint");
    for (const SpecTerm& own : native) terms.push_back(with_options_of(own, own));
  }
  return terms;
}

std::string spec_text(const Spec& spec) {
  std::string text;
  for (const SpecTerm& term : spec) {
    text += (text.empty() ? "" : "+") + term.name;
    char separator = ':';
    for (const SpecOption& option : term.options) {
      text += fmt::format("{}{}={}", std::exchange(separator, ','), option.key, option.value);
    }
    if (term.states_layers || std::ranges::contains(term.layers, false)) {
      text += fmt::format("{}layers={}", separator, layers_text(term.layers));
    }
  }
  return text;
}

}  // namespace sextant::positional
