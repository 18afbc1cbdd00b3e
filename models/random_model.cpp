#include "models/random_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>

#include "models/config.h"
#include "positional/positions.h"

namespace sextant::models {
namespace {

constexpr uint64_t kMaxRandomValues = 1 << 29;  // 2 GB

// The options after "random:".
class RandomOptions {
 public:
  explicit RandomOptions(std::string_view name) : name_(name) {
    std::string_view rest = name.substr(name.find(':') + 1);
    while (!rest.empty()) {
      std::string_view option = rest.substr(0, rest.find(','));
      // A spec with options has commas of its own, so it runs to the end.
      if (option.starts_with("positional=") && option.contains(':')) option = rest;
      rest.remove_prefix(std::min(rest.size(), option.size() + 1));
      const size_t equals = option.find('=');
      if (equals == option.npos) fail(fmt::format("\"{}\" should have the form key=value", option));
      const std::string_view key = option.substr(0, equals);
      if (!values_.emplace(key, option.substr(equals + 1)).second) fail(fmt::format("\"{}\" is given twice", key));
    }
  }

  std::optional<std::string_view> take(std::string_view key) {
    auto node = values_.extract(key);
    return node ? std::optional(node.mapped()) : std::nullopt;
  }

  std::optional<uint64_t> take(std::string_view key, uint64_t least, uint64_t most) {
    const std::optional<std::string_view> text = take(key);
    if (!text) return std::nullopt;
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
    if (error != std::errc() || end != text->data() + text->size() || value < least || value > most) {
      fail(fmt::format("{} is \"{}\", but must be a whole number from {} to {}", key, *text, least, most));
    }
    return value;
  }

  void refuse_the_rest() const {
    if (values_.empty()) return;
    fail(
        fmt::format("there is no option \"{}\"; the options are layers, width, heads, seed, feed_forward, vocabulary, "
                    "causal, window, max_tokens and positional",
                    values_.begin()->first));
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::invalid_argument(fmt::format("{}: {}", name_, problem));
  }

 private:
  std::string_view name_;
  std::map<std::string_view, std::string_view> values_;
};

// SplitMix64 (Steele, Lea and Flood 2014).
uint64_t next_random(uint64_t& state) {
  state += 0x9E3779B97F4A7C15;
  uint64_t bits = state;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// The sum of eight uniform 16-bit numbers is close to normal, and needs no function whose last bit differs by platform.
void fill_normal(std::span<float> values, uint64_t state, double variance) {
  const auto scale = static_cast<float>(std::sqrt(variance * 12 / 8) / 65536);
  for (float& value : values) {
    int sum = -8 * 65535 / 2;
    for (const uint64_t bits : {next_random(state), next_random(state)}) {
      for (int shift = 0; shift < 64; shift += 16) sum += static_cast<uint16_t>(bits >> shift);
    }
    value = static_cast<float>(sum) * scale;
  }
}

}  // namespace

RandomModel::RandomModel(std::string_view name) {
  RandomOptions options(name);
  const uint64_t depth = options.take("layers", 1, kMaxLayers).value_or(2);
  const uint64_t width = options.take("width", 1, kMaxWidth).value_or(64);
  const uint64_t heads = options.take("heads", 1, kMaxHeads).value_or(4);
  const uint64_t feed_forward = options.take("feed_forward", 1, kMaxFeedForward).value_or(4 * width);
  const uint64_t vocabulary = options.take("vocabulary", 1, kMaxVocabulary).value_or(8192);
  const uint64_t max_tokens = options.take("max_tokens", 1, positional::kMaxTokens).value_or(2048);
  const bool causal = options.take("causal", 0, 1) == 1U;
  const std::optional<uint64_t> window = options.take("window", 0, kMaxPositions);
  const std::string_view spec = options.take("positional").value_or("sinusoidal");
  seed_ = options.take("seed", 0, std::numeric_limits<uint64_t>::max()).value_or(0);
  options.refuse_the_rest();

  if (width % heads != 0 || width / heads > kMaxHeadWidth) {
    options.fail(fmt::format("a width of {} does not divide into {} heads of at most {}", width, heads, kMaxHeadWidth));
  }
  const uint64_t values = width * (depth * (4 * width + 2 * feed_forward) + vocabulary * (causal ? 2 : 1) + max_tokens);
  if (values > kMaxRandomValues) {
    options.fail(fmt::format("it would have {} weights, and the limit is {}", values, kMaxRandomValues));
  }
  config_ = io::Json::parse(
      fmt::format(R"({{"model_type": "sextant", "format_version": 1, "vocab_size": {}, "hidden_size": {},
                      "num_hidden_layers": {}, "num_attention_heads": {}, "intermediate_size": {},
                      "max_position_embeddings": {}, "positional": {}, "causal": {}, "window": {}, "head": "{}",
                      "pooling": "mean"}})",
                  vocabulary, width, depth, heads, feed_forward, max_tokens, io::json_string(spec), causal,
                  window ? std::to_string(*window) : "null", causal ? "language_model" : "none"),
      std::string(name));
}

io::Tensor RandomModel::tensor(const std::string& name, const std::vector<size_t>& shape) const {
  if (shape.size() == 1) return {name, shape, std::vector<float>(shape[0], name.ends_with(".bias") ? 0 : 1)};
  uint64_t state = seed_;
  for (const unsigned char letter : name) state = next_random(state) ^ letter;
  // Tables are N(0, 1) and layers N(0, 1 / inputs). With BERT's deviation of 0.02, order would barely show.
  const bool table = name.starts_with("embedding.") || name.starts_with("positional.");
  std::vector<float> values(std::ranges::fold_left(shape, 1UZ, std::multiplies()));
  fill_normal(values, next_random(state), table ? 1 : 1 / static_cast<double>(shape[1]));
  return {name, shape, std::move(values)};
}

}  // namespace sextant::models
