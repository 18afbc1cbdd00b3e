// The engine always runs without the GIL: it holds locks while it asks a Python scheme, so a thread that entered it
// with the GIL could deadlock.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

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

class WithGil {
 public:
  WithGil() : state_(take_gil_or_sleep(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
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
