#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <utility>

#include "tokenizer/pattern.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

constexpr size_t kMaxDepth = 200;
constexpr std::string_view kDigitCharacters = "0123456789";
constexpr std::string_view kWordSet = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";

// Properties with the same name and members in both, in lower case and without separators.
constexpr std::string_view kSharedProperties =
    " l lu ll lt lm lo m mn mc me n nd nl no p pc pd ps pe pi pf po s sm sc sk so z zs zl zp c cc cf cs co cn any ascii"
    " alphabetic alpha uppercase upper lowercase lower cased whitespace space joincontrol ideographic unifiedideograph"
    " dash diacritic math quotationmark hexdigit asciihexdigit idstart idcontinue xidstart xidcontinue"
    " defaultignorablecodepoint variationselector regionalindicator sentenceterminal terminalpunctuation emoji"
    " emojipresentation emojimodifier emojimodifierbase emojicomponent extendedpictographic ";

bool is_letter(char32_t code) { return (code | 0x20) >= 'a' && (code | 0x20) <= 'z'; }
bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }

// One character, or a set of them.
struct Member {
  std::optional<char32_t> code;
  std::string set;  // as it stands inside a class
  bool is_negated = false, has_cases = false;

  bool is_one_property() const { return std::ranges::count(set, '\\') == 1; }
  std::string properties() const { return is_negated ? "\\P" + set.substr(2) : set; }
};

std::string spelled(char32_t code) { return fmt::format("\\x{{{:X}}}", static_cast<uint32_t>(code)); }

class Translator {
 public:
  explicit Translator(std::string_view expression) : text_(expression) {}

