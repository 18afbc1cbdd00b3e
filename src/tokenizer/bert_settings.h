// BERT's tokenizer classes in transformers take their casing from tokenizer_config.json, which is `settings` here.
#pragma once

#include "io/repository.h"

namespace sextant::tokenizer {

/// Whether "tokenizer_class" is BERT's, DistilBERT's, ELECTRA's or MPNet's. With none, BERT's is assumed.
bool is_bert_class(const io::Json& stated);
/// The "tokenizer_class" in the settings, or else in config.json.
io::Json stated_class(const io::Repository& repository, const io::Json& settings);

/// A BertNormalizer with the flags that the settings state, and otherwise those of `step`, which may be absent.
io::Json bert_normalizer(const io::Json& settings, const io::Json& step);

}  // namespace sextant::tokenizer
