#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/repository.h"

namespace sextant::tokenizer {

/// What a model reads.
struct Encoding {
  std::vector<int> ids;
  std::vector<int> types;  // one per id; empty when all are 0
};

/// Text to token ids and back. It is immutable, and any number of threads may use it at once with no shared lock.
class Tokenizer {
 public:
  /// From tokenizer.json or else vocab.txt, with tokenizer_config.json; null if the model has neither.
  /// `lowercase` lowers the text ahead of the file's own steps.
  static std::shared_ptr<const Tokenizer> load(const io::Repository& repository, bool lowercase = false);
  /// From the contents of a tokenizer.json. A `normalizer` stage takes the place of the file's.
  static std::shared_ptr<const Tokenizer> from_json(const io::Json& file, bool lowercase = false,
                                                    const io::Json& normalizer = {});
  /// Lower-cases, splits into words and punctuation, and hashes each to an id below `vocabulary`. No special tokens.
  /// Its ids decode as <0>, <1> and so on.
  static std::shared_ptr<const Tokenizer> hashed_words(int vocabulary);

  /// The ids of a text, with no special tokens. Text that is not UTF-8 throws std::invalid_argument.
  std::vector<int> encode(std::string_view text) const;
  /// Puts the special tokens around one text's ids, or a pair's.
  Encoding wrap(std::span<const int> first) const;
  Encoding wrap(std::span<const int> first, std::span<const int> second) const;

  /// Valid UTF-8, with U+FFFD for bytes that form no character.
  std::string decode(std::span<const int> ids, bool skip_special) const;
  /// The bytes that `id` adds in the middle of a text, which may be part of a character. They are empty for a special
  /// or unassigned id. Only the first call allocates.
  std::string_view bytes(int id) const;
  /// The token as the vocabulary spells it; empty if the id is unassigned.
  std::string_view token(int id) const;
  /// One more than the highest id.
  int size() const;
  /// The steps and their file, for `inspect`: "BertNormalizer, BertPreTokenizer, WordPiece" and "tokenizer.json".
  std::string description() const;
  std::string source() const;

  struct Stages;
  explicit Tokenizer(std::unique_ptr<Stages> stages);
  ~Tokenizer();

 private:
  std::unique_ptr<Stages> stages_;
};

}  // namespace sextant::tokenizer
