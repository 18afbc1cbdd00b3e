#include "tokenizer/vocab_txt.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>

#include "tokenizer/added_tokens.h"
#include "tokenizer/bert_settings.h"
#include "tokenizer/steps.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

struct SpecialRole {
  std::string_view key, bert, mpnet;
};
constexpr auto kSpecialRoles = std::to_array<SpecialRole>({{"bos_token", "", "<s>"},
                                                           {"eos_token", "", "</s>"},
                                                           {"unk_token", "[UNK]", "[UNK]"},
                                                           {"sep_token", "[SEP]", "</s>"},
                                                           {"pad_token", "[PAD]", "<pad>"},
                                                           {"cls_token", "[CLS]", "<s>"},
                                                           {"mask_token", "[MASK]", "<mask>"}});

/// A token is written as a string, or as an object with the string and its flags.
std::string_view content_of(const io::Json& token) {
  return token.is_object() ? token["content"].string() : token.string();
}

/// Collects the entries of "added_tokens". The first mention of a token sets its flags.
class AddedList {
 public:
  void add(std::string_view content, const io::Json& flags, bool special, bool lstrip = false) {
    if (content.empty() || !seen_.insert(content).second) return;
    const io::Json stated = flags.is_object() ? flags : io::Json();
    special = special || stated["special"].boolean(false);
    entries_.push_back(fmt::format(
        R"({{"content": {}, "special": {}, "normalized": {}, "single_word": {}, "lstrip": {}, "rstrip": {}}})",
        io::json_string(content), special, stated["normalized"].boolean(!special), stated["single_word"].boolean(false),
        stated["lstrip"].boolean(lstrip), stated["rstrip"].boolean(false)));
  }

  std::string json() const { return fmt::format("[{}]", fmt::join(entries_, ",")); }

 private:
  std::set<std::string_view> seen_;
  std::vector<std::string> entries_;
};

}  // namespace

Vocabulary read_vocab_txt(const std::filesystem::path& file) {
  std::ostringstream contents;
  if (!(contents << std::ifstream(file, std::ios::binary).rdbuf())) {
    throw std::runtime_error(fmt::format("{} is empty or cannot be read", file.string()));
  }
  std::string_view rest = contents.view();
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::vector<std::string_view> tokens;
  while (!rest.empty()) {
    const std::string_view line(rest.begin(),
                                std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }));
    tokens.push_back(line);
    if (valid_length(line) != line.size()) {
      throw std::runtime_error(fmt::format("{}: line {} is not UTF-8", file.string(), tokens.size()));
    }
    if (tokens.size() > kMostVocabulary) {
      throw std::runtime_error(fmt::format("{} has more than {} tokens", file.string(), kMostVocabulary));
    }
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
  }
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  return Vocabulary(tokens);
}

io::Json vocab_txt_settings(const io::Repository& repository, const Vocabulary& vocabulary) {
  const io::Json settings = repository.json("tokenizer_config.json");
  const io::Json stated = stated_class(repository, settings);
  if (!is_bert_class(stated)) refuse(stated);  // others, such as BertJapaneseTokenizer, cut words in ways of their own
  const bool mpnet = stated ? stated.string().starts_with("MPNet")
                            : repository.json("config.json")["model_type"].string("") == "mpnet";
  // Older models list their tokens in two files of their own.
  const bool listed = settings.has("added_tokens_decoder");
  const io::Json roles = listed ? io::Json() : repository.json("special_tokens_map.json");
  const io::Json numbered = listed ? settings["added_tokens_decoder"] : repository.json("added_tokens.json");
  const auto setting = [&](std::string_view key) { return roles[key] ? roles[key] : settings[key]; };

  std::map<std::string_view, std::string_view> named;           // by role
  std::vector<std::pair<std::string_view, io::Json>> specials;  // with their flags
  for (const auto& [key, for_bert, for_mpnet] : kSpecialRoles) {
    const std::string_view usual = mpnet ? for_mpnet : for_bert;
    named[key] = setting(key) ? content_of(setting(key)) : usual;
    specials.emplace_back(named[key], setting(key));
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    if (setting(key).is_object()) {
      for (const auto& [role, token] : setting(key).members()) specials.emplace_back(content_of(token), token);
    } else {
      for (const io::Json& token : setting(key).items()) specials.emplace_back(content_of(token), token);
    }
  }

  std::multimap<int64_t, std::pair<std::string_view, io::Json>> by_id;
  for (const auto& [key, value] : numbered.members()) {
    const int id = read_id(listed ? io::Json::parse(key, "an id in \"added_tokens_decoder\"") : value);
    by_id.emplace(id, std::pair(listed ? content_of(value) : key, value));
  }
  AddedList added;
  for (const auto& [id, token] : by_id) {
    const bool special =
        std::ranges::any_of(specials, [text = token.first](auto& other) { return other.first == text; });
    added.add(token.first, token.second, special);
  }
  for (const auto& [content, flags] : specials) {
    added.add(content, flags, true, mpnet && content == named["mask_token"]);
  }

  const std::string source = repository.name() + ": vocab.txt with tokenizer_config.json";
  const auto tokens = read_added_tokens(io::Json::parse(added.json(), source), vocabulary);
  const auto with_id = [&](std::string_view role) {
    const auto token = std::ranges::find(tokens, named[role], [](auto& entry) { return entry.second.content; });
    return fmt::format("[{}, {}]", io::json_string(named[role]), token != tokens.end() ? token->first : kNoToken);
  };
  return io::Json::parse(
      fmt::format(R"({{"added_tokens": {},
          "normalizer": {},
          "pre_tokenizer": {{"type": "BertPreTokenizer"}},
          "model": {{"unk_token": {}}},
          "post_processor": {{"type": "{}Processing", "cls": {}, "sep": {}}},
          "decoder": {{"type": "WordPiece"}}}})",
                  added.json(), bert_normalizer(settings, {}).dump(), io::json_string(named["unk_token"]),
                  mpnet ? "Roberta" : "Bert", with_id("cls_token"), with_id("sep_token")),
      source);
}

}  // namespace sextant::tokenizer
