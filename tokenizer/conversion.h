// The older files of a tokenizer, as the tokenizer.json that its class in transformers makes of them. The class's
// settings supply the rest, as for any tokenizer.json.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenizer/model.h"
#include "tokenizer/sentencepiece.h"
#include "tokenizer/settings.h"

namespace sextant::tokenizer {

/// GPT-2's files. `merges` has a token for each line of merges.txt.
io::Json convert_merges(Settings& settings, const io::Json& vocabulary, const Vocabulary& merges, std::string source);

io::Json convert_pieces(Settings& settings, SentencePiece model, std::string source);

/// A Metaspace step.
std::string metaspace(std::string_view scheme, bool split);
/// The normalizer and the pre-tokenizer that the class puts before a SentencePiece model, as members of an object.
std::string piece_steps(Settings& settings, std::string_view charsmap);

/// For Marian and M2M100: `pieces` cuts a word, and the ids are those of vocab.json.
std::unique_ptr<WordModel> renumbered_model(Settings& settings, std::unique_ptr<WordModel> pieces, int unknown_piece,
                                            const io::Json& vocabulary);

}  // namespace sextant::tokenizer
