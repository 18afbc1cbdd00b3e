#include "models/rope_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace sextant::models {
namespace {

// ",option=value" if the config has the value.
std::string rope_option(const char* option, const io::Json& value) {
  return value ? fmt::format(",{}={}", option, positive(value)) : "";
}

std::string yarn_options(const io::Json& scaling, double factor) {
  std::string options = rope_option("beta_fast", scaling["beta_fast"]) + rope_option("beta_slow", scaling["beta_slow"]);
  if (!scaling["truncate"].boolean(true)) options += ",truncate=0";
  if (!scaling["attention_factor"] && scaling["mscale"].number(0) != 0 && scaling["mscale_all_dim"].number(0) != 0) {
    const auto gain = [&](const char* key) {
      return 1 + 0.1 * positive(scaling[key]) * std::log(std::max(factor, 1.0));
    };
    options += fmt::format(",gain={}", gain("mscale") / gain("mscale_all_dim"));
  }
  return options;
}

std::string longrope_divisors(const io::Json& list, int pairs) {
  std::vector<double> divisors;
  for (const io::Json& item : list.items()) divisors.push_back(positive(item));
  if (std::cmp_not_equal(divisors.size(), pairs)) {
    list.fail(fmt::format("has {} numbers, but a head has {} pairs", divisors.size(), pairs));
  }
  return fmt::format("{}", fmt::join(divisors, "/"));
}

double turned_fraction(const io::Json& config, const RopeSettings& settings) {
  const io::Json inner = settings.scaling["partial_rotary_factor"];
  if (settings.default_fraction == 0) {
    for (const io::Json& stated : {inner, config["partial_rotary_factor"]}) {
      refuse_unless(stated, 1, "this family turns the whole head");
    }
    return 1;
  }
  const io::Json stated = inner ? inner : settings.fraction;
  if (stated && positive(stated) > 1) stated.fail(fmt::format("is {}, but must be 1 at most", stated.dump()));
  return stated.number(settings.default_fraction);
}

}  // namespace

RopeSettings one_rope(const Config& config, double default_base) {
  const io::Json scaling =
      config["rope_scaling"].members().empty() ? config["rope_parameters"] : config["rope_scaling"];
  for (const char* kind : {"full_attention", "sliding_attention"}) {
    refuse_if_set(scaling[kind], "this family has one RoPE for all its layers");
  }
  return {scaling, config["rope_theta"], default_base};
}

RopeSettings rope_of_kind(const Config& config, std::string_view kind, RopeSettings older) {
  for (const auto& [name, parameters] : config["rope_parameters"].members()) {
    // transformers 5 saves these two, which say nothing, if the layers are all of one kind.
    if (!parameters || (name == "rope_type" && parameters.dump() == "\"default\"")) continue;
    if (name != "full_attention" && name != "sliding_attention") parameters.fail("names no kind of layer");
  }
  const io::Json parameters = config["rope_parameters"][kind];
  if (parameters["rope_theta"]) older.base = parameters["rope_theta"];
  if (!older.scaling) older.scaling = parameters;
  return older;
}

std::string rope_spec(const io::Json& config, const RopeSettings& settings, int head_width, Architecture& model) {
  const int positions = model.trained_length;
  const io::Json& scaling = settings.scaling;
  const double fraction = turned_fraction(config, settings);
  const int turned = static_cast<int>(head_width * fraction);
  if (turned % 2 != 0) config.fail(fmt::format("turns the odd width {} of each head, but RoPE turns pairs", turned));
  const io::Json base = scaling["rope_theta"] ? scaling["rope_theta"] : settings.base;
  const std::string_view type =
      settings.longrope_original > 0
          ? "longrope"
          : one_of(settings.type(), {"default", "linear", "dynamic", "yarn", "llama3", "longrope"});

  const bool has_gain = type == "yarn" || type == "longrope";
  // transformers 5 looks for the original length in both places. 4 has longrope's at the top level, where it also sets
  // the factor, and the others' in the scaling.
  constexpr const char* kKey = "original_max_position_embeddings";
  const bool by_4 = config["transformers_version"].string("").starts_with("4.");
  const bool from_top = by_4 ? type == "longrope" : static_cast<bool>(config[kKey]);
  const io::Json stated = (from_top ? config : scaling)[kKey];
  int original = stated && (has_gain || type == "llama3") ? bounded(stated, 2, kMaxPositions) : positions;
  if (settings.longrope_original > 0) original = settings.longrope_original;
  std::string spec =
      fmt::format("rope:base={},pairing=halves,original={}", base ? positive(base) : settings.default_base, original);
  if (fraction != 1) spec += fmt::format(",fraction={}", fraction);
  if (type == "default") return spec;

  const bool implied = has_gain && (!scaling["factor"] || (by_4 && from_top && stated));
  const double factor = implied ? static_cast<double>(positions) / original : positive(scaling["factor"]);
  spec += fmt::format(",scaling={},factor={}", type, factor);
  // Some configs, such as Llama 3.2's, already state the scaled length, which must not be multiplied again.
  const bool already_scaled = type == "yarn" ? positions + 0.5 >= original * factor : positions > original;
  if (!already_scaled) model.length_factor = std::max(model.length_factor, factor);
  if (has_gain) spec += rope_option("gain", scaling["attention_factor"]);
  if (type == "yarn") spec += yarn_options(scaling, factor);
  if (type == "llama3") {
    spec += fmt::format(",low={},high={}", positive(scaling["low_freq_factor"]), positive(scaling["high_freq_factor"]));
  }
  if (type == "longrope") {
    spec += ",short=" + longrope_divisors(scaling["short_factor"], turned / 2);
    spec += ",long=" + longrope_divisors(scaling["long_factor"], turned / 2);
  }
  return spec;
}

std::string two_ropes(const io::Json& config, const RopeSettings& global, const RopeSettings& local,
                      const std::vector<bool>& sliding, int head_width, Architecture& model) {
  std::vector<bool> full = sliding;
  full.flip();
  std::vector<std::string> terms;
  for (const auto& [rope, chosen] : {std::pair(global, full), {local, sliding}}) {
    if (std::ranges::contains(chosen, true))
      terms.push_back(in_layers(rope_spec(config, rope, head_width, model), chosen));
  }
  return fmt::format("{}", fmt::join(terms, "+"));
}

std::string in_layers(const std::string& term, const std::vector<bool>& chosen) {
  std::vector<size_t> members;
  for (size_t layer = 0; layer < chosen.size(); ++layer) {
    if (chosen[layer]) members.push_back(layer);
  }
  return members.empty() ? "none" : fmt::format("{},layers={}", term, fmt::join(members, "/"));
}

}  // namespace sextant::models
