// The steps that cut text into words.
#include <fmt/format.h>

#include <array>
#include <span>

#include "tokenizer/pattern.h"
#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {

/// The steps that a piece has yet to pass. Pieces go through them one at a time, so no list of words is ever made.
struct PreTokenizer::Next {
  std::span<const Step> steps;
  Rewrite* buffers;  // the running step's own, then one for each of `steps`
  const Take& take;
  const uint32_t* origins;  // of the running step's piece
  bool first;               // that piece starts the user's text

  /// Passes on the part of `piece` from `begin` to `end`.
  void operator()(std::string_view piece, size_t begin, size_t end) const {
    if (begin == end) return;
    const Piece part = Piece{piece, origins}.part(begin, end);
    pass(part.text, part.origins, first && begin == 0);
  }

  /// The running step's buffer, to pass on in place of its piece.
  Rewrite& rewrite(std::string_view piece) const {
    buffers->start({piece, origins});
    return *buffers;
  }
  void operator()(const Rewrite& whole) const { pass(whole.text, whole.result().origins, first); }

  void pass(std::string_view part, const uint32_t* its_origins, bool is_first) const {
    if (steps.empty()) return take(part, its_origins);
    steps[0](part, {steps.subspan(1), buffers + 1, take, its_origins, is_first});
  }
};

namespace {

using Next = PreTokenizer::Next;

constexpr size_t kMaxPreTokenizers = 64;  // each is a level of recursion
constexpr size_t kMaxRespellings = 4;     // each may multiply the length of the text
constexpr std::string_view kGpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// What becomes of the delimiters.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const io::Json& behavior) {
  const std::string_view name = behavior.string("Isolated");
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  refuse(behavior);
}

/// Cuts a piece at the matches that find(found) reports, or with `invert` at what lies between them.
template <typename Find>
void cut(std::string_view piece, Behavior behavior, bool invert, const Next& next, Find find) {
  size_t start = 0, seen = 0;  // the part that is growing
  bool after_delimiter = false;
  const auto extend = [&](size_t end, bool delimiter) {
    const bool joins = (behavior == Behavior::merged_with_previous && delimiter && !after_delimiter) ||
                       (behavior == Behavior::merged_with_next && !delimiter && after_delimiter) ||
                       (behavior == Behavior::contiguous && delimiter == after_delimiter);
    if (!joins) {
      next(piece, start, seen);
      start = behavior == Behavior::removed && delimiter ? end : seen;
    }
    seen = end;
    after_delimiter = delimiter;
  };
  const auto found = [&](size_t begin, size_t end) {
    if (begin > seen) extend(begin, invert);
    extend(end, !invert);
  };
  find(std::cref(found));
  if (seen < piece.size()) extend(piece.size(), invert);
  next(piece, start, seen);
}

PreTokenizer::Step split_at_pattern(Pattern pattern, Behavior behavior, bool invert = false) {
  return [pattern = std::move(pattern), behavior, invert](std::string_view piece, const Next& next) {
    cut(piece, behavior, invert, next, [&](auto found) { pattern.find_all(piece, found); });
  };
}

PreTokenizer::Step split_at_characters(bool (*is_delimiter)(char32_t), Behavior behavior) {
  std::array<bool, 0x80> ascii{};
  for (char32_t c = 0; c < ascii.size(); ++c) ascii[c] = is_delimiter(c);
  return [=](std::string_view piece, const Next& next) {
    cut(piece, behavior, false, next, [&](auto found) {
      for (size_t at = 0; at < piece.size();) {
        const size_t begin = at;
        const char32_t c = next_character(piece, at);
        if (c < ascii.size() ? ascii[c] : is_delimiter(c)) found(begin, at);
      }
    });
  };
}

/// Drops the spaces and isolates the punctuation, in one pass.
void split_as_bert(std::string_view piece, const Next& next) {
  size_t word = 0;
  for (size_t at = 0; at < piece.size();) {
    const size_t begin = at;
    const char32_t c = next_character(piece, at);
    if ((c >= 'a' && c <= 'z') || !(is_space(c) || is_punctuation(c))) continue;
    next(piece, word, begin);
    if (!is_space(c)) next(piece, begin, at);
    word = at;
  }
  next(piece, word, piece.size());
}

void add_prefix_space(std::string_view piece, const Next& next) {
  if (piece.starts_with(' ')) return next(piece, 0, piece.size());
  Rewrite& spaced = next.rewrite(piece);
  spaced.text.push_back(' ');
  spaced.came_from(0);
  spaced.copy(piece, 0, piece.size());
  next(spaced);
}

