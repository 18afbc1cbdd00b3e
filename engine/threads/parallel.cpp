#include "engine/threads/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>

namespace sextant::engine {
namespace {

namespace fs = std::filesystem;

// The CPUs' worth of time that one control group allows, in version 2 or version 1 of its files.
double cpu_quota(const fs::path& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INFINITY;
}

// Under OMP_PROC_BIND, OpenMP ties a thread to one place when it first starts a team. The caller is not ours to tie.
class AffinityKeeper {
 public:
  AffinityKeeper() : saved_(omp_get_num_places() > 0 && sched_getaffinity(0, sizeof cpus_, &cpus_) == 0) {}
  ~AffinityKeeper() {
    if (saved_) sched_setaffinity(0, sizeof cpus_, &cpus_);
  }

 private:
  cpu_set_t cpus_;
  bool saved_;
};

// Keeps the exception of the lowest index, so that the error does not depend on the threads' timing.
class FirstError {
 public:
  void record(size_t index) {
    const std::scoped_lock lock(mutex_);
    if (index >= index_) return;
    index_ = index;
    error_ = std::current_exception();
  }
  bool comes_before(size_t index) const { return index_ < index; }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::atomic<size_t> index_ = SIZE_MAX;
  std::exception_ptr error_;
};

}  // namespace

int default_threads(const fs::path& cgroup_root, const fs::path& own_cgroups) {
  // Under OMP_PROC_BIND, OpenMP has tied this thread to one place, and knows best what the process may use.
  double cpus = std::min(omp_get_num_procs(), omp_get_thread_limit());
  int placed = 0;
  for (int place = 0; place < omp_get_num_places(); ++place) placed += omp_get_place_num_procs(place);
  const char* stated = std::getenv("OMP_NUM_THREADS");
  for (const long limit : {long{placed}, stated != nullptr ? std::strtol(stated, nullptr, 10) : 0}) {
    if (limit > 0) cpus = std::min<double>(cpus, limit);
  }
  std::ifstream groups(own_cgroups);
  for (std::string line; std::getline(groups, line);) {  // "0::/a/b", or "4:cpu,cpuacct:/a/b"
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    fs::path group = cgroup_root / controllers;
    // Version 1 may mount "cpuacct,cpu" as "cpu,cpuacct", and then links "cpu" to it.
    if (std::error_code unseen; ("," + controllers + ",").contains(",cpu,") && !exists(group, unseen))
      group = cgroup_root / "cpu";
    cpus = std::min(cpus, cpu_quota(group));
    for (const fs::path& name : fs::path(line.substr(second + 1)).relative_path()) {
      cpus = std::min(cpus, cpu_quota(group /= name));
    }
  }
  return std::max(1, static_cast<int>(std::lround(cpus)));
}

void parallel(Threads threads, const std::function<void(const layers::Team&)>& work) {
  // A forked child has none of OpenMP's threads, and would wait for them in its first parallel region.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  const AffinityKeeper affinity;
  layers::Barriers barriers;
  FirstError error;
#pragma omp parallel num_threads(threads.working > 1 ? threads.started : 1) proc_bind(spread)
  try {
    const layers::Team team{omp_get_thread_num(), std::min(omp_get_num_threads(), threads.working), barriers.data()};
    if (team.rank < team.size) work(team);
    if (threads.lease != nullptr) threads.lease->watch();
  } catch (...) {
    error.record(0);
    for (layers::Barrier& barrier : barriers) barrier.abandon();
  }
  error.rethrow();
}

void parallel_for(Threads threads, size_t count, size_t grain, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  FirstError error;
  parallel(count > grain ? threads : 1, [&](const layers::Team&) {
    for (size_t first = 0; (first = next.fetch_add(grain)) < count;) {
      for (size_t index = first; index < std::min(count, first + grain) && !error.comes_before(index); ++index) {
        try {
          work(index);
        } catch (...) {
          error.record(index);
        }
      }
    }
  });
  error.rethrow();
}

}  // namespace sextant::engine
