#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "engine/threads/crowding.h"

namespace sextant::engine {

/// A model's threads, as permits. A call works in turns, and holds a lease during each. Callbacks run between turns.
class ThreadBudget {
 public:
  class Lease {
   public:
    /// Waits for one thread, and takes up to `wanted` for a turn of `rows` unless other callers are waiting. A call's
    /// first turn may overtake them.
    Lease(ThreadBudget& budget, int wanted, size_t rows, bool may_overtake = true);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    int threads() const { return threads_; }
    /// The most that any turn of this size could have now.
    int limit() const { return limit_; }
    /// Each thread calls this when its work is done.
    void watch() const {
      if (budget_.gives_way_) budget_.crowding_.watch();
    }
    /// Whether others are waiting, or more threads have come free. A long turn asks now and then, and ends.
    bool outdated() const { return budget_.any_waiting_ || (threads_ < wanted_ && budget_.free_ > 0); }

   private:
    ThreadBudget& budget_;
    int limit_, wanted_, threads_ = 0;
  };

  /// If it `gives_way`, short turns leave out as many threads as other work has taken CPUs.
  explicit ThreadBudget(int threads, bool gives_way = false) : threads_(threads), gives_way_(gives_way) {}
  int threads() const { return threads_; }

 private:
  int limit_for(size_t rows) const;
  void announce();

  const int threads_;
  const bool gives_way_;
  Crowding crowding_;
  std::mutex mutex_;
  std::deque<std::condition_variable*> waiting_;  // one for each caller, so that only the first is woken
  std::atomic<int> free_ = 0;
  std::atomic<bool> any_waiting_ = false;
  int overtakes_ = 0;
  pid_t process_ = 0;  // that `free_` is counted for
};

}  // namespace sextant::engine
