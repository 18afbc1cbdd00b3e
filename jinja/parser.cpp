// Recursive descent through Jinja's grammar.
#include "jinja/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "jinja/lexer.h"

namespace sextant::jinja {
namespace {

using Words = std::initializer_list<std::string_view>;

// The operators that group from the left, loosest first. `not` and the comparisons have the empty level.
constexpr std::array<std::string_view, 4> kLevels[] = {{"or"}, {"and"}, {}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}};

class Parser {
 public:
  Parser(std::string_view source, int& line) : tokens_(read_tokens(source, line)), line_(line) {}

  // Statements up to one of the tags `ends`, whose name is then next; with none, up to the end of the template.
  Node block(Words ends) {
    const Descent descent(depth_);
    Node all = make(Form::block);
    while (next().kind != Token::Kind::end) {
      if (next().kind == Token::Kind::data) {
        add(all, make(Form::print, "", constant(advance().value)));
      } else if (take("{{")) {
        add(all, make(Form::print, "", expressions()));
        expect("}}");
      } else {
        expect("{%");
        if (sees(ends)) return all;
        add(all, statement());
        expect("%}");
      }
    }
    if (ends.size() > 0) fail(fmt::format("{{% {} %}}", *ends.begin()));
    return all;
  }

 private:
  const Token& next(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& advance() {
    line_ = next().line;
    return tokens_[std::min(at_++, tokens_.size() - 1)];
  }
  bool sees(Words words) const { return std::ranges::contains(words, next().spelling); }
  bool take(std::string_view word) { return sees({word}) && (advance(), true); }
  void expect(std::string_view word) {
    if (!take(word)) fail(io::json_string(word));
  }
  std::string name() {
    if (next().kind != Token::Kind::name) fail("a name");
    return advance().spelling;
  }
  [[noreturn]] void fail(std::string_view wanted) {
    const Token& found = advance();
    const char* unspelled = found.kind == Token::Kind::end ? "the end" : "a literal";
    throw std::invalid_argument(fmt::format("{} stands where {} should",
                                            found.spelling.empty() ? unspelled : io::excerpt(found.spelling), wanted));
  }

  static void add(Node& node, Node part) {
    node.depth = std::max(node.depth, part.depth + 1);
    check_depth(node.depth);
    node.parts.push_back(std::move(part));
  }
  template <class... Parts>
  Node make(Form form, std::string name = "", Parts... parts) const {
    Node node{.form = form, .name = std::move(name), .line = line_};
    (add(node, std::move(parts)), ...);
    return node;
  }
  Node constant(Value value) const { return {.value = std::move(value), .line = line_}; }

  // Reads parts with commas between them, up to and including `close`.
  template <class Read>
  void until(std::string_view close, Read read_part) {
    while (!take(close)) {
      read_part();
      if (!sees({close})) expect(",");
    }
  }

  // ---- Statements. Each stops before the "%}" of its last tag.

  Node statement() {
    const std::string tag = name();
    if (tag == "if") return branches();
    if (tag == "for") return loop();
    if (tag == "set") return assignment();
    if (tag == "macro") return macro();
    if (tag == "generation") return make(Form::print, "", capture("endgeneration"));  // it only marks text for training
    if ((tag == "break" || tag == "continue") && in_loop_) return make(Form::jump, tag);
    if (tag.starts_with("end") || tag.starts_with("el") || tag == "break" || tag == "continue") {
      throw std::invalid_argument(fmt::format("the tag \"{}\" is out of place", tag));
    }
    throw Unsupported(fmt::format("the tag \"{}\"", tag));
  }

  Node body(Words ends) {
    expect("%}");
    return block(ends);
  }

  // A body with variables of its own.
  Node scope(Words ends, bool is_loop) {
    const bool was_top = std::exchange(at_top_, false), was_in_loop = std::exchange(in_loop_, is_loop);
    Node node = body(ends);
    at_top_ = was_top;
    in_loop_ = was_in_loop;
    return node;
  }

  Node capture(std::string_view end) {
    Node node = make(Form::capture, "", scope({end}, false));
    expect(end);
    return node;
  }

  Node branches() {
    Node node = make(Form::branches);
    do {
      add(node, expressions());
      add(node, body({"endif", "elif", "else"}));
    } while (take("elif"));
    if (take("else")) {
      add(node, constant(true));
      add(node, body({"endif"}));
    }
    expect("endif");
    return node;
  }

  Node target() {
    const Descent descent(depth_);
    Node names = make(Form::tuple);
    do {
      const bool nested = take("(");
      add(names, nested ? target() : make(Form::variable, name()));
      if (nested) expect(")");
    } while (take(","));
    return names.parts.size() == 1 ? std::move(names.parts[0]) : std::move(names);
  }

  Node loop() {
    Node node = make(Form::loop, "", target());
    expect("in");
    add(node, operation());
    add(node, take("if") ? expression() : constant(true));
    if (take("recursive")) throw Unsupported("a recursive loop");
    add(node, scope({"endfor", "else"}, true));
    add(node, take("else") ? scope({"endfor"}, false) : make(Form::block));
    expect("endfor");
    return node;
  }

  Node assignment() {
    Node place = target();
    if (take(".")) place = attribute(std::move(place));
    Node node = make(Form::set, "", std::move(place));
    add(node, take("=") ? expressions() : capture("endset"));
    return node;
  }

  Node macro() {
    if (!at_top_) throw Unsupported("a macro inside a loop or a macro");
    Node node = make(Form::macro, name(), Node());
    expect("(");
    until(")", [&] {
      const std::string parameter = name();
      add(node, make(Form::named, parameter, take("=") ? expression() : constant({})));
    });
    node.parts[0] = capture("endmacro");
    return node;
  }

  // ---- Expressions, loosest first

  // One, or a tuple of those with commas between them.
  Node expressions() {
    Node first = expression();
    if (!sees({","})) return first;
    Node tuple = make(Form::tuple, "", std::move(first));
    while (take(",") && !sees({")", "}}", "%}"})) add(tuple, expression());
    return tuple;
  }

  Node expression() {
    const Descent descent(depth_);
    Node node = operation();
    while (take("if")) {
      node = make(Form::conditional, "", operation(), std::move(node));
      add(node, take("else") ? expression() : constant({}));
    }
    return node;
  }

  Node operation(size_t level = 0) {
    const Descent descent(depth_);
    if (level == std::size(kLevels)) return filtered(unary());
    if (kLevels[level][0].empty()) return take("not") ? make(Form::negation, "", operation(level)) : comparison(level);
    Node node = operation(level + 1);
    while (!next().spelling.empty() && std::ranges::contains(kLevels[level], next().spelling)) {
      node = make(Form::binary, advance().spelling, std::move(node));
      add(node, operation(level + 1));
    }
    if (take("**")) throw Unsupported("the operator **");
    return node;
  }

  Node comparison(size_t level) {
    Node node = make(Form::comparison, "", operation(level + 1));
    while (sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && next(1).spelling == "in")) {
      std::string relation = take("not") ? "not " : "";
      relation += advance().spelling;
      add(node, make(Form::named, relation, operation(level + 1)));
    }
    return node.parts.size() == 1 ? std::move(node.parts[0]) : std::move(node);
  }

