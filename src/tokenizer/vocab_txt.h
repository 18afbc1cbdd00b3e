#pragma once

#include <filesystem>

#include "io/repository.h"
#include "tokenizer/vocabulary.h"

namespace sextant::tokenizer {

/// One token a line.
Vocabulary read_vocab_txt(const std::filesystem::path& file);

/// The tokenizer.json, less its vocabulary, that transformers makes of a model that has only vocab.txt.
io::Json vocab_txt_settings(const io::Repository& repository, const Vocabulary& vocabulary);

}  // namespace sextant::tokenizer
