// What every call into the engine needs: its options, its callbacks and its result.
#pragma once

#include <chrono>

#include "convert.h"
#include "gil.h"

namespace sextant::python {

/// One call into the engine. Ctrl-C, or an exception from a Python callback, cancels it and is raised when it returns.
class Call {
 public:
  /// Runs Python from inside the engine, and says whether the call should go on.
  template <class Callback>
  bool call_back(Callback callback) {
    if (error_) return false;
    const WithGil gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      callback();
    } catch (const std::exception&) {
      error_ = std::current_exception();
    }
    return !error_;
  }

  /// The engine asks between layers, too often to take the GIL each time.
  Progress progress(nb::handle report) {
    return [this, report](size_t done, size_t total) {
      const Clock::time_point now = Clock::now();
      const bool news = !report.is_none() && done != reported_;
      if (!news && now - checked_ < std::chrono::milliseconds(50)) return !error_;
      checked_ = now;
      reported_ = done;
      return call_back([&] {
        if (!report.is_none()) report(done, total);
      });
    };
  }

  template <class Work>
  auto run(Work work) {
    try {
      auto result = without_gil(work);
      if (!error_) return result;
    } catch (const Cancelled&) {
      if (!error_) throw;
    }
    std::rethrow_exception(error_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point checked_ = Clock::now();
  size_t reported_ = 0;
  std::exception_ptr error_;
};

/// Sets `option` from the keyword argument of that name. None leaves it at its default.
template <class T>
void take(const nb::kwargs& given, const char* name, T& option) {
  if (!given.contains(name) || given[name].is_none() || nb::try_cast(given[name], option)) return;
  throw std::invalid_argument(std::string(name) + " cannot be " + shown(given[name]));
}

/// The same for an option that is given by the name of one of its values.
template <class T, class Enum>
void take(const nb::kwargs& given, const char* name, T& option, Enum (*parse)(std::string_view)) {
  std::optional<std::string> text;
  take(given, name, text);
  if (text) option = parse(*text);
}

Options load_options(const nb::kwargs& given);
CallOptions call_options(const nb::kwargs& given, Progress progress);
/// The values, Result::first_rows, and the Lengths of sextant/_reports.py.
nb::tuple to_tuple(Result result);

}  // namespace sextant::python
