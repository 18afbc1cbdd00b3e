#include "engine/threads/budget.h"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace sextant::engine {

// A caller that is already running may overtake a few times, which saves putting it to sleep and waking another.
constexpr int kMaxOvertakes = 32;
// A longer turn meets at barriers so seldom that it gains from every thread, even from one that shares a CPU.
constexpr size_t kShortRowsPerThread = 128;

int ThreadBudget::limit_for(size_t rows) const {
  if (omp_get_active_level() >= omp_get_max_active_levels()) return 1;  // OpenMP gives no more in a host's region
  if (rows > kShortRowsPerThread * threads_) return threads_;
  return std::max(1, threads_ - crowding_.lost_cpus(Crowding::Clock::now()));
}

void ThreadBudget::announce() {
  any_waiting_ = !waiting_.empty();
  if (free_ > 0 && any_waiting_) waiting_.front()->notify_one();
}

ThreadBudget::Lease::Lease(ThreadBudget& budget, int wanted, size_t rows, bool may_overtake)
    : budget_(budget), limit_(budget.limit_for(rows)), wanted_(std::min(wanted, limit_)) {
  const pid_t process = getpid();
  std::unique_lock lock(budget.mutex_);
  if (std::exchange(budget.process_, process) != process) {  // after a fork, the threads that held permits are gone
    budget.waiting_.clear();
    budget.free_ = budget.threads_;
  }
  if (budget.free_ == 0 || (!budget.waiting_.empty() && (!may_overtake || ++budget.overtakes_ > kMaxOvertakes))) {
    std::condition_variable woken;
    budget.waiting_.push_back(&woken);
    budget.announce();
    woken.wait(lock, [&] { return budget.waiting_.front() == &woken && budget.free_ > 0; });
    budget.waiting_.pop_front();
    budget.overtakes_ = 0;
  }
  threads_ = budget.waiting_.empty() ? std::min<int>(wanted_, budget.free_) : 1;
  budget.free_ -= threads_;
  budget.announce();
}

ThreadBudget::Lease::~Lease() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.free_ += threads_;
  budget_.announce();
}

}  // namespace sextant::engine
