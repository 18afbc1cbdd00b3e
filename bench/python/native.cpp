// The C++ side of overhead.py, which loads it, so that both sides are timed in turns in one process.
#include <sextant/sextant.h>

#include <chrono>

extern "C" double seconds_per_call(const char* name, const char* const* texts, int count, int calls) {
  static const sextant::Model model(name);
  const sextant::Inputs inputs(texts, texts + count);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) model.embed(inputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}
