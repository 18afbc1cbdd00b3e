#include "tokenizer/bert_settings.h"

#include <fmt/format.h>

namespace sextant::tokenizer {

bool is_bert_class(const io::Json& stated) {
  std::string_view name = stated.string("BertTokenizer");
  if (name.ends_with("Fast")) name.remove_suffix(4);
  return name == "BertTokenizer" || name == "DistilBertTokenizer" || name == "ElectraTokenizer" ||
         name == "MPNetTokenizer";
}

io::Json stated_class(const io::Repository& repository, const io::Json& settings) {
  constexpr std::string_view kKey = "tokenizer_class";
  return settings[kKey] ? settings[kKey] : repository.json("config.json")[kKey];
}

io::Json bert_normalizer(const io::Json& settings, const io::Json& step) {
  const bool lowercase = settings["do_lower_case"].boolean(step["lowercase"].boolean(true));
  const bool strip_accents = settings["strip_accents"].boolean(step["strip_accents"].boolean(lowercase));
  const bool chinese = settings["tokenize_chinese_chars"].boolean(step["handle_chinese_chars"].boolean(true));
  return io::Json::parse(fmt::format(R"({{"type": "BertNormalizer", "clean_text": {}, "lowercase": {},
                                         "strip_accents": {}, "handle_chinese_chars": {}}})",
                                     step["clean_text"].boolean(true), lowercase, strip_accents, chinese),
                         "tokenizer_config.json");
}

}  // namespace sextant::tokenizer
