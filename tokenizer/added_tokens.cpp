#include "tokenizer/added_tokens.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {

AddedToken read_added_token(std::string_view content, int id, const io::Json& flags, bool special) {
  special = special || flags["special"].boolean(false);
  return {.content = std::string(content),
          .id = id,
          .special = special,
          .normalized = flags["normalized"].boolean(!special),
          .single_word = flags["single_word"].boolean(false),
          .lstrip = flags["lstrip"].boolean(false),
          .rstrip = flags["rstrip"].boolean(false)};
}

std::map<int, AddedToken> read_added_tokens(const io::Json& list, const Vocabulary& vocabulary) {
  std::map<int, AddedToken> tokens;
  std::map<std::string_view, int> new_ids;
  int next_id = vocabulary.count();
  for (const io::Json& entry : list.items()) {
    const std::string_view content = entry["content"].string();
    if (entry["id"]) read_id(entry["id"]);  // checked, but the library numbers the tokens afresh
    if (content.empty()) continue;
    int id = vocabulary.find(content);
    if (id == kNoToken) id = new_ids.try_emplace(content, next_id).first->second;
    next_id = std::max(next_id, id + 1);
    tokens[id] = read_added_token(content, id, entry);
  }
  return tokens;
}

int find_added(const std::map<int, AddedToken>& tokens, std::string_view content) {
  const auto found = std::ranges::find_if(tokens, [&](const auto& entry) { return entry.second.content == content; });
  return found != tokens.end() ? found->first : kNoToken;
}

TokenFinder::TokenFinder(const std::map<int, AddedToken>& tokens, const Normalizer* normalizer) {
  for (const auto& [id, token] : tokens) {
    if (token.normalized == (normalizer != nullptr)) tokens_.push_back(token);
  }
  // Of tokens that normalise alike, a special one wins, and then the first; a Vocabulary keeps the last.
  std::ranges::reverse(tokens_);
  std::ranges::stable_partition(tokens_, [](const AddedToken& token) { return !token.special; });

  std::vector<std::string_view> spellings;
  Rewrite buffer;
  for (AddedToken& token : tokens_) {
    if (normalizer != nullptr) token.content = std::string(normalizer->apply({token.content}, buffer).text);
    if (!token.content.empty()) first_bytes_[static_cast<unsigned char>(token.content[0])] = true;
    if (token.single_word && !word_character_) word_character_ = Pattern::regex(fmt::format("[{}]", kWordCharacters));
    spellings.push_back(token.content);
  }
  spellings_ = Vocabulary(spellings);
}

bool TokenFinder::touches_word(std::string_view text, size_t begin, size_t end) const {
  std::string neighbours;
  if (begin > 0) append_character(previous_character(text, begin), neighbours);
  if (end < text.size()) append_character(next_character(text, end), neighbours);
  bool touches = false;
  word_character_->find_all(neighbours, [&](size_t /*begin*/, size_t /*end*/) { touches = true; });
  return touches;
}

bool TokenFinder::finds_any_of(const Barred& barred) const {
  return std::ranges::any_of(tokens_, [&](const AddedToken& token) { return barred.contains(token.id); });
}

void TokenFinder::split(std::string_view text, std::string_view marks, const Barred& barred,
                        const std::function<void(int, size_t, size_t)>& found) const {
  size_t done = 0;
  for (size_t at = 0; !tokens_.empty() && at < text.size();) {
    const auto may_begin = [&](unsigned char byte) { return first_bytes_[byte]; };
    at = std::find_if(text.begin() + at, text.end(), may_begin) - text.begin();
    const AddedToken* token = nullptr;
    spellings_.visit_prefixes(text.substr(at), 1, [&](size_t length, int index) {
      const auto bar = marks.empty() ? barred.end() : barred.find(tokens_[index].id);
      const auto bars = [&](char mark) { return (mark & bar->second) != 0; };
      if (bar == barred.end() || std::ranges::none_of(marks.substr(at, length), bars)) token = &tokens_[index];
    });
    if (token == nullptr) {
      ++at;
      continue;
    }
    size_t begin = at;
    at += token->content.size();
    if (token->single_word && touches_word(text, begin, at)) continue;
    if (begin > done && token->lstrip) begin = done + skip_spaces_back(text.substr(done), begin - done);
    if (begin > done) found(kNoToken, done, begin);
    done = token->rstrip ? skip_spaces(text, std::max(at, done)) : at;
    found(token->id, begin, done);
  }
  if (done < text.size()) found(kNoToken, done, text.size());
}

}  // namespace sextant::tokenizer
