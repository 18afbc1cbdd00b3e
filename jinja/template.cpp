// Walks the syntax tree.
#include "jinja/template.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "jinja/builtins.h"
#include "tokenizer/utf8.h"

namespace sextant::jinja {
namespace {

constexpr std::string_view kFunctions[] = {"dict", "namespace", "raise_exception", "range", "strftime_now"};

/// What raise_exception() throws: the template's own words for its user, which need no line number.
struct Raised : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// A loop's pass, a macro's call and a captured block each have variables of their own. An `if` has none.
struct Scope {
  const Scope* outer = nullptr;
  Variables variables;
};

enum class Flow { onward, next_pass, out_of_loop };

Value range(const List& given) {
  const bool has_start = !given[1].is(Type::none);
  const int64_t stop = given[has_start].integer(), step = given[2].is(Type::none) ? 1 : given[2].integer();
  if (step == 0) throw std::invalid_argument("a range has the step 0");
  List numbers;
  for (int64_t at = has_start ? given[0].integer() : 0; step > 0 ? at < stop : at > stop; spend_steps(1)) {
    numbers.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return numbers;
}

Value formatted_time(const Text& format, const std::tm& now) {
  const std::string pattern = to_utf8(format) + ' ';  // so that only a failure gives nothing
  if (pattern.contains("%f")) throw Unsupported("%f in a date");
  char buffer[256];
  const size_t size = pattern.size() < sizeof buffer ? std::strftime(buffer, sizeof buffer, pattern.c_str(), &now) : 0;
  if (size == 0) throw Unsupported("a date of over 254 bytes");
  spend_steps(pattern.size());
  return from_utf8(tokenizer::repaired({buffer, size - 1}), marks_in(format));
}

Value loop_variable(const List& items, int64_t index) {
  static const List keys = [] {
    const TextView names[] = {U"revindex", U"revindex0", U"length", U"previtem", U"nextitem",
                              U"index",    U"first",     U"last",   U"index0"};
    return List(std::begin(names), std::end(names));
  }();
  const int64_t size = std::ssize(items), left = size - index;
  const Value values[] = {left,
                          left - 1,
                          size,
                          index > 0 ? items[index - 1] : Value(),
                          left > 1 ? items[index + 1] : Value(),
                          index + 1,
                          index == 0,
                          left == 1,
                          index};
  Dict members;
  members.reserve(keys.size());
  for (const Value& value : values) members.emplace_back(keys[members.size()], value);
  return members;
}

class Interpreter {
 public:
  Interpreter(const Variables& variables, const std::tm& now) : globals_{.variables = variables}, now_(now) {}

  Text render(const Node& root) {
    Text out;
    run(root, globals_, out);
    return out;
  }

  int line() const { return line_; }

 private:
  Flow run(const Node& node, Scope& scope, Text& out) {
    const Descent descent(depth_);
    const std::vector<Node>& parts = node.parts;
    spend_steps(1);
    switch (node.form) {
      case Form::block:
        for (const Node& part : parts) {
          if (const Flow flow = run(part, scope, out); flow != Flow::onward) return flow;
        }
        break;
      case Form::print:
        append(out, to_text(evaluate(parts[0], scope)));
        break;
      case Form::branches:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (evaluate(parts[i], scope).is_true()) return run(parts[i + 1], scope, out);
        }
        break;
      case Form::loop:
        run_loop(parts, scope, out);
        break;
      case Form::jump:
        return node.name == "break" ? Flow::out_of_loop : Flow::next_pass;
      case Form::set:
        assign(parts[0], evaluate(parts[1], scope), scope);
        break;
      default:  // a macro
        scope.variables[node.name] = Value::function(&node);
    }
    return Flow::onward;
  }

  void run_loop(const std::vector<Node>& parts, const Scope& scope, Text& out) {
    const Value all = evaluate(parts[1], scope).iterated();
    List items;
    for (const Value& item : all.items()) {
      Scope trial{&scope};
      assign(parts[0], item, trial);
      if (evaluate(parts[2], trial).is_true()) items.push_back(item);
    }
    bool finished_a_pass = false;  // Jinja runs `else` also if every pass ended in a jump
    for (int64_t index = 0; index < std::ssize(items); ++index) {
      Scope pass{&scope, {{"loop", loop_variable(items, index)}}};
      assign(parts[0], items[index], pass);
      const Flow flow = run(parts[3], pass, out);
      if (flow == Flow::out_of_loop) break;
      finished_a_pass |= flow == Flow::onward;
    }
    if (Scope otherwise{&scope}; !finished_a_pass) run(parts[4], otherwise, out);
  }

  void assign(const Node& target, Value value, Scope& scope) {
    spend_steps(1);
    if (target.form == Form::variable) {
      scope.variables[target.name] = std::move(value);
    } else if (target.form == Form::attribute) {
      set_member(evaluate(target.parts[0], scope).attributes(), target.value, std::move(value));
    } else {
      const Value all = value.iterated();
      if (all.items().size() != target.parts.size()) value.fail(fmt::format("{} values", target.parts.size()));
      for (size_t i = 0; i < target.parts.size(); ++i) assign(target.parts[i], all.items()[i], scope);
    }
  }

  static Value look_up(const std::string& name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer, spend_characters(name.size())) {
      if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
    }
    return std::ranges::contains(kFunctions, name) ? Value::function(nullptr) : Value::undefined(name);
  }

