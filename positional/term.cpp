#include "positional/term.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>
#include <stdexcept>

namespace sextant::positional {
namespace {

/// Hands a term's options to its scheme, and notes which were read.
class TermOptions : public SchemeOptions {
 public:
  TermOptions(const SpecTerm& term, const Geometry& geometry, const ArraySource& arrays)
      : term_(term), geometry_(geometry), arrays_(arrays) {}

  bool has(std::string_view key) const override {
    read_.emplace(key);
    return term_.find(key) != nullptr;
  }
  std::string text(std::string_view key, std::string_view fallback) const override {
    return has(key) ? term_.find(key)->value : std::string(fallback);
  }
  double number(std::string_view key, double fallback) const override {
    return has(key) ? parse_number(key, text(key, "")) : fallback;
  }
  std::vector<double> numbers(std::string_view key) const override {
    std::vector<double> values;
    if (!has(key)) return values;
    for (const std::string_view item : split_trimmed(term_.find(key)->value, '/')) {
      values.push_back(parse_number(key, item));
    }
    return values;
  }
  std::string choice(std::string_view key, std::initializer_list<std::string_view> choices) const override {
    std::string value = text(key, choices.size() > 0 ? *choices.begin() : "");
    if (!std::ranges::contains(choices, value)) {
      throw std::invalid_argument(fmt::format("{} must be {}, not \"{}\"", key, fmt::join(choices, " or "), value));
    }
    return value;
  }
  Array array(const std::string& name) const override { return arrays_(name); }
  const Geometry& geometry() const override { return geometry_; }

  bool was_read(const std::string& key) const { return read_.contains(key); }

 private:
  static double parse_number(std::string_view key, std::string_view text) {
    const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
    double value = NAN;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    if (end != digits.data() + digits.size() || !std::isfinite(value)) {
      throw std::invalid_argument(fmt::format("{} must be a finite number, not \"{}\"", key, text));
    }
    return value;
  }

  const SpecTerm& term_;
  const Geometry& geometry_;
  const ArraySource& arrays_;
  mutable std::set<std::string> read_;
};

/// An option that was not read is a mistake, unless the checkpoint gave it and the scheme knows of it.
void check_unread(const SpecOption& option, const SchemeInfo& info) {
  const auto names_it = [&](std::string_view listed) { return listed.starts_with(option.key + "="); };
  if (std::ranges::none_of(split_trimmed(info.options, ','), names_it)) {
    throw std::invalid_argument(fmt::format("there is no option \"{}\"; it takes {}", option.key,
                                            info.options.empty() ? "none but layers" : info.options));
  }
  if (!option.inherited) throw std::invalid_argument(option.key + " has no effect with the other options as they are");
}

Term make_term(const SpecTerm& spec, const SchemeInfo& info, const Geometry& geometry, const ArraySource& arrays) {
  const TermOptions options(spec, geometry, arrays);
  Term term{.spec = spec, .scheme = info.make(options)};
  if (!term.scheme) throw std::invalid_argument("its function made no scheme");
  term.hooks = term.scheme->hooks();
  const bool adds = term.hooks.add || term.hooks.bias || term.hooks.pair_bias || term.hooks.relative_vectors;
  if ((adds || term.hooks.rotate) && !options.was_read("scale")) {  // a scheme that reads it applies it
    (adds ? term.scale : term.angle_scale) = options.number("scale", 1);
  }
  std::erase_if(term.spec.options, [&](const SpecOption& option) {
    if (options.was_read(option.key)) return false;
    check_unread(option, info);
    return !option.stated;
  });
  term.longest = term.scheme->longest();
  if (std::isnan(term.longest) || term.longest < 1) throw std::invalid_argument("its longest input must be 1 or more");
  return term;
}

/// Maps apply left to right, so the way back from positions to tokens is right to left.
double tokens_within(const Terms& terms, int layer, double positions, bool with_scalings) {
  for (const Term& term : std::views::reverse(terms)) {
    if (!term.spec.layers[layer] || ((term.hooks.rotate || term.hooks.far_positions) && !with_scalings)) continue;
    positions = term.scheme->stretch(positions);
    if (std::isnan(positions)) throw std::invalid_argument(term.spec.name + ": stretch() gave no number");
  }
  return positions;
}

}  // namespace

Terms make_terms(const Spec& spec, const Geometry& geometry, const ArraySource& arrays) {
  const std::vector<SchemeInfo> known = schemes();
  Terms terms;
  for (const SpecTerm& term : spec) {
    const auto info = std::ranges::find(known, term.name, &SchemeInfo::name);
    if (info == known.end()) {
      std::string names(kNative);
      for (const SchemeInfo& scheme : known) names += ", " + scheme.name;
      throw std::invalid_argument(fmt::format("there is no scheme \"{}\"; there are {}", term.name, names));
    }
    try {
      terms.push_back(make_term(term, *info, geometry, arrays));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", term.name, error.what()));
    }
  }
  const auto far = std::ranges::find_if(terms, [](const Term& term) { return term.hooks.far_positions; });
  if (far != terms.end() && std::ranges::none_of(terms, [](const Term& term) { return term.hooks.rotate; })) {
    throw std::invalid_argument(
        fmt::format("{0} changes a rotation, and there is none; write rope+{0}", far->spec.name));
  }
  return terms;
}

double longest_input(const Terms& terms, int layers) {
  double longest = kMaxTokens;
  for (int layer = 0; layer < layers; ++layer) {
    for (const Term& term : terms) {
      if (!term.spec.layers[layer] || std::isinf(term.longest)) continue;
      const double offset = term.relative() ? tokens_within(terms, layer, 0, false) : 0;  // a shift keeps distances
      longest = std::min(longest, tokens_within(terms, layer, term.longest, false) - offset);
    }
  }
  return longest;
}

double stretched_length(const Terms& terms, int layers, double positions) {
  double length = tokens_within(terms, 0, positions, true);
  for (int layer = 1; layer < layers; ++layer) length = std::max(length, tokens_within(terms, layer, positions, true));
  return length;
}

}  // namespace sextant::positional
