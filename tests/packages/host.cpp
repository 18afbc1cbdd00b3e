// A program with its own OpenMP, streams and scheme, built with another compiler than the library was.
#include <omp.h>
#include <sextant/sextant.h>

#include <iostream>

namespace {

struct Doubled : sextant::Scheme {
  double place(double position, const sextant::Context& /*context*/) const override { return 2 * position; }
};

}  // namespace

int main() try {
  omp_set_num_threads(3);
  sextant::register_scheme({"doubled", "", "", [](const auto& /*options*/) { return std::make_unique<Doubled>(); }});
  const sextant::Model model("random:layers=2,width=64,heads=4", {.positional = "rope+doubled", .threads = 2});
  std::cout << model.embed(sextant::Inputs(500, "a b c d")).values.rows() << ' ' << model.tables(4).positions[3] << ' ';

  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  ++threads;
  std::cout << threads << ' ';
  model.embed({"fine", std::vector{-1}});
  return 1;
} catch (const sextant::InputError& error) {
  std::cout << error.index << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
