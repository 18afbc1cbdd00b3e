// Lets a job save its progress on Ctrl-C or SIGTERM. A second signal ends the process at once.
#pragma once

#include <atomic>
#include <csignal>
#include <exception>

namespace sextant::cli {

struct Interruption : std::exception {
  explicit Interruption(int number) : signal(number) {}
  int signal;

  /// The signal that has come, or 0.
  static inline std::atomic<int> pending = 0;

  /// From now on the signals set `pending`, and make a wait for input fail.
  static void watch() {
    for (const int number : {SIGINT, SIGTERM}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler == SIG_IGN) continue;
      action.sa_handler = [](int received) { pending = received; };
      action.sa_flags = SA_RESETHAND;
      sigaction(number, &action, nullptr);
    }
  }
};

}  // namespace sextant::cli
