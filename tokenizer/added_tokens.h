#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "tokenizer/pattern.h"
#include "tokenizer/steps.h"
#include "tokenizer/vocabulary.h"

namespace sextant::tokenizer {

struct AddedToken {
  std::string content;
  int id = kNoToken;
  bool special = false;
  bool normalized = false;              // it is looked for after normalising, in its own normalised form
  bool single_word = false;             // only where no word character touches it
  bool lstrip = false, rstrip = false;  // it swallows the spaces on that side
};

/// A token with the flags that an object states. It is special if they say so, or if `special` does.
AddedToken read_added_token(std::string_view content, int id, const io::Json& flags, bool special = false);

/// The "added_tokens" list, by id. A token has the vocabulary's id if it is there, and otherwise the next free one.
std::map<int, AddedToken> read_added_tokens(const io::Json& list, const Vocabulary& vocabulary);

/// The id of the token that is spelled so, or kNoToken.
int find_added(const std::map<int, AddedToken>& tokens, std::string_view content);

/// Finds added tokens in text, leftmost first and then longest.
class TokenFinder {
 public:
  /// Finds those that are `normalized`, or with a null `normalizer` the others.
  TokenFinder(const std::map<int, AddedToken>& tokens, const Normalizer* normalizer);

  /// Calls found(id, begin, end) for each token, with the spaces that it swallows, and with kNoToken for the text
  /// between them. `marks` is empty, or has one for each byte.
  void split(std::string_view text, std::string_view marks, const Barred& barred,
             const std::function<void(int, size_t, size_t)>& found) const;
  bool finds_any_of(const Barred& barred) const;

 private:
  bool touches_word(std::string_view text, size_t begin, size_t end) const;

  std::vector<AddedToken> tokens_;
  Vocabulary spellings_;  // its ids index tokens_
  std::array<bool, 256> first_bytes_{};
  std::optional<Pattern> word_character_;
};

}  // namespace sextant::tokenizer
