// tokenizer_config.json and the older files beside it, as the major version of transformers that saved them reads them.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "io/json.h"
#include "io/repository.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/tokenizer.h"

namespace sextant::tokenizer {

inline constexpr const char* kSettingsFile = "tokenizer_config.json";
inline constexpr auto kRoles = std::to_array<std::string_view>(
    {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});

/// A tokenizer class of transformers. Classes of one kind rebuild the same steps.
struct TokenizerClass {
  enum class Kind {
    generic,
    bert,
    mpnet,
    roberta,
    xlm_roberta,
    gpt2,
    gpt_neox,
    qwen2,
    bloom,
    llama,
    gemma,
    deberta,
    t5,
    mbart,
    mbart50,
    nllb,
    m2m100,
    marian
  };

  std::string_view name;  // less "Tokenizer" or "TokenizerFast"
  Kind kind;
  std::array<std::string_view, kRoles.size()> tokens;  // its default for each role
  std::string_view file;                               // what it reads where there is no tokenizer.json
  std::array<std::string_view, 2> families;            // each "model_type" that has it by default

  bool is_wordpiece() const { return kind == Kind::bert || kind == Kind::mpnet; }
  /// These run the SentencePiece library itself. The others convert its model for the tokenizers library.
  bool runs_sentencepiece() const { return kind == Kind::m2m100 || kind == Kind::marian; }
};

class Settings {
 public:
  /// `file` is tokenizer.json, or absent if there is none. What is read is noted in `report`.
  Settings(const io::Repository& repository, const io::Json& file, Report& report);

  /// 4, which stands for the earlier versions too, or 5.
  int version() const { return version_; }
  const TokenizerClass& tokenizer_class() const { return *class_; }
  /// The file that the tokenizer is read from. If it is empty, the model has no tokenizer, and nothing else here
  /// counts.
  const std::string& file() const { return file_; }
  bool has_tokenizer_json() const { return file_ == "tokenizer.json"; }
  /// Whether the class's defaults count. They do not for a tokenizer.json that transformers had no part in.
  bool has_defaults() const { return has_defaults_; }

  /// Whether a key is stated, even as null.
  bool has(std::string_view key) const { return stated_.contains(key); }
  /// The value of a key, which `inspect` then shows as applied.
  io::Json use(std::string_view key);
  const io::Json& config() const { return config_; }
  /// special_tokens_map.json, whose keys win, and added_tokens.json. "added_tokens_decoder" replaces both.
  const io::Json& token_map() const { return token_map_; }
  const io::Json& token_ids() const { return token_ids_; }
  /// The token that has one of kRoles; empty if none has.
  std::string_view token(std::string_view role);

  /// Notes a change to the ids that the tokenizer's own file would give.
  void overrule(std::string name, std::string value);
  /// Notes that tokenizer.json is followed where a class would put something else in its place.
  void keep(std::string what);
  /// Notes the keys that nothing has used.
  void finish();

 private:
  void choose_class(const io::Repository& repository, const io::Json& model);
  void choose_older_file(const io::Repository& repository, const io::Json& stated);

  Report& report_;
  io::Json config_, token_map_, token_ids_;
  std::map<std::string_view, std::pair<io::Json, const char*>> stated_;  // each key's value, and its file
  const TokenizerClass* class_ = nullptr;
  int version_ = 4;
  std::string file_;
  bool has_defaults_ = false;
  std::set<std::string, std::less<>> used_;
};

/// A token is written as a string, or as an object with the string and its flags.
inline std::string_view content_of(const io::Json& token) {
  return token.is_object() ? token["content"].string() : token.string("");
}

/// The stages around the word model, as tokenizer.json writes them. The functions below amend them by the settings.
struct Recipe {
  Recipe(const io::Json& file, const Vocabulary& vocabulary)
      : added(read_added_tokens(file["added_tokens"], vocabulary)),
        normalizer(file["normalizer"]),
        pre_tokenizer(file["pre_tokenizer"]),
        post_processor(file["post_processor"]),
        decoder(file["decoder"]) {}

  std::map<int, AddedToken> added;
  io::Json normalizer, pre_tokenizer, post_processor, decoder;
  Trimming trimming{post_processor};
  bool types = true;      // whether the model is given the post-processor's token types
  bool clean_up = false;  // decoding takes out the spaces before punctuation and contractions
  bool strips = false;    // and those at both ends
  Languages languages;
};

/// Adds the tokens that the settings list, or give a role.
void add_listed_tokens(Settings& settings, const io::Json& file, const Vocabulary& vocabulary, Recipe& recipe);

/// Changes the steps that the tokenizer's class builds from its settings.
void apply_class(Settings& settings, const io::Json& file, const Vocabulary& vocabulary, Recipe& recipe);

}  // namespace sextant::tokenizer
