// From the caller's inputs to the token sequences that the model reads.
#pragma once

#include <climits>
#include <span>

#include "engine/model.h"

namespace sextant::engine {

/// What the model reads at once: an input, or a part of a chunked one.
struct Sequence : tokenizer::Encoding {
  size_t input = 0;
  bool ends_input = true;  // false for all but the last part of a chunked text
  int dropped = 0;         // tokens that truncation cut off
  int unpooled = 0;        // leading tokens that pooling leaves out
  Coordinates positions;

  int size() const { return static_cast<int>(ids.size()); }
};

/// How texts become sequences. The defaults read all of a text, and add only the special tokens.
struct InputOptions {
  std::string prefix;
  Long long_inputs = Long::error;
  int limit = INT_MAX;
  bool truncate_start = false;
  bool pool_prefix = true;
  bool one_start_token = false;        // a text that begins with the start token does not get another
  const std::string* query = nullptr;  // if not null, each text is the second of a pair with it

  /// Throws std::invalid_argument, for an input of so many tokens.
  [[noreturn]] void refuse(size_t tokens) const;
};

struct Sequences {
  std::vector<Sequence> all;    // in the order of the inputs, at least one for each
  std::vector<Length> lengths;  // one per input
  std::string prefix;
};

/// What the options of the call of that name ask for. One that the call has no use for throws std::invalid_argument.
InputOptions input_options(const ModelState& model, const CallOptions& options, std::string_view call);

/// Throws InputError for the first input that is at fault.
Sequences read_inputs(const ModelState& model, const Inputs& inputs, const InputOptions& options);
/// Calls `work` on the inputs in parallel, and turns its std::invalid_argument into an InputError.
void for_each_input(const Inputs& inputs, ThreadBudget& budget, const std::function<void(const Input&, size_t)>& work);

/// The result of a call that gives one row for each input.
Result one_row_each(Array values, Sequences sequences);

/// Throws std::invalid_argument unless the input can be paired with a query.
void check_document(const Input& input);
/// Throws std::invalid_argument for an id outside [0, vocabulary).
void check_ids(std::span<const int> ids, int vocabulary);

}  // namespace sextant::engine
