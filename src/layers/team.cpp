#include "layers/team.h"

#include <thread>

namespace sextant::layers {

void Barrier::arrive_and_wait(int threads) {
  constexpr int kSpins = 4000, kYields = 5000;  // about a microsecond, then about a millisecond
  const uint32_t round = round_.load(std::memory_order_relaxed);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) == threads - 1) {
    arrived_.store(0, std::memory_order_relaxed);
    round_.store(round + 1);
    round_.notify_all();
    return;
  }
  for (int tries = 0; tries < kSpins + kYields; ++tries) {
    if (round_.load(std::memory_order_acquire) != round) return;
    if (tries >= kSpins) std::this_thread::yield();
  }
  round_.wait(round);
}

}  // namespace sextant::layers
