// The steps that rewrite text before it is split.
#include "tokenizer/pattern.h"
#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

/// A step that copies the text, but for the characters that changes(character) picks, none of them printable ASCII. It
/// gives those to write(character, bytes, out).
template <typename Changes, typename Write>
Normalizer::Step each_character(Changes changes, Write write) {
  return [=](std::string_view text, Rewrite& out) {
    size_t copied = 0;
    for (size_t at = 0; at < text.size();) {
      while (at < text.size() && text[at] >= ' ' && text[at] <= '~') ++at;
      if (at == text.size()) break;
      const size_t start = at;
      const char32_t c = next_character(text, at);
      if (!changes(c)) continue;
      out.copy(text, copied, start);
      write(c, text.substr(start, at - start), out.text);
      out.came_from(start);
      copied = at;
    }
    out.copy(text, copied, text.size());
  };
}

Normalizer::Step dropping(bool (*unwanted)(char32_t)) {
  return each_character(unwanted, [](char32_t, std::string_view, std::string&) {});
}

Normalizer::Step normal_form(bool compose, bool compatible) {
  return [=](std::string_view text, Rewrite& out) { to_normal_form(text, compose, compatible, out); };
}

Normalizer::Step bert_cleaning(bool clean, bool space_ideographs) {
  const auto is_junk = [](char32_t c) { return c == 0xFFFD || (is_control(c) && c != '\t' && c != '\n' && c != '\r'); };
  const auto changes = [=](char32_t c) {
    return (space_ideographs && is_ideograph(c)) || (clean && (is_space(c) || is_junk(c)));
  };
  return each_character(changes, [=](char32_t c, std::string_view bytes, std::string& out) {
    if (is_junk(c)) return;
    out.push_back(' ');
    if (!is_space(c)) out.append(bytes).push_back(' ');
  });
}

}  // namespace

Normalizer::Normalizer(const std::vector<io::Json>& steps, bool lowercase) {
  if (lowercase) steps_.emplace_back(to_lowercase);
  for (const io::Json& step : steps) add(step);
}

void Normalizer::add(const io::Json& step) {
  const std::string_view type = step["type"].string();
  if (type == "BertNormalizer") {
    const bool lowercase = step["lowercase"].boolean(true);
    steps_.push_back(bert_cleaning(step["clean_text"].boolean(true), step["handle_chinese_chars"].boolean(true)));
    if (step["strip_accents"].boolean(lowercase)) {
      steps_.push_back(normal_form(false, false));
      steps_.push_back(dropping(is_nonspacing_mark));
    }
    if (lowercase) steps_.emplace_back(to_lowercase);
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps_.push_back(normal_form(type.ends_with('C'), type.starts_with("NFK")));
  } else if (type == "Lowercase") {
    steps_.emplace_back(to_lowercase);
  } else if (type == "StripAccents") {
    steps_.push_back(dropping(is_mark));
  } else if (type == "Strip") {
    steps_.emplace_back([left = step["strip_left"].boolean(), right = step["strip_right"].boolean()](
                            std::string_view text, Rewrite& out) {
      const size_t begin = left ? skip_spaces(text, 0) : 0;
      out.copy(text, begin, right ? std::max(begin, skip_spaces_back(text, text.size())) : text.size());
    });
  } else if (type == "Prepend") {
    steps_.emplace_back([prefix = std::string(step["prepend"].string())](std::string_view text, Rewrite& out) {
      if (text.empty()) return;
      out.text.append(prefix);
      out.came_from(0);
      out.copy(text, 0, text.size());
    });
  } else if (type == "Replace") {
    steps_.emplace_back([pattern = Pattern::read(step["pattern"]), content = std::string(step["content"].string())](
                            std::string_view text, Rewrite& out) { pattern.replace(text, content, out); });
  } else if (type == "Precompiled") {
    steps_.push_back(precompiled_step(step["precompiled_charsmap"], step["longest_match"].boolean(false)));
  } else {
    refuse(step["type"]);
  }
}

Piece Normalizer::apply(Piece piece, Rewrite& buffer) const {
  const size_t given = piece.text.size();
  Rewrite spare;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Rewrite& out = (steps_.size() - i) % 2 == 1 ? buffer : spare;  // in turn, so that the last step writes `buffer`
    out.start(piece);
    out.text.reserve(piece.text.size());
    steps_[i](piece.text, out);
    check_growth("normalizer", given, out.text.size());
    piece = out.result();
  }
  return piece;
}

}  // namespace sextant::tokenizer
