#include "jinja/lexer.h"

#include <algorithm>
#include <charconv>

namespace sextant::jinja {
namespace {

constexpr size_t kMaxNameLength = 128;

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }
bool is_letter(char32_t c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : line_(line) {
    source_ = replace(replace(from_utf8(source), U"\r\n", U"\n", -1), U"\r", U"\n", -1);
    if (source_.ends_with('\n')) source_.pop_back();
  }

  std::vector<Token> read() {
    for (read_data(); at_ < source_.size(); read_data()) {
      const char32_t kind = peek(1);
      advance(peek(2) == '-' || peek(2) == '+' ? 3 : 2);
      kind == '#' ? skip_comment() : read_tag(kind == '%');
    }
    add(Token::Kind::end, "");
    return std::move(tokens_);
  }

 private:
  char32_t peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : 0; }
  TextView rest() const { return TextView(source_).substr(at_); }

  TextView advance(size_t count) {
    const TextView passed = rest().substr(0, count);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    at_ += passed.size();
    return passed;
  }

  bool take(TextView text) { return rest().starts_with(text) && !advance(text.size()).empty(); }

  template <class Predicate>
  TextView take_while(Predicate holds) {
    return advance(std::ranges::find_if_not(rest(), holds) - rest().begin());
  }

  void add(Token::Kind kind, std::string spelling, Value value = {}) {
    tokens_.push_back({kind, std::move(spelling), std::move(value), line_});
  }

  void read_data() {
    const bool starts_line = at_ == 0 || source_[at_ - 1] == '\n';
    size_t size = 0;
    const auto opens_tag = [](char32_t c) { return c == '{' || c == '%' || c == '#'; };
    while (size < rest().size() && (peek(size) != '{' || !opens_tag(peek(size + 1)))) ++size;
    TextView data = advance(size);
    if (peek(2) == '-') {
      data = strip(data, nullptr, false, true);
    } else if (!rest().empty() && peek(1) != '{' && peek(2) != '+') {
      const size_t last_line = data.rfind('\n') + 1;
      const bool is_indent = (last_line > 0 || starts_line) && std::ranges::all_of(data.substr(last_line), is_white);
      if (is_indent) data = data.substr(0, last_line);
    }
    if (!data.empty()) add(Token::Kind::data, "", data);
  }

  // Takes the end of a tag, if that is next, and the white space that goes with it.
  bool take_close(const Text& close) {
    const bool is_block = close != U"}}";
    if (take(U'-' + close)) return take_while(is_white), true;
    if (is_block && take(U'+' + close)) return true;
    if (!take(close)) return false;
    if (is_block) take(U"\n");
    return true;
  }

  void skip_comment() {
    const size_t end = rest().find(U"#}");
    if (end == Text::npos) throw std::invalid_argument("a comment is never closed");
    advance(end > 0 ? end - 1 : 0);
    while (!take_close(U"#}")) advance(1);
  }

  void read_tag(bool is_block) {
    add(Token::Kind::symbol, is_block ? "{%" : "{{");
    for (int braces = 0;;) {
      take_while(is_white);
      const int line = line_;
      if (braces == 0 && take_close(is_block ? U"%}" : U"}}")) {
        return tokens_.push_back({Token::Kind::symbol, is_block ? "%}" : "}}", {}, line});
      }
      if (rest().empty()) throw std::invalid_argument("a tag is never closed");
      braces += (peek() == '{') - (peek() == '}');
      if (is_letter(peek())) {
        add(Token::Kind::name, to_utf8(take_while([](char32_t c) { return is_letter(c) || is_digit(c); })));
        if (tokens_.back().spelling.size() > kMaxNameLength) throw Unsupported("a name of over 128 characters");
      } else if (is_digit(peek())) {
        read_number();
      } else if (peek() == '"' || peek() == '\'') {
        read_string();
      } else {
        const bool is_pair =
            peek(1) == '=' ? TextView(U"=!<>").contains(peek()) : peek(1) == peek() && (peek() == '/' || peek() == '*');
        add(Token::Kind::symbol, to_utf8(advance(is_pair ? 2 : 1)));
      }
    }
  }

  void read_number() {
    const size_t start = at_;
    const size_t whole = take_while(is_digit).size();
    const bool is_index = source_[start - 1] == '.';  // as in rows.0.1
    if (!is_index && is_digit(peek(1)) && take(U".")) take_while(is_digit);
    const size_t sign = peek(1) == '-' || peek(1) == '+';
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) advance(1 + sign), take_while(is_digit);
    const std::string digits = to_utf8(TextView(source_).substr(start, at_ - start));
    const auto parsed = [&](auto number) {
      const std::errc error = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec;
      if (error != std::errc()) throw Unsupported("the number " + io::excerpt(digits));
      return Value(number);
    };
    add(Token::Kind::number, "", digits.size() == whole ? parsed(int64_t{}) : parsed(double{}));
  }

  void read_string() {
    const TextView quote = advance(1);
    Text text;
    while (!take(quote)) {
      if (rest().empty()) throw std::invalid_argument("a string is never closed");
      if (!take(U"\\\n")) text += take(U"\\") ? read_escape() : advance(1)[0];
    }
    add(Token::Kind::string, "", std::move(text));
  }

  // What follows a backslash. As in Python, the backslash itself stays if that is no escape.
  char32_t read_escape() {
    if (const size_t index = TextView(U"\\'\"abfnrtv").find(peek()); index != Text::npos) {
      return advance(1), U"\\'\"\a\b\f\n\r\t\v"[index];
    }
    if (peek() == 'N') throw Unsupported("the escape \\N");
    const size_t hex_digits = peek() == 'x' ? 2 : peek() == 'u' ? 4 : peek() == 'U' ? 8 : 0;
    if (hex_digits > 0) advance(1);
    const std::string digits = to_utf8(rest().substr(0, hex_digits > 0 ? hex_digits : 3));
    uint32_t code = 0;
    const size_t count =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits > 0 ? 16 : 8).ptr -
        digits.data();
    if (count < hex_digits || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
      throw std::invalid_argument("an escape in a string names no character");
    }
    return advance(count).empty() ? '\\' : code;
  }

  Text source_;
  size_t at_ = 0;
  int& line_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> read_tokens(std::string_view source, int& line) { return Lexer(source, line).read(); }

}  // namespace sextant::jinja
