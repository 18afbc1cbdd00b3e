#pragma once

#include "engine/inputs.h"

namespace sextant::engine {

/// A prompt that has been checked, and waits to run.
struct Request {
  Decoder::Id id = 0;
  GenerateOptions options;
  models::GenerationRules rules;  // the checkpoint's, with the options applied
  Sequence source;                // what an encoder-decoder's encoder reads
  Sequence prompt;                // what is continued: for an encoder-decoder, its start token
  int max_size = 0;               // with the prompt, within the budget and the length limit

  /// How many tokens it has keys for, when its text has so many.
  size_t tokens_held(size_t size) const { return source.size() + size * rules.beams; }
  bool is_end_token(int token) const {
    return !options.ignore_end_tokens && std::ranges::contains(rules.end_tokens, token);
  }
};

/// A request with no prompt yet. It checks the options, and draws the seed if there is none.
Request settle_options(const ModelState& model, GenerateOptions options);
/// Throws std::invalid_argument for a bad option, and InputError for a bad prompt.
Request make_request(const ModelState& model, const Input& prompt, GenerateOptions options);

}  // namespace sextant::engine