  Value evaluate(const Node& node, const Scope& scope) {
    const Descent descent(depth_);
    line_ = node.line;
    spend_steps(1);
    if (node.form == Form::constant) return node.value;
    if (node.form == Form::variable) return look_up(node.name, scope);
    if (node.form == Form::list || node.form == Form::tuple || node.form == Form::dict) return collect(node, scope);
    if (node.form == Form::call) return call(node, scope);
    if (node.form == Form::capture) {
      Scope inner{&scope};
      Text out;
      run(node.parts[0], inner, out);
      return out;
    }

    const auto part = [&](size_t index) { return evaluate(node.parts[index], scope); };
    Value first = part(0);
    switch (node.form) {
      case Form::attribute: {
        if (has_method(first, node.name)) return Value::function(nullptr);
        const Value found = first.at(node.value);
        return found.is(Type::undefined) ? Value::undefined(node.name) : found;
      }
      case Form::item: {  // Jinja looks for a method here too, but after the item
        const Value key = part(1), found = first.at(key);
        const bool is_method =
            found.is(Type::undefined) && key.is(Type::text) && has_method(first, to_utf8(to_text(key)));
        return is_method ? Value::function(nullptr) : found;
      }
      case Form::slice:
        return first.slice(part(1), part(2), part(3));
      case Form::filter:
        return apply_filter(node.name, first, arguments(node, scope));
      case Form::test:
        return apply_test(node.name, first, arguments(node, scope));
      case Form::negation:
        return !first.is_true();
      case Form::binary:
        if (node.name == "and" || node.name == "or") return first.is_true() == (node.name == "or") ? first : part(1);
        return apply_operator(node.name, first, part(1));
      case Form::comparison:
        for (size_t i = 1; i < node.parts.size(); ++i) {
          const Value left = std::exchange(first, part(i));
          if (!apply_operator(node.parts[i].name, left, first).is_true()) return false;
        }
        return true;
      case Form::conditional:
        return part(first.is_true() ? 1 : 2);
      default:
        return first;  // a named part
    }
  }

  Value collect(const Node& node, const Scope& scope) {
    List items;
    for (const Node& part : node.parts) items.push_back(evaluate(part, scope));
    if (node.form != Form::dict) return {std::move(items), node.form == Form::list ? Type::list : Type::tuple};
    Dict members;
    for (size_t i = 0; i < items.size(); i += 2) set_member(members, items[i], items[i + 1]);
    return members;
  }