void spell_bytes(std::string_view piece, const Next& next) {
  // The buffer only grows, as this runs for every word.
  std::string& spelled = next.buffers->text;
  if (spelled.size() < 2 * piece.size()) spelled.resize(2 * piece.size());
  char* out = spelled.data();
  for (const unsigned char byte : piece) {
    const char16_t c = kCharacterOfByte[byte];
    if (c >= 0x80) *out++ = static_cast<char>(0xC0 | c >> 6);
    *out++ = static_cast<char>(c < 0x80 ? c : 0x80 | (c & 0x3F));
  }
  if (next.origins == nullptr) return next.pass({spelled.data(), out}, nullptr, next.first);
  Rewrite& traced = *next.buffers;
  traced.trace({piece, next.origins});
  for (size_t at = 0, end = 0; at < piece.size(); ++at) {
    next_character(spelled, end);
    traced.came_from(at, end);
  }
  next.pass({spelled.data(), out}, traced.result().origins, next.first);
}

PreTokenizer::Step mark_spaces(const std::string& marker, Prepend prepend) {
  return [marker, prepend, space = Pattern::literal(" ")](std::string_view piece, const Next& next) {
    Rewrite& marked = next.rewrite(piece);
    const bool wanted = prepend == Prepend::always || (prepend == Prepend::first && next.first);
    if (wanted && !piece.starts_with(' ') && !piece.starts_with(marker)) marked.text.append(marker);
    marked.came_from(0);
    space.replace(piece, marker, marked);
    next(marked);
  };
}

}  // namespace

PreTokenizer::PreTokenizer(const std::vector<io::Json>& steps) {
  if (steps.size() > kMaxPreTokenizers) {
    steps[kMaxPreTokenizers].fail(fmt::format("is past the limit of {} steps", kMaxPreTokenizers));
  }
  size_t respellings = 0;
  for (const io::Json& step : steps) {
    const std::string_view type = step["type"].string();
    if ((type == "ByteLevel" || type == "Metaspace") && ++respellings > kMaxRespellings) {
      step.fail(fmt::format("is past the limit of {} ByteLevel and Metaspace steps", kMaxRespellings));
    }
    add(step);
  }
}

void PreTokenizer::add(const io::Json& step) {
  const std::string_view type = step["type"].string();
  if (type == "BertPreTokenizer") {
    steps_.emplace_back(split_as_bert);
  } else if (type == "WhitespaceSplit") {
    steps_.push_back(split_at_characters(is_space, Behavior::removed));
  } else if (type == "Whitespace") {
    const Pattern words = Pattern::regex(fmt::format(R"([{0}]+|[^{0}\s]+)", kWordCharacters));
    steps_.push_back(split_at_pattern(words, Behavior::removed, true));
  } else if (type == "Punctuation") {
    steps_.push_back(split_at_characters(is_punctuation, read_behavior(step["behavior"])));
  } else if (type == "Digits") {
    const bool individual = step["individual_digits"].boolean();
    steps_.push_back(split_at_characters(is_numeric, individual ? Behavior::isolated : Behavior::contiguous));
  } else if (type == "Split") {
    steps_.push_back(split_at_pattern(Pattern::read(step["pattern"]), read_behavior(step["behavior"]),
                                      step["invert"].boolean(false)));
  } else if (type == "ByteLevel") {
    if (step["add_prefix_space"].boolean()) steps_.emplace_back(add_prefix_space);
    if (step["use_regex"].boolean(true)) {
      steps_.push_back(split_at_pattern(Pattern::regex(kGpt2Words), Behavior::isolated));
    }
    steps_.emplace_back(spell_bytes);
  } else if (type == "Metaspace") {
    const std::string marker = read_character(step["replacement"]);
    steps_.push_back(mark_spaces(marker, read_prepend_scheme(step)));
    if (step["split"].boolean(true)) {
      steps_.push_back(split_at_pattern(Pattern::literal(marker), Behavior::merged_with_next));
    }
  } else {
    refuse(step["type"]);
  }
}

void PreTokenizer::split(Piece text, bool first, const Take& take) const {
  std::vector<Rewrite> buffers(steps_.size() + 1);
  Next{steps_, buffers.data(), take, text.origins, first}(text.text, 0, text.text.size());
}

}  // namespace sextant::tokenizer
