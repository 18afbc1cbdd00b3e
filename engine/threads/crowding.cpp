#include "engine/threads/crowding.h"

#include <algorithm>
#include <cmath>
#include <fstream>

namespace sextant::engine {
namespace {

using namespace std::chrono_literals;

constexpr double kCrowded = 0.4;  // a thread that shares a CPU evenly waits for half of the time
constexpr std::chrono::nanoseconds kSample = 30ms, kAtOnce = 150ms, kShortestHold = 100ms, kLongestHold = 3s;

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
  const int64_t waited = read.waited - last.waited, total = read.ran - last.ran + waited;  // negative after a fork
  if (total >= kSample.count()) note(static_cast<double>(waited) / total, now);
  if (total >= kSample.count() || total < 0) last = read;
}

void Crowding::note(double share, Clock::time_point now) {
  if (share < kCrowded) return;
  const std::scoped_lock lock(mutex_);
  if (now >= until_) {  // a lasting crowd doubles the hold, and a passing one costs only the shortest
    hold_ = now < until_ + kAtOnce ? std::clamp(2 * hold_, kShortestHold, kLongestHold) : kShortestHold;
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
