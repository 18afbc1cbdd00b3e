// A document is tokenized once, to see how far a part can reach. The part ends at the best break before that, and is
// then counted by itself, since a text can take more tokens alone than it did in its place.
#include <fmt/format.h>

#include <algorithm>

#include "engine/text/plain_texts.h"
#include "engine/text/units.h"
#include "io/json.h"
#include "sextant/text.h"
#include "tokenizer/unicode.h"

namespace sextant {
namespace {

// Places to end a part, from the worst. Lines rank below sentences, as text is often wrapped.
enum class Break { before_mark, none, word, early, line, sentence, sentence_and_line, paragraph };

// The break after the character that ends at `at`.
Break break_at(std::string_view text, size_t at) {
  constexpr std::u32string_view kClosers = U"\"')]*_”’»」』）", kStops = U".!?…।؟۔", kWideStops = U"。！？";
  size_t before = at, after = at;
  char32_t last = tokenizer::previous_character(text, before);
  if (tokenizer::is_space(last)) return Break::none;
  for (int closers = 0; closers < 3 && before > 0 && kClosers.contains(last); ++closers) {
    last = tokenizer::previous_character(text, before);
  }
  const size_t next = tokenizer::skip_spaces(text, at);
  if (next == text.size()) return Break::paragraph;
  if (next == at) {
    const char32_t c = tokenizer::next_character(text, after);
    return kWideStops.contains(last) && !kWideStops.contains(c) && !kClosers.contains(c) ? Break::sentence
                                                                                         : Break::none;
  }
  const std::string_view gap = text.substr(at, next - at);
  const auto lines = std::max(std::ranges::count(gap, '\n'), std::ranges::count(gap, '\r'));
  if (lines > 1) return Break::paragraph;
  if (!kStops.contains(last) && !kWideStops.contains(last)) return lines > 0 ? Break::line : Break::word;

  // A stop may end an abbreviation: after a short word with a capital, as in "Mrs.", or before a small letter.
  const std::string_view tail = text.substr(0, before).substr(before - std::min<size_t>(before, 4));
  const std::string_view word = tail.substr(tail.find_last_of(" \n") + 1);
  const bool is_title = last == '.' && !word.empty() && word.size() < 4 && word[0] >= 'A' && word[0] <= 'Z';
  if (is_title || (text[next] >= 'a' && text[next] <= 'z')) return Break::line;
  return lines > 0 ? Break::sentence_and_line : Break::sentence;
}

class Splitter {
 public:
  Splitter(const Tokenizer& tokenizer, const SplitOptions& options)
      : tokenizer_(tokenizer), options_(options), prefix_(options.prefix.value_or("")) {
    if (!io::is_utf8(prefix_)) throw std::invalid_argument("the prefix is not UTF-8");
    room_ = options.max_tokens - count("");
    if (room_ < 1) {
      throw std::invalid_argument(
          fmt::format("a limit of {} tokens leaves no room beside the {} of the prefix and the special tokens",
                      options.max_tokens, count("")));
    }
    if (options.overlap < 0 || options.overlap >= room_) {
      throw std::invalid_argument(
          fmt::format("the overlap is {}, and should be from 0 to {}: a part has room for {} tokens", options.overlap,
                      room_ - 1, room_));
    }
  }

  std::vector<Part> split(size_t input, std::string_view text, std::span<const Span> tokens) const {
    std::vector<Part> parts;
    engine::UnitCounter in_units(text, options_.unit);
    for (size_t fresh = tokenizer::skip_spaces(text, 0), start = fresh; fresh < text.size();) {
      Cut cut = fit(text, tokens, start, fresh);
      // The overlap gives way if it leaves no room, or would have the first new word cut.
      if (start < fresh && (cut.tokens > options_.max_tokens ||
                            (cut.kind < Break::word && tokenizer::skip_spaces_back(text, fresh) < fresh))) {
        cut = fit(text, tokens, start = fresh, fresh);
      }
      if (cut.tokens > options_.max_tokens) {
        throw InputError(input, fmt::format("its character at byte {} takes {} tokens, and the limit is {}", fresh + 1,
                                            cut.tokens, options_.max_tokens));
      }
      parts.push_back({std::string(text.substr(start, cut.end - start)), in_units({start, cut.end}), cut.tokens});
      fresh = tokenizer::skip_spaces(text, cut.end);
      start = overlap_start(text, tokens, start, cut).value_or(fresh);
    }
    return parts;
  }