  Node filtered(Node node) {
    while (sees({"|", "is"})) {
      const bool is_test = advance().spelling == "is", negated = is_test && take("not");
      node = make(is_test ? Form::test : Form::filter, name(), std::move(node));
      const bool starts_value =
          next().kind == Token::Kind::symbol ? sees({"[", "{"}) : !sees({"and", "or", "else", "if"});
      if (take("(")) {
        arguments(node);
      } else if (is_test && starts_value) {
        add(node, postfix(primary()));
      }
      if (negated) node = make(Form::negation, "", std::move(node));
    }
    return node;
  }

  Node unary() {
    const Descent descent(depth_);
    if (!sees({"-", "+"})) return postfix(primary());
    const int64_t sign = advance().spelling == "-" ? -1 : 1;
    // As sign * (x - 0). The subtraction refuses what is no number, which a product would repeat.
    return make(Form::binary, "*", constant(sign), make(Form::binary, "-", unary(), constant(int64_t{0})));
  }

  Node postfix(Node node) {
    for (;;) {
      if (take(".")) {
        const bool is_index = next().kind == Token::Kind::number;
        node = is_index ? make(Form::item, "", std::move(node), primary()) : attribute(std::move(node));
      } else if (take("[")) {
        node = subscript(std::move(node));
      } else if (take("(")) {
        node = make(Form::call, "", std::move(node));
        arguments(node);
      } else {
        return node;
      }
    }
  }

  Node attribute(Node object) {
    Node node = make(Form::attribute, name(), std::move(object));
    node.value = from_utf8(node.name);
    return node;
  }

  Node subscript(Node object) {
    Node node = make(Form::item, "", std::move(object), sees({":"}) ? constant(nullptr) : expression());
    if (sees({":"})) node.form = Form::slice;
    while (node.form == Form::slice && node.parts.size() < 4) {
      add(node, take(":") && !sees({":", "]"}) ? expression() : constant(nullptr));
    }
    expect("]");
    return node;
  }

  void arguments(Node& call) {
    until(")", [&] {
      if (take("*")) throw Unsupported("passing a list with *");
      if (take("**")) return add(call, make(Form::named, "**", expression()));
      if (next(1).spelling != "=") return add(call, expression());
      const std::string keyword = name();
      expect("=");
      add(call, make(Form::named, keyword, expression()));
    });
  }

  Node primary() {
    if (take("true") || take("True")) return constant(true);
    if (take("false") || take("False")) return constant(false);
    if (take("none") || take("None")) return constant(nullptr);
    if (next().kind == Token::Kind::name) return make(Form::variable, name());
    if (next().kind == Token::Kind::number) return constant(advance().value);
    if (next().kind == Token::Kind::string) {
      Text text;
      while (next().kind == Token::Kind::string) text += advance().value.text();
      return constant(std::move(text));
    }
    Node node = make(sees({"["}) ? Form::list : sees({"{"}) ? Form::dict : Form::tuple);
    if (take("[")) {
      until("]", [&] { add(node, expression()); });
    } else if (take("{")) {
      until("}", [&] {
        add(node, expression());
        expect(":");
        add(node, expression());
      });
    } else if (take("(")) {
      if (!sees({")"})) node = expressions();
      expect(")");
    } else {
      fail("a value");
    }
    return node;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int& line_;
  int depth_ = 0;
  bool at_top_ = true, in_loop_ = false;
};

}  // namespace

Node parse(std::string_view source, int& line) { return Parser(source, line).block({}); }

}  // namespace sextant::jinja
