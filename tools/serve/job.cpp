#include "job.h"

#include <chrono>

namespace sextant::serve {

void Job::post(Output output) {
  std::unique_lock lock(mutex_);
  if (output.is_last) --unfinished_;
  outputs_.push_back(std::move(output));
  if (!has_news()) return;
  lock.unlock();
  changed_.notify_one();
}

void Job::fail(const std::exception_ptr& error) {
  const std::scoped_lock lock(mutex_);
  error_ = error;
  is_dropped = true;
  changed_.notify_one();
}

std::vector<Output> Job::take(const ClientLeft& client_left) {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return has_news(); })) {
    if (client_left()) throw Refusal(499, "the client closed the connection");
  }
  if (!error_) return std::exchange(outputs_, {});
  try {
    std::rethrow_exception(error_);
  } catch (const InputError& error) {
    const bool is_long = error.reason.contains("tokens, and the limit is");
    throw Refusal(400, error.what(), is_long ? "context_length_exceeded" : "");
  } catch (const std::invalid_argument& error) {
    throw Refusal(400, error.what());
  } catch (const std::exception& error) {
    throw Refusal(500, error.what());
  }
}

}  // namespace sextant::serve