  Arguments arguments(const Node& node, const Scope& scope) {
    Arguments all;
    for (const Node& part : std::span(node.parts).subspan(1)) {
      Value value = evaluate(part, scope);
      if (part.form != Form::named) {
        all.positional.push_back(std::move(value));
      } else if (part.name != "**") {
        all.named.emplace_back(from_utf8(part.name), std::move(value));
      } else {
        spend_steps(value.members().size());
        all.named.append_range(value.members());
      }
    }
    return all;
  }

  Value call(const Node& node, const Scope& scope) {
    const Node& callee = node.parts[0];
    if (callee.form == Form::attribute) {
      const Value object = evaluate(callee.parts[0], scope);
      return apply_method(callee.name, object, arguments(node, scope));
    }
    const Value function = evaluate(callee, scope);
    if (function.is(Type::function) && function.macro()) return call_macro(*function.macro(), arguments(node, scope));
    if (function.is_given() && !function.is(Type::function)) function.fail("a function");
    return call_function(callee.name, arguments(node, scope));
  }

  Value call_macro(const Node& macro, const Arguments& given) {
    const std::span<const Node> parameters = std::span(macro.parts).subspan(1);
    std::vector<std::string_view> names;
    for (const Node& parameter : parameters) names.emplace_back(parameter.name);
    const std::vector<const Value*> matched = given.match(macro.name, names);
    Scope scope{&globals_};
    for (size_t i = 0; i < parameters.size(); ++i) {
      scope.variables[parameters[i].name] = matched[i] != nullptr ? *matched[i] : evaluate(parameters[i], scope);
    }
    return evaluate(macro.parts[0], scope);
  }

  Value call_function(const std::string& name, const Arguments& given) {
    if (name == "range") return range(given.values(name, {{"start", "stop", "step"}}));
    if (name == "raise_exception") throw Raised(to_utf8(to_text(given.values(name, {{"message"}})[0])));
    if (name == "strftime_now") return formatted_time(given.values(name, {{"format"}})[0].text(), now_);
    if (name != "dict" && name != "namespace") throw Unsupported(fmt::format("the function \"{}\"", name));
    Dict members;
    for (const Value& start : given.positional) {
      const Value pairs = (start.is(Type::dict) ? apply_method("items", start, {}) : start).iterated();
      for (const Value& pair : pairs.items()) set_member(members, pair.at(int64_t{0}), pair.at(int64_t{1}));
    }
    for (const auto& [key, value] : given.named) set_member(members, key, value);
    return name == "dict" ? Value(std::move(members)) : Value::name_space(namespaces_.emplace_back(std::move(members)));
  }

  Scope globals_;
  const std::tm& now_;
  std::deque<Dict> namespaces_;  // values only point to these, so one that holds itself is still freed
  int line_ = 1, depth_ = 0;
};

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  if (source.size() > kMaxSourceBytes) {
    throw std::runtime_error(fmt::format("{} is over the limit of {} bytes", name_, kMaxSourceBytes));
  }
  if (!io::is_utf8(source)) throw std::runtime_error(name_ + " is not UTF-8");
  int line = 1;
  const auto placed = [&](const std::exception& error) {
    return std::runtime_error(fmt::format("{}, line {}: {}", name_, line, error.what()));
  };
  try {
    root_ = parse(source, line);
  } catch (const Unsupported& error) {
    throw placed(error);
  } catch (const std::invalid_argument& error) {
    throw placed(error);
  }
}

Text Template::render(const Variables& variables, const std::tm& now, int64_t max_steps) const {
  Interpreter interpreter(variables, now);
  const auto placed = [&](const std::exception& error) {
    return fmt::format("{}, line {}: {}", name_, interpreter.line(), error.what());
  };
  try {
    const Budget budget(max_steps);
    return interpreter.render(root_);
  } catch (const Raised& error) {
    throw std::invalid_argument(fmt::format("the chat template refuses the conversation: {}", error.what()));
  } catch (const Unsupported& error) {
    throw std::runtime_error(placed(error));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(placed(error));
  }
}

}  // namespace sextant::jinja
