// From the caller's inputs to the token sequences that the model reads.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/state.h"

namespace sextant::engine {

struct Sequence : tokenizer::Encoding {
  size_t input = 0;
  bool ends_input = true;  // false for all but the last part of a chunked text
  int unpooled = 0;        // leading tokens that pooling leaves out

  int size() const { return static_cast<int>(ids.size()); }
};

struct Sequences {
  std::vector<Sequence> all;    // in the order of the inputs, at least one for each
  std::vector<Length> lengths;  // one per input
};

/// How texts become sequences.
struct Reading {
  std::string prefix;
  Long long_inputs = Long::error;
  int limit = 0;
  bool pool_prefix = true;
  const std::string* query = nullptr;  // if not null, each text is the second of a pair with it
};

/// The reading that a call's options ask for. Only a caller that can join the parts again may allow chunks.
Reading reading_for(const Loaded& model, const CallOptions& options, bool may_chunk = false,
                    const std::string& default_prefix = "");

/// Throws InputError for the first input that is at fault.
Sequences read_inputs(const Loaded& model, const Inputs& inputs, const Reading& reading);

/// Calls `work` on the inputs in parallel, and turns its std::invalid_argument into an InputError.
void for_each_input(const Inputs& inputs, ThreadBudget& budget, const std::function<void(const Input&, size_t)>& work);

/// Throws std::invalid_argument for an id outside [0, vocabulary).
void check_ids(std::span<const int> ids, int vocabulary);

}  // namespace sextant::engine
