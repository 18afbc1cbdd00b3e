#pragma once

#include <chrono>
#include <mutex>

namespace sextant::engine {

/// How many CPUs other work takes from this process's threads. A whole team stops while one of its threads waits for a
/// CPU, so beside other work a smaller team is many times faster.
class Crowding {
 public:
  using Clock = std::chrono::steady_clock;

  /// Now and then asks Linux how long the calling thread has waited for a CPU, and notes that.
  void watch();
  /// A thread has lately `waited` for a CPU, out of the `total` time in which it could have run.
  void note(Clock::duration waited, Clock::duration total, Clock::time_point now);
  /// It falls back to 0 after a while, so that the whole team is tried again.
  int lost_cpus(Clock::time_point now) const;

 private:
  mutable std::mutex mutex_;
  double lost_ = 0;
  Clock::duration hold_{};
  Clock::time_point until_;
};

}  // namespace sextant::engine
