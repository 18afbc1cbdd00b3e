#include "generator.h"

namespace sextant::serve {

// Of one request at a time, which leaves half of the decoder's places to the others.
constexpr size_t kMaxRunningPrompts = 16;

Decoder::Id Generator::start(const std::shared_ptr<Job>& job, size_t input) {
  const Decoder::Id id = decoder_->add(job->inputs[input], std::get<Generate>(job->task).options);
  streams_[id] = {job, input};
  return id;
}

void Generator::add(const std::shared_ptr<Job>& job) {
  size_t input = 0;
  try {
    if (!decoder_) decoder_.emplace(model_);
    for (; input < job->inputs.size(); ++input) {
      const Decoder::Id id = start(job, input);
      if (input < kMaxRunningPrompts) continue;
      decoder_->cancel(id);  // adding it has checked it, and step() starts it when its turn comes
      streams_.erase(id);
    }
    for (input = 0; job->streams() && input < job->inputs.size(); ++input) job->post({input, /*is_last=*/false});
  } catch (const InputError& error) {
    job->fail(std::make_exception_ptr(InputError(input, error.reason)));
  } catch (...) {
    job->fail(std::current_exception());
  }
}

void Generator::step() {
  counters_.cancelled += std::erase_if(streams_, [&](const auto& entry) {
    const bool is_dropped = entry.second.job->is_dropped;
    if (is_dropped) decoder_->cancel(entry.first);
    return is_dropped;
  });
  if (streams_.empty()) return;
  ++counters_.passes;
  for (const auto& [id, text, result, error] : decoder_->step()) {
    const auto [job, input] = streams_.at(id);
    if (job->streams() && !text.empty()) job->post({.input = input, .is_last = false, .text = text});
    if (error) job->fail(error);
    if (result) {
      ++counters_.inputs;
      counters_.input_tokens += result->prompt_tokens;
      counters_.cached_tokens += result->cached_tokens;
      counters_.generated_tokens += result->tokens.size();
      job->post({.input = input, .generation = result});
      if (input + kMaxRunningPrompts < job->inputs.size()) start(job, input + kMaxRunningPrompts);
    }
    if (result || error) streams_.erase(id);
  }
}

}  // namespace sextant::serve