 private:
  struct Cut {
    size_t end = 0;
    Break kind = Break::before_mark;
    int tokens = 0;
  };

  int count(std::string_view text) const {
    return static_cast<int>(tokenizer_.encode({prefix_ + std::string(text)}).front().size());
  }

  // The best break after `fresh` and up to `reach`, the last of equals. There is always one character.
  static Cut best_cut(std::string_view text, size_t fresh, size_t reach) {
    Cut best;
    for (size_t at = fresh; best.end == 0 || at < reach;) {
      tokenizer::next_character(text, at);
      Break kind = break_at(text, at);
      // Parts are not left small for the sake of a better break, and a heading stays with its text.
      if (at < text.size() && 3 * fresh + reach > 4 * at) kind = std::min(kind, Break::early);
      size_t next = at;
      if (kind == Break::none && at < text.size() && tokenizer::is_mark(tokenizer::next_character(text, next))) {
        kind = Break::before_mark;
      }
      if (kind >= best.kind) best = {at, kind};
    }
    return best;
  }

  // The part from `start`, whose new text begins at `fresh`. It is over the limit only if one new character is.
  Cut fit(std::string_view text, std::span<const Span> tokens, size_t start, size_t fresh) const {
    auto past = std::ranges::upper_bound(tokens, start, {}, &Span::end);
    const auto first = past;
    past += std::min<ptrdiff_t>(room_, tokens.end() - first);
    for (size_t reach = past == tokens.end() ? text.size() : past->start;;) {
      Cut cut = best_cut(text, fresh, reach);
      cut.tokens = count(text.substr(start, cut.end - start));
      reach = cut.end;
      tokenizer::previous_character(text, reach);
      if (cut.tokens <= options_.max_tokens || reach == fresh) return cut;
      past -= std::min<ptrdiff_t>(cut.tokens - options_.max_tokens, past - first);
      if (past != tokens.end()) reach = std::min(reach, past->start);
    }
  }

  // The first word that starts within a part's last tokens, or the first of those tokens if the part has no spaces.
  std::optional<size_t> overlap_start(std::string_view text, std::span<const Span> tokens, size_t start,
                                      const Cut& cut) const {
    const auto past = std::ranges::lower_bound(tokens, cut.end, {}, &Span::start);
    const auto first = past - std::min<ptrdiff_t>(options_.overlap, past - tokens.begin());
    std::optional<size_t> inside_word;
    for (const Span& token : std::span(first, past)) {
      const size_t at = tokenizer::skip_spaces(text.substr(0, cut.end), token.start);
      if (at <= start || at == cut.end) continue;
      if (tokenizer::skip_spaces_back(text, at) < at) return at;
      if (!inside_word) inside_word = at;
    }
    const bool has_spaces = text.substr(start, cut.end - start).contains(' ');
    return has_spaces && tokenizer::skip_spaces(text, cut.end) > cut.end ? std::nullopt : inside_word;
  }

  const Tokenizer& tokenizer_;
  const SplitOptions& options_;
  std::string prefix_;
  int room_ = 0;  // for a part's own tokens
};

}  // namespace

std::vector<std::vector<Part>> split(const Tokenizer& tokenizer, const Inputs& documents, const SplitOptions& options) {
  if (options.max_tokens < 1)
    throw std::invalid_argument("to split with a tokenizer alone, give max_tokens of 1 or more");
  const Splitter splitter(tokenizer, options);
  engine::check_plain_texts(documents);
  std::vector<std::vector<Part>> parts;
  for (const Tokens& tokens : tokenizer.tokens(documents, {.special = false})) {
    parts.push_back(splitter.split(parts.size(), documents[parts.size()].text, tokens.offsets));
  }
  return parts;
}

std::vector<std::vector<Part>> split(const Model& model, const Inputs& documents, const SplitOptions& options) {
  SplitOptions chosen = options;
  if (chosen.max_tokens < 0) throw std::invalid_argument("max_tokens should not be negative");
  if (chosen.max_tokens == 0) chosen.max_tokens = model.info().max_tokens;
  if (!chosen.prefix) chosen.prefix = model.info().default_prefix;
  return split(model.tokenizer(), documents, chosen);
}

}  // namespace sextant
