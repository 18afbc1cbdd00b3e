// The steps that turn tokens back into text.
#include <charconv>
#include <optional>
#include <utility>

#include "tokenizer/pattern.h"
#include "tokenizer/steps.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

using Tokens = Decoder::Tokens;

std::string replaced(const Pattern& pattern, const std::string& text, std::string_view content) {
  Rewrite out;
  pattern.replace(pattern.is_regex() ? repaired(text) : text, content, out);
  return std::move(out.text);
}

void fuse(Tokens& tokens) {
  std::string text;
  for (const std::string& token : tokens) text += token;
  tokens = {std::move(text)};
}

/// Puts a space before each token but the first, or takes its `prefix` off if it has one.
Decoder::Step join_words(std::optional<std::string> prefix) {
  return [prefix = std::move(prefix)](Tokens& tokens) {
    for (size_t i = 1; i < tokens.size(); ++i) {
      tokens[i] = prefix && tokens[i].starts_with(*prefix) ? tokens[i].substr(prefix->size()) : ' ' + tokens[i];
    }
  };
}

void clean_up(std::string& text, bool contracts) {
  static constexpr std::pair<std::string_view, std::string_view> kChanges[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},    {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
  };
  for (const auto& [from, to] : kChanges) {
    if (!text.contains(from) || (from == " do not" && !contracts)) continue;
    text = replaced(Pattern::literal(std::string(from)), text, to);
  }
}

void clean_up_english(Tokens& tokens) {
  for (std::string& token : tokens) clean_up(token, /*contracts=*/true);
}

/// A token with a character outside the byte-level alphabet, as an added token may have, stays as it is.
void unspell_bytes(Tokens& tokens) {
  for (std::string& token : tokens) {
    std::string bytes;
    bool spelled = io::is_utf8(token);
    for (size_t at = 0; spelled && at < token.size();) {
      const char32_t c = next_character(token, at);
      spelled = c < kByteOfCharacter.size() && kByteOfCharacter[c] >= 0;
      if (spelled) bytes.push_back(static_cast<char>(kByteOfCharacter[c]));
    }
    if (spelled) token = std::move(bytes);
  }
  fuse(tokens);
}

/// The byte that a token such as <0x0A> stands for.
std::optional<char> fallback_byte(const std::string& token) {
  unsigned char byte = 0;
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return {};
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return {};
  return static_cast<char>(byte);
}

/// A run of bytes that is not UTF-8 becomes one U+FFFD for each. A lone byte is left for the caller, who may have more.
void join_fallback_bytes(Tokens& tokens) {
  Tokens joined;
  for (size_t i = 0; i < tokens.size();) {
    std::string run;
    for (; i < tokens.size(); ++i) {
      const std::optional<char> byte = fallback_byte(tokens[i]);
      if (!byte) break;
      run.push_back(*byte);
    }
    if (run.empty()) {
      joined.push_back(std::move(tokens[i++]));
    } else if (run.size() == 1 || io::is_utf8(run)) {
      joined.push_back(std::move(run));
    } else {
      joined.insert(joined.end(), run.size(), std::string(kReplacementCharacter));
    }
  }
  tokens = std::move(joined);
}

Decoder::Step strip_tokens(const io::Json& step) {
  return [content = read_character(step["content"]), start = step["start"].integer(),
          stop = step["stop"].integer()](Tokens& tokens) {
    for (std::string& token : tokens) {
      std::string_view rest = token;
      for (int64_t i = 0; i < start && rest.starts_with(content); ++i) rest.remove_prefix(content.size());
      for (int64_t i = 0; i < stop && rest.ends_with(content); ++i) rest.remove_suffix(content.size());
      token = std::string(rest);
    }
  };
}

/// Replaces the pattern by `in_first` in the first token, and by `content` in the others.
Decoder::Step replace_in_tokens(Pattern pattern, std::string_view in_first, std::string_view content) {
  return [pattern = std::move(pattern), first = std::string(in_first), other = std::string(content)](Tokens& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = replaced(pattern, tokens[i], i == 0 ? first : other);
  };
}

}  // namespace

void clean_up_spaces(std::string& text) { clean_up(text, /*contracts=*/false); }

Decoder::Decoder(const io::Json& stage) {
  if (!stage) steps_.push_back(join_words({}));
  for (const io::Json& step : list_steps(stage, "decoders")) {
    const std::string_view type = step["type"].string();
    if (type == "WordPiece") {
      steps_.push_back(join_words(std::string(step["prefix"].string("##"))));
      if (step["cleanup"].boolean(true)) steps_.emplace_back(clean_up_english);
    } else if (type == "ByteLevel") {
      steps_.emplace_back(unspell_bytes);
    } else if (type == "Metaspace") {
      steps_.push_back(replace_in_tokens(Pattern::literal(read_character(step["replacement"])),
                                         read_prepend_scheme(step) == Prepend::never ? " " : "", " "));
    } else if (type == "Replace") {
      const std::string_view content = step["content"].string();
      steps_.push_back(replace_in_tokens(Pattern::read(step["pattern"]), content, content));
    } else if (type == "ByteFallback") {
      steps_.emplace_back(join_fallback_bytes);
    } else if (type == "Fuse") {
      steps_.emplace_back(fuse);
    } else if (type == "Strip") {
      steps_.push_back(strip_tokens(step));
    } else {
      refuse(step["type"]);
    }
  }
}

std::string Decoder::apply(Tokens tokens) const {
  const auto bytes = [&] {
    size_t total = 0;
    for (const std::string& token : tokens) total += token.size() + 1;
    return total;
  };
  const size_t given = bytes();
  for (const Step& step : steps_) {
    step(tokens);
    check_growth("decoder", given, bytes());
  }
  fuse(tokens);
  return std::move(tokens[0]);
}

}  // namespace sextant::tokenizer
