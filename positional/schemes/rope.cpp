// Su et al. 2021: pair k of Q and K is rotated by p * scale * base^(-k / pairs). A scaling slows some or all of the
// pairs, so that an input `factor` times the `original` length meets no angles that are new to the model.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>

#include "sextant/scheme.h"

namespace sextant::positional {
namespace {

class Rope : public Scheme {
 public:
  explicit Rope(const SchemeOptions& options)
      : base_(options.positive("base", 10000)),
        scale_(options.positive("scale", 1)),
        pairs_(turned_dimensions(options) / 2),
        original_(options.count("original", options.geometry().trained_length)),
        scaling_(options.choice("scaling", {"none", "linear", "dynamic", "yarn", "llama3", "longrope"})) {
    const bool halves = options.choice("pairing", {"halves", "interleaved"}) == "halves";
    rotation_ = {.frequencies = ladder(base_), .pairing = halves ? Pairing::halves : Pairing::interleaved};
    divide_among_axes(options);
    if (scaling_ == "none") return;
    if (!options.has("factor")) throw std::invalid_argument("scaling=" + scaling_ + " needs a factor");
    factor_ = options.positive("factor", 1);
    if (scaling_ == "linear") {
      for (int k = 0; k < pairs_; ++k) slow(k, 1);
    }
    if (scaling_ == "yarn") scale_as_yarn(options);
    if (scaling_ == "llama3") scale_as_llama3(options);
    if (scaling_ == "longrope") scale_as_longrope(options);
  }

  Rotation rotate(const Context& context) const override {
    Rotation rotation = rotation_;
    if (scaling_ == "dynamic" && pairs_ > 1 && context.length() > original_) {
      const double growth = factor_ * context.length() / original_ - (factor_ - 1);
      rotation.frequencies = ladder(base_ * std::pow(growth, pairs_ / (pairs_ - 1.0)));
    }
    if (scaling_ == "longrope" && context.length() > original_) rotation.frequencies = long_frequencies_;
    return rotation;
  }
  double stretch(double positions) const override { return positions * factor_; }

 private:
  static int turned_dimensions(const SchemeOptions& options) {
    const int head_width = options.geometry().head_width;
    const double turned = std::floor(head_width * options.positive("fraction", 1));
    if (turned < 2 || turned > head_width || std::fmod(turned, 2) != 0) {
      throw std::invalid_argument("fraction must turn an even number of a head's " + std::to_string(head_width) +
                                  " dimensions, from 2 up to all of them");
    }
    return static_cast<int>(turned);
  }

  std::vector<double> ladder(double base) const {
    std::vector<double> frequencies(pairs_);
    for (int k = 0; k < pairs_; ++k) frequencies[k] = scale_ * std::pow(base, -1.0 * k / pairs_);
    return frequencies;
  }

  /// With `axes`, each axis turns an equal run of pairs, by a whole ladder of its own (axial RoPE; Heo et al. 2024).
  /// With `sections`, the axes divide the one ladder (M-RoPE; Wang et al. 2024).
  void divide_among_axes(const SchemeOptions& options) {
    const int axes = options.count("axes", 1), run = pairs_ / axes;
    if (axes > 1 && (run * axes != pairs_ || scaling_ != "none" || options.has("sections"))) {
      throw std::invalid_argument("axes must divide the " + std::to_string(pairs_) +
                                  " pairs, and goes with no scaling or sections");
    }
    for (int k = 0; axes > 1 && k < pairs_; ++k) {
      rotation_.frequencies[k] = scale_ * std::pow(base_, -1.0 * (k % run) / run);
      rotation_.axes.push_back(k / run);
    }
    const std::vector<double> sections = options.numbers("sections");
    const auto is_count = [](double size) { return size >= 1 && size == std::floor(size); };
    if (!sections.empty() &&
        (std::reduce(sections.begin(), sections.end()) != pairs_ || !std::ranges::all_of(sections, is_count))) {
      throw std::invalid_argument("sections must be whole numbers from 1 up that add up to the " +
                                  std::to_string(pairs_) + " pairs");
    }
    for (int axis = 0; const double size : sections) rotation_.axes.insert(rotation_.axes.end(), size_t(size), axis++);
  }

  /// Moves pair k's frequency f the given share of the way, clamped to [0, 1], to f / factor.
  void slow(int k, double share) {
    double& frequency = rotation_.frequencies[k];
    frequency = std::lerp(frequency, frequency / factor_, std::clamp(share, 0.0, 1.0));
  }

  /// Peng et al. 2023. Pairs that make over beta_fast turns in the original length stay; those under beta_slow slow.
  void scale_as_yarn(const SchemeOptions& options) {
    const auto pair_making = [&](double turns) {
      return pairs_ * std::log(scale_ * original_ / (2 * std::numbers::pi * turns)) / std::log(base_);
    };
    double first = pair_making(options.positive("beta_fast", 32)), last = pair_making(options.positive("beta_slow", 1));
    if (options.choice("truncate", {"1", "0"}) == "1") {
      first = std::floor(first);
      last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    last = std::min(last, 2.0 * pairs_ - 1);  // counted in dimensions, not pairs, as checkpoints were trained
    if (first == last) last += 0.001;
    for (int k = 0; k < pairs_; ++k) slow(k, (k - first) / (last - first));
    rotation_.gain = options.positive("gain", 1 + 0.1 * std::log(std::max(factor_, 1.0)));
  }

  /// Pairs that make over `high` turns in the original length stay; those under `low` slow.
  void scale_as_llama3(const SchemeOptions& options) {
    const double low = options.positive("low", 1), high = options.positive("high", 4);
    if (high <= low) throw std::invalid_argument("high must be above low");
    for (int k = 0; k < pairs_; ++k) {
      const double turns = original_ * rotation_.frequencies[k] / (2 * std::numbers::pi);
      slow(k, (high - turns) / (high - low));
    }
  }

  /// Ding et al. 2024. Each pair has one divisor for inputs within the original length, and one for longer inputs.
  void scale_as_longrope(const SchemeOptions& options) {
    const auto divided_by = [&](const std::string& key) {
      const std::vector<double> divisors = options.numbers(key);
      if (std::ssize(divisors) != pairs_ || std::ranges::min(divisors) <= 0) {
        throw std::invalid_argument(key + " must list " + std::to_string(pairs_) +
                                    " numbers above 0, one for each pair");
      }
      std::vector<double> frequencies = ladder(base_);
      for (int k = 0; k < pairs_; ++k) frequencies[k] /= divisors[k];
      return frequencies;
    };
    rotation_.frequencies = divided_by("short");
    long_frequencies_ = divided_by("long");
    rotation_.gain = options.positive("gain", std::sqrt(1 + std::log(std::max(factor_, 1.0)) / std::log(original_)));
  }

  double base_;
  double scale_;  // not left to the general scale=, since YaRN and Llama 3 choose pairs by their scaled frequencies
  int pairs_, original_;
  std::string scaling_;
  double factor_ = 1;
  Rotation rotation_;  // for inputs within the original length
  std::vector<double> long_frequencies_;
};

}  // namespace

SchemeInfo rope_scheme() {
  return {"rope", "turns Q and K by angles that grow with the position",
          "base=10000, pairing=halves|interleaved, fraction=1, scaling=none|linear|dynamic|yarn|llama3|longrope, "
          "factor=F, original=TRAINED_LENGTH, beta_fast=32, beta_slow=1, truncate=1|0, low=1, high=4, short=A/B/..., "
          "long=A/B/..., gain=G, axes=1, sections=A/B/..., scale=1",
          make_scheme<Rope>};
}

}  // namespace sextant::positional
