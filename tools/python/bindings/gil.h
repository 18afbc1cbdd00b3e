// The engine always runs without the GIL: it holds locks while it asks a Python scheme, so a thread that entered it
// with the GIL could deadlock.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <utility>

namespace sextant::python {

/// Before Python 3.14, a daemon thread that asks for the GIL during shutdown is unwound by force, which C++ answers by
/// aborting the process. Such a thread sleeps until the exit instead, as it does from 3.14 on.
template <class Take>
auto take_gil_or_sleep(Take take) {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

/// This thread's state, while it is in the engine without the GIL.
inline thread_local PyThreadState* released_state = nullptr;

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() {
    PyGILState_Release(state_);
    released_state = released_;
  }

 private:
  /// PyGILState_Ensure crashes once shutdown has freed the thread's state. PyEval_RestoreThread does not read that
  /// state then: it stops every thread but the one that shuts down, and so it goes first.
  PyGILState_STATE take() const {
    if (released_ != nullptr && Py_IsInitialized() == 0) {
      PyEval_RestoreThread(released_);
      PyEval_SaveThread();
    }
    return PyGILState_Ensure();
  }

  PyThreadState* released_ = std::exchange(released_state, nullptr);
  PyGILState_STATE state_ = take_gil_or_sleep([this] { return take(); });
};

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) { released_state = state_; }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    released_state = nullptr;
    take_gil_or_sleep([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

}  // namespace sextant::python
