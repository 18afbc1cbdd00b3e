#pragma once

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "layers/pass.h"

namespace sextant::engine {

/// The CPUs that this process may run on, or fewer if a control group's quota says so.
int default_threads(const std::filesystem::path& cgroup_root = "/sys/fs/cgroup",
                    const std::filesystem::path& own_cgroups = "/proc/self/cgroup");

/// Runs `work` on up to `threads` threads, the caller's among them as rank 0, and rethrows the first exception.
/// Work that syncs must not throw, since the others would wait for ever.
void parallel(int threads, const std::function<void(const layers::Team&)>& work);

/// Calls work(i) for i in [0, count), handing out runs of `grain`. It rethrows the exception of the lowest i.
void parallel_for(int threads, size_t count, size_t grain, const std::function<void(size_t)>& work);

/// The memory that one thread works in. It is kept from call to call.
struct Workspace {
  kernels::Arena arena;
  layers::Pass pass;
};

/// A model's threads, as permits. A thread may work only while its caller holds a workspace for it.
class ThreadBudget {
 public:
  class Lease {
   public:
    /// Waits for one thread, and takes up to `wanted` unless other callers are waiting.
    Lease(ThreadBudget& budget, size_t wanted);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    int threads() const { return static_cast<int>(held_.size()); }
    Workspace& operator[](int rank) const { return *held_[rank]; }

   private:
    ThreadBudget& budget_;
    std::vector<Workspace*> held_;
  };

  explicit ThreadBudget(int threads);
  int threads() const { return static_cast<int>(all_.size()); }

 private:
  void wake_first() const;

  std::vector<Workspace> all_;
  std::mutex mutex_;
  std::vector<Workspace*> free_;
  std::deque<std::condition_variable*> waiting_;  // one for each caller, so that only the first is woken
  int overtakes_ = 0;
};

}  // namespace sextant::engine