  std::string translate() {
    const bool ignores_case = take("(?i)");  // further on, Oniguruma makes a group of all that follows it
    if (ignores_case) out_ = "(?i)";
    alternatives(ignores_case, 0);
    if (at_ < text_.size()) throw std::invalid_argument("unmatched closing parenthesis");
    return out_;
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  bool next_is(std::string_view any) const { return at_ < text_.size() && any.contains(text_[at_]); }
  bool take(std::string_view form) { return rest().starts_with(form) && (at_ += form.size(), true); }
  std::string_view take_digits() {
    const size_t start = at_;
    while (next_is(kDigitCharacters)) ++at_;
    return text_.substr(start, at_ - start);
  }

  // Quotes the syntax from `start` to the place reached, and `more` characters after it.
  [[noreturn]] void refuse(size_t start, int more = 0, std::string_view where = "") {
    for (; more > 0 && at_ < text_.size(); --more) next_character(text_, at_);
    throw std::invalid_argument(fmt::format("{} is not supported{}", text_.substr(start, at_ - start), where));
  }

  void alternatives(bool ignores_case, size_t depth) {
    if (depth > kMaxDepth) throw std::invalid_argument("parentheses are too deeply nested");
    while (at_ < text_.size() && !next_is(")")) {
      if (take("|")) {
        out_ += '|';
        last_letter_ = 0;
        continue;
      }
      const size_t start = at_;
      const bool can_repeat = atom(ignores_case, depth);
      if (quantifier() && (!can_repeat || quantifier())) refuse(start);
    }
  }

  // Returns whether it may be repeated.
  bool atom(bool ignores_case, size_t depth) {
    const size_t start = at_;
    if (next_is("(")) return group(ignores_case, depth);
    if (quantifier()) refuse(start);
    const char before = std::exchange(last_letter_, 0);
    for (const std::string_view form : {"^", "$", "\\A", "\\z", "\\Z", "."}) {
      if (!take(form)) continue;
      out_ += form;
      return form == ".";
    }
    if (take("[")) {
      out_ += take("^") ? "[^" : "[";
      members(ignores_case, depth);
      out_ += ']';
      return true;
    }

    if (rest().size() > 1 && rest()[0] == '\\' && is_digit(rest()[1])) {
      ++at_;  // a reference, which must be to a group that has ended
      const std::string_view number = take_digits();
      if (ignores_case || number.size() > 1 || !has_ended_[number[0] - '0']) refuse(start);
      out_ += text_.substr(start, 2);
      return true;
    }

    const Member one = member();
    if (!one.code) {
      // Outside a class, Oniguruma's \w has six more characters, and case never widens a set.
      const std::string_view more = one.set == kWordSet ? "²³¹¼½¾" : "";
      const std::string set =
          one.is_one_property() ? one.properties() : fmt::format("[{}{}{}]", one.is_negated ? "^" : "", one.set, more);
      out_ += ignores_case ? "(?-i:" + set + ")" : set;
      return true;
    }
    if (ignores_case) {
      // Only Oniguruma matches "ss" with ß, and "fi" with its ligature.
      last_letter_ = is_letter(*one.code) ? static_cast<char>(*one.code | 0x20) : '\0';
      const std::string pair = {before, last_letter_};
      const bool is_ligature = pair == "ss" || pair == "st" || pair == "ff" || pair == "fi" || pair == "fl";
      if (is_ligature) throw std::invalid_argument(pair + " is not supported where case is ignored");
      if (one.has_cases) refuse(start, 0, " where case is ignored");
    }
    out_ += spelled(*one.code);
    return true;
  }

  bool group(bool ignores_case, size_t depth) {
    const size_t start = at_++;
    const bool looks_around = take("?=") || take("?!") || take("?<=") || take("?<!");
    if (!looks_around && next_is("?*")) {
      if (!take("?:") && !take("?>") && !take("?i:") && !take("?-i:")) refuse(start, 2);
      if (text_[at_ - 2] == 'i') ignores_case = text_[at_ - 3] != '-';
    }
    const size_t number = at_ == start + 1 ? ++groups_ : 0;
    out_ += text_.substr(start, at_ - start);
    alternatives(ignores_case, depth + 1);
    if (!take(")")) throw std::invalid_argument("missing closing parenthesis");
    out_ += ')';
    if (number > 0 && number < has_ended_.size()) has_ended_[number] = true;
    return !looks_around;
  }

  bool quantifier() {
    const size_t start = at_;
    if (next_is("*+?")) {
      ++at_;
      if (next_is("?+")) ++at_;
      out_ += text_.substr(start, at_ - start);
      return true;
    }
    if (!take("{")) return false;
    const std::string_view min = take_digits();
    const bool is_range = take(",");
    const std::string_view max = take_digits();
    if ((min.empty() && max.empty()) || !take("}")) {
      at_ = start;  // a plain brace
      return false;
    }
    out_ += fmt::format("{{{}{}{}}}", min.empty() ? "0" : min, is_range ? "," : "", max);
    if (is_range && take("?")) out_ += '?';  // to Oniguruma, {n}? and {n,m}+ are two quantifiers
    return true;
  }

  // The inside of a class, with its closing bracket. A class within it adds its members.
  void members(bool ignores_case, size_t depth) {
    if (depth > kMaxDepth) throw std::invalid_argument("classes are too deeply nested");
    if (next_is("]")) refuse(at_ - 1, 1);
    while (!take("]")) {
      const size_t start = at_;
      if (at_ == text_.size()) throw std::invalid_argument("missing closing bracket");
      if (take("&&") || take("[^") || take("[:")) refuse(start, 0, " in a class");
      if (take("[")) {
        members(ignores_case, depth + 1);
        if (next_is("-") && !rest().starts_with("-]")) refuse(start, 1);
        continue;
      }
      const Member first = member();
      Member last = first;
      if (!rest().starts_with("-]") && take("-")) {
        last = next_is("[&") ? Member() : member();
        if (!first.code || !last.code) refuse(start, 0, " in a class");
      }
      if (ignores_case && (first.has_cases || last.has_cases)) refuse(start, 0, " in a class where case is ignored");
      if (first.code) {
        out_ += spelled(*first.code) + (last.code == first.code ? "" : "-" + spelled(*last.code));
      } else if (!first.is_negated || first.is_one_property()) {
        out_ += first.properties();
      } else {
        refuse(start, 0, " in a class");
      }
    }
  }

  Member member() {
    const size_t start = at_;
    const bool is_escape = take("\\");
    if (at_ == text_.size()) refuse(start);
    char32_t code = next_character(text_, at_);
    if (is_escape && (is_letter(code) || is_digit(code))) {
      const char letter = static_cast<char>(code);
      const bool is_negated = letter < 'a';
      if (letter == 'p' || letter == 'P') return property(start, is_negated);
      // PCRE2's \s has U+180E too.
      if (letter == 's' || letter == 'S')
        return {.set = "\\p{White_Space}", .is_negated = is_negated, .has_cases = is_negated};
      if (letter == 'd' || letter == 'D') return {.set = "\\p{Nd}", .is_negated = is_negated, .has_cases = is_negated};
      if (letter == 'w' || letter == 'W')
        return {.set = std::string(kWordSet), .is_negated = is_negated, .has_cases = true};
      const size_t control = std::string_view("tnrfae").find(letter);
      if (control == std::string_view::npos && letter != 'x' && letter != 'u') refuse(start);
      code = control == std::string_view::npos ? hexadecimal(start, letter) : U"\t\n\r\f\a\x1B"[control];
    }
    return {.code = code, .has_cases = code >= 0x80};
  }

  // \x{H...}, \uHHHH, or \xHH in ASCII: above that, Oniguruma takes it for one byte of a character.
  char32_t hexadecimal(size_t start, char letter) {
    const bool has_braces = letter == 'x' && take("{");
    const std::string_view digits = rest().substr(0, has_braces ? 8 : letter == 'u' ? 4 : 2);
    uint32_t code = 0;
    const size_t count = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr - digits.data();
    at_ += count;
    const bool is_valid = has_braces ? take("}") : letter == 'u' ? count == 4 : code < 0x80;
    if (count == 0 || !is_valid) refuse(start);
    return code;
  }

  Member property(size_t start, bool is_negated) {
    if (!take("{")) refuse(start, 1);
    if (take("^")) is_negated = !is_negated;
    std::string name;
    for (; !take("}"); ++at_) {
      if (next_is(" _-")) continue;
      if (at_ == text_.size() || !is_letter(text_[at_])) refuse(start, 1);
      name += static_cast<char>(text_[at_] | 0x20);
    }
    // Any other name must be a script's. Without "sc:", PCRE2 would add the characters that scripts share.
    const bool is_shared = kSharedProperties.contains(' ' + name + ' ');
    const std::string set = name == "punct"   ? "\\p{P}"
                            : name == "digit" ? "\\p{Nd}"
                            : name == "alnum" ? "\\p{Alphabetic}\\p{Nd}"
                                              : fmt::format("\\p{{{}{}}}", is_shared ? "" : "sc:", name);
    return {.set = set, .is_negated = is_negated, .has_cases = true};
  }

  std::string_view text_;
  size_t at_ = 0, groups_ = 0;
  std::bitset<10> has_ended_;  // by the number of the group
  std::string out_;
  char last_letter_ = 0;  // where case is ignored
};

}  // namespace

std::string to_pcre2_syntax(std::string_view expression) { return Translator(expression).translate(); }

}  // namespace sextant::tokenizer
