#pragma once

#include <filesystem>
#include <functional>

#include "engine/threads/budget.h"
#include "layers/team.h"

namespace sextant::engine {

/// The CPUs that this process may run on, or fewer if a control group's quota or OMP_NUM_THREADS says so.
int default_threads(const std::filesystem::path& cgroup_root = "/sys/fs/cgroup",
                    const std::filesystem::path& own_cgroups = "/proc/self/cgroup");

/// How many threads work. OpenMP ends the threads that a smaller team leaves out, and must later start them again. So
/// a lease's team is as large as its limit, and the spare threads have nothing to do.
struct Threads {
  Threads(int count) : working(count), started(count) {}
  Threads(const ThreadBudget::Lease& held) : working(held.threads()), started(held.limit()), lease(&held) {}
  int working, started;
  const ThreadBudget::Lease* lease = nullptr;
};

/// Runs `work` on up to `threads` threads, the caller's among them as rank 0, and rethrows the first exception.
/// After an exception, the other threads unwind from their next sync.
void parallel(Threads threads, const std::function<void(const layers::Team&)>& work);
/// The same, as one short turn of all the threads that `budget` can give.
inline void parallel(ThreadBudget& budget, const std::function<void(const layers::Team&)>& work) {
  parallel(ThreadBudget::Lease(budget, budget.threads(), 0), work);
}

/// Calls work(i) for i in [0, count), handing out runs of `grain`. It rethrows the exception of the lowest i.
void parallel_for(Threads threads, size_t count, size_t grain, const std::function<void(size_t)>& work);

}  // namespace sextant::engine
