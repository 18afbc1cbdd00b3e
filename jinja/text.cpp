#include "jinja/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "jinja/limits.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace sextant::jinja {

Mark marks_in(TextView text) { return mark_of(std::reduce(text.begin(), text.end(), char32_t{}, std::bit_or())); }

Text from_utf8(std::string_view utf8, Mark mark) {
  Text text;
  text.reserve(std::min(utf8.size(), kMaxCharacters));
  for (size_t at = 0; at < utf8.size();) {
    check_length(text.size() + 1);
    text.push_back(tokenizer::next_character(utf8, at) | char32_t{mark} << 24);
  }
  return text;
}

std::string to_utf8(TextView text, std::string* marks) {
  std::string utf8;
  for (const char32_t character : text) {
    tokenizer::append_character(unmarked(character), utf8);
    while (marks != nullptr && marks->size() < utf8.size()) *marks += static_cast<char>(mark_of(character));
  }
  return utf8;
}

void append(Text& text, TextView more) {
  check_length(text.size() + more.size());
  spend_characters(more.size());
  text += more;
}

bool same_text(TextView a, TextView b) {
  if (a.size() != b.size()) return false;
  const size_t shared = std::ranges::mismatch(a, b, {}, unmarked, unmarked).in1 - a.begin();
  spend_characters(shared + 1);
  return shared == a.size();
}

size_t find_text(TextView text, TextView part, size_t from) {
  for (size_t at = from; at + part.size() <= text.size(); ++at) {
    if (same_text(text.substr(at, part.size()), part)) return at;
  }
  return TextView::npos;
}

bool is_white(char32_t character) {
  character = unmarked(character);
  return tokenizer::is_space(character) || (character >= 0x1C && character <= 0x1F);
}

TextView strip(TextView text, const Text* characters, bool left, bool right) {
  const auto goes = [&](char32_t character) {
    return characters != nullptr ? find_text(*characters, {&character, 1}) != TextView::npos : is_white(character);
  };
  spend_characters(text.size());
  while (left && !text.empty() && goes(text.front())) text.remove_prefix(1);
  while (right && !text.empty() && goes(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<TextView> split(TextView text, const Text* separator, int64_t limit) {
  if (separator != nullptr && separator->empty()) throw std::invalid_argument("split() has an empty separator");
  spend_characters(text.size());
  std::vector<TextView> parts;
  for (;; spend_steps(1)) {
    while (separator == nullptr && !text.empty() && is_white(text.front())) text.remove_prefix(1);
    if (separator == nullptr && text.empty()) return parts;
    size_t end = separator ? find_text(text, *separator) : std::ranges::find_if(text, is_white) - text.begin();
    if (std::ssize(parts) == limit) end = text.size();
    parts.push_back(text.substr(0, end));
    if (end >= text.size()) return parts;
    text.remove_prefix(end + (separator ? separator->size() : 1));
  }
}

Text replace(TextView text, TextView old_part, TextView new_part, int64_t limit) {
  Text result;
  size_t done = 0;
  for (size_t at = find_text(text, old_part); at != TextView::npos && limit != 0; limit -= limit > 0) {
    append(result, text.substr(done, at - done));
    append(result, new_part);
    done = at + old_part.size();
    at = find_text(text, old_part, std::max(done, at + 1));
  }
  append(result, text.substr(done));
  return result;
}

Text with_capitals(TextView text, Capitals capitals) {
  Text result(text);
  bool capital = capitals != Capitals::none;
  for (char32_t& character : result) {
    const auto code = static_cast<utf8proc_int32_t>(unmarked(character));
    const utf8proc_int32_t upper = utf8proc_toupper(code), lower = utf8proc_tolower(code);
    character += (capital ? upper : lower) - code;
    if (capitals == Capitals::first) capital = false;
    if (capitals == Capitals::python_words) capital = upper == lower;
    if (capitals == Capitals::jinja_words) capital = is_white(code) || TextView(U"-({[<").contains(code);
  }
  return result;
}

}  // namespace sextant::jinja
