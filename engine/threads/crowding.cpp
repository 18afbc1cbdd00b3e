#include "engine/threads/crowding.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace sextant::engine {
namespace {

using namespace std::chrono_literals;

constexpr double kCrowded = 0.4;  // a thread that shares a CPU evenly waits for half of the time
constexpr std::chrono::nanoseconds kSample = 30ms, kAtOnce = 150ms, kLongestHold = 3s;
constexpr int kHoldPerWait = 8;

}  // namespace

void Crowding::watch() {
  struct Reading {
    int64_t ran = 0, waited = 0;  // nanoseconds
  };
  thread_local Reading last;
  thread_local Clock::time_point next;
  const Clock::time_point now = Clock::now();
  if (now < next) return;
  next = now + kSample;
  Reading read;
  std::ifstream("/proc/thread-self/schedstat") >> read.ran >> read.waited;
  const std::chrono::nanoseconds waited(read.waited - last.waited), ran(read.ran - last.ran);  // negative after a fork
  if (waited + ran >= kSample) note(waited, waited + ran, now);
  if (waited + ran >= kSample || ran < 0ns) last = read;
}

void Crowding::note(Clock::duration waited, Clock::duration total, Clock::time_point now) {
  const double share = 1.0 * waited / total;
  if (share < kCrowded) return;
  const std::scoped_lock lock(mutex_);
  if (now >= until_) {  // the hold grows with what the last try cost, and doubles while the crowd lasts
    const bool lasts = now - total < until_ + kAtOnce;
    hold_ = std::min(std::max(kHoldPerWait * waited, lasts ? 2 * hold_ : 0ns), kLongestHold);
    until_ = now + hold_;
    lost_ = 0;
  }
  lost_ += share;
}

int Crowding::lost_cpus(Clock::time_point now) const {
  const std::scoped_lock lock(mutex_);
  return now < until_ ? static_cast<int>(std::ceil(lost_)) : 0;
}

}  // namespace sextant::engine
