// ALiBi with a sense of direction: even heads would rather look back, and odd heads ahead.
#include <cmath>

#include "sextant/scheme.h"

class Lopsided : public sextant::Scheme {
 public:
  explicit Lopsided(const sextant::SchemeOptions& options) : ratio_(options.positive("ratio", 8)) {}

  double bias(int head, double distance, const sextant::Context& context) const override {
    const double slope = std::exp2(-1 - 8.0 * (head - head % 2) / context.heads);
    const bool against = (distance > 0) == (head % 2 == 0);
    return -slope * std::abs(distance) * (against ? ratio_ : 1);
  }

 private:
  double ratio_;
};

extern "C" SEXTANT_API void sextant_plugin() {
  sextant::register_scheme({"lopsided", "ALiBi, steeper on one side", "ratio=8", sextant::make_scheme<Lopsided>});
}
