// Li et al. 2024: the bias is a small ReLU network of x = log(1 + c |d|) / log(1 + c max(query, threshold)). Towards
// earlier keys x stays within [0, 1] at any length. Each row of the array "fire" is a hidden unit: its weight, its
// bias, and then its weight in each head. A head's own bias would cancel in the softmax.
#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "sextant/scheme.h"

namespace sextant::positional {
namespace {

class Fire : public Scheme {
 public:
  explicit Fire(const SchemeOptions& options)
      : c_(options.positive("c", 0.1)), threshold_(options.positive("threshold", 512)) {
    const Array units = options.weights("fire");
    const size_t heads = options.geometry().heads;
    if (units.shape.size() != 2 || units.empty() || units.columns() != 2 + heads ||
        !std::ranges::all_of(units.values, [](float value) { return std::isfinite(value); })) {
      throw std::invalid_argument("the array must be [hidden units, " + std::to_string(2 + heads) + "], and finite");
    }
    // The network is a line for each head between its kinks, the values of x at which a unit turns on or off.
    std::vector<Line> lines(heads);
    const auto add = [&](std::span<const float> unit, double sign) {
      for (size_t head = 0; head < heads; ++head) {
        lines[head].slope += sign * unit[0] * unit[2 + head];
        lines[head].start += sign * unit[1] * unit[2 + head];
      }
    };
    std::multimap<double, std::span<const float>> by_kink;
    for (size_t row = 0; row < units.rows(); ++row) {
      const std::span<const float> unit = units.row(row);
      if (unit[0] != 0) by_kink.emplace(-double{unit[1]} / unit[0], unit);
      if (unit[0] < 0 || (unit[0] == 0 && unit[1] > 0)) add(unit, 1);  // it is on before every kink
    }
    lines_.push_back(lines);
    for (const auto& [kink, unit] : by_kink) {
      add(unit, unit[0] > 0 ? 1 : -1);
      kinks_.push_back(kink);
      lines_.push_back(lines);
    }
  }

  void pair_bias(const Token& query, const Token& key, std::span<double> heads,
                 const Context& /*context*/) const override {
    const double x = std::log1p(c_ * std::abs(key.position - query.position)) /
                     std::log1p(c_ * std::max(query.position, threshold_));
    const std::vector<Line>& lines = lines_[std::ranges::upper_bound(kinks_, x) - kinks_.begin()];
    std::ranges::transform(lines, heads.begin(), [&](Line line) { return line.slope * x + line.start; });
  }

 private:
  struct Line {
    double slope = 0, start = 0;
  };
  double c_, threshold_;
  std::vector<double> kinks_;
  std::vector<std::vector<Line>> lines_;  // [kinks + 1, heads]
};

}  // namespace

SchemeInfo fire_scheme() {
  return {"fire", "adds a trained function of the distance as a share of the query's position",
          "c=0.1, threshold=512, file=X.npy, scale=1", make_scheme<Fire>};
}

}  // namespace sextant::positional
