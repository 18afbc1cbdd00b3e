#include "jinja/builtins.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>

namespace sextant::jinja {
namespace {

struct Builtin {
  std::vector<std::string_view> parameters;
  Value (*run)(const Value& self, const List& given);
  Value first_default = nullptr;  // the other parameters default to none
};
using Builtins = std::map<std::string_view, Builtin>;
using Self = const Value&;
using Given = const List&;

Value run_builtin(const Builtins& table, std::string_view kind, std::string_view name, Self self,
                  const Arguments& arguments) {
  const auto found = table.find(name);
  if (found == table.end()) throw Unsupported(fmt::format("the {} {}", kind, io::excerpt(name)));
  const auto& [parameters, run, first_default] = found->second;
  List given = arguments.values(name, parameters);
  if (!first_default.is(Type::none) && arguments.match(name, parameters)[0] == nullptr) given[0] = first_default;
  return run(self, given);
}

const Text* text_or_null(const Value& value) { return value.is(Type::none) ? nullptr : &value.text(); }
int64_t limit_of(const Value& value) { return value.is(Type::none) ? -1 : value.integer(); }

template <bool kLeft, bool kRight>
Value stripped(Self self, Given given) {
  return strip(to_text(self), text_or_null(given[0]), kLeft, kRight);
}

template <Capitals kCapitals>
Value recased(Self self, Given) {
  return with_capitals(to_text(self), kCapitals);
}

template <bool kAtStart>
Value has_affix(Self self, Given given) {
  const Value choices = given[0].is(Type::tuple) ? given[0].iterated() : Value(given);
  const TextView text = self.text();
  return std::ranges::any_of(choices.items(), [&](const Value& choice) {
    const size_t size = std::min(choice.text().size(), text.size());
    return same_text(text.substr(kAtStart ? 0 : text.size() - size, size), choice.text());
  });
}

Value replaced(Self self, Given given) {
  return replace(to_text(self), to_text(given[0]), to_text(given[1]), limit_of(given[2]));
}

Value parts_of(Self self, Given given) {
  const std::vector<TextView> parts = split(self.text(), text_or_null(given[0]), limit_of(given[1]));
  return List(parts.begin(), parts.end());
}

// What a filter's `attribute` names in an item: a key, an index, or several with dots between them.
Value attribute_of(Value item, const Value& path) {
  if (!path.is(Type::text)) return path.is(Type::none) ? item : item.at(path);
  const Text dot = U".";
  for (const TextView key : split(path.text(), &dot, -1)) {
    const bool is_index = key.size() == 1 && key[0] >= '0' && key[0] <= '9';
    item = item.at(is_index ? Value(int64_t{key[0] - '0'}) : Value(key));
  }
  return item;
}

Value joined(const Value& parts, const Value& separator, const Value& attribute) {
  const Value all = parts.iterated();
  const Text between = to_text(separator);
  Text text;
  for (const Value& part : all.items()) {
    if (&part != all.items().data()) append(text, between);
    append(text, to_text(attribute_of(part, attribute)));
  }
  return text;
}

List pairs_of(const Value& mapping) {
  List pairs;
  for (const auto& [key, value] : mapping.members()) pairs.emplace_back(List{key, value}, Type::tuple);
  return pairs;
}

List values_of(const Dict& members) { return std::ranges::to<List>(std::views::values(members)); }

Value sort_key(const Value& item, const Value& case_sensitive, const Value& attribute) {
  const Value key = attribute_of(item, attribute);
  return key.is(Type::text) && !case_sensitive.is_true() ? recased<Capitals::none>(key, {}) : key;
}

Value sorted(const Value& items, const Value& reverse, const Value& case_sensitive, const Value& attribute) {
  const Value all = items.iterated();
  Dict keyed;
  for (const Value& item : all.items()) keyed.emplace_back(sort_key(item, case_sensitive, attribute), item);
  sort_by_key(keyed, reverse.is_true());
  return values_of(keyed);
}

Value without_repeats(Self self, Given given) {
  const Value all = self.iterated();
  Dict seen;
  for (const Value& item : all.items()) {
    Value key = sort_key(item, given[0], given[1]);
    if (find_member(seen, key) == nullptr) seen.emplace_back(std::move(key), item);
  }
  return {values_of(seen), Type::iterator};
}

template <bool kFirst>
Value end_item(Self self, Given) {
  const Value all = self.iterated();
  return all.items().empty() ? Value() : kFirst ? all.items().front() : all.items().back();
}

Value reversed(Self self, Given) {
  const Value whole = self.is(Type::text) ? self : Value(self.iterated().items());
  const Value backward = whole.slice(nullptr, nullptr, int64_t{-1});
  return self.is(Type::text) ? backward : Value(backward.items(), Type::iterator);
}

std::optional<double> number_in(const Value& value) {
  if (value.is_number() || value.is(Type::undefined)) return value.number();
  if (!value.is(Type::text)) return std::nullopt;
  const std::string digits = to_utf8(strip(value.text(), nullptr, true, true));
  double number = 0;
  const auto [end, error] =
      std::from_chars(digits.data() + digits.starts_with('+'), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

template <class Number>
Value converted(Self self, Given given) {
  const std::optional<double> number = number_in(self);
  if (!number) return given[0];
  if (std::is_integral_v<Number> && self.is_whole()) return self.integer();
  if (std::is_integral_v<Number> && !(std::abs(*number) < 0x1p53)) throw Unsupported("\"int\" of so large a number");
  return static_cast<Number>(*number);
}

Value marked_safe(Self self, Given) {
  Value text = to_text(self);
  text.is_safe = true;
  return text;
}

Value or_default(Self self, Given given) {
  return self.is(Type::undefined) || (given[1].is_true() && !self.is_true()) ? given[0] : self;
}

Value member_or_default(Self self, Given given) {
  const Value* found = find_member(self.members(), given[0]);
  return found != nullptr ? *found : given[1];
}

const Builtins& filters() {
  static const Builtins table = {
      {"capitalize", {{}, recased<Capitals::first>}},
      {"default", {{"default_value", "boolean"}, or_default, Text()}},
      {"dictsort",
       {{"case_sensitive"},
        [](Self self, Given given) { return sorted(pairs_of(self), false, given[0], int64_t{0}); }}},
      {"first", {{}, end_item<true>}},
      {"float", {{"default"}, converted<double>, 0.0}},
      {"int", {{"default"}, converted<int64_t>, int64_t{0}}},
      {"items",
       {{},
        [](Self self, Given) { return Value(self.is(Type::undefined) ? List() : pairs_of(self), Type::iterator); }}},
      {"join", {{"d", "attribute"}, [](Self self, Given given) { return joined(self, given[0], given[1]); }, Text()}},
      {"last", {{}, end_item<false>}},
      {"length", {{}, [](Self self, Given) { return Value(self.length()); }}},
      {"list", {{}, [](Self self, Given) { return Value(self.iterated().items()); }}},
      {"lower", {{}, recased<Capitals::none>}},
      {"replace", {{"old", "new", "count"}, replaced}},
      {"reverse", {{}, reversed}},
      {"safe", {{}, marked_safe}},
      {"sort",
       {{"reverse", "case_sensitive", "attribute"},
        [](Self self, Given given) { return sorted(self, given[0], given[1], given[2]); }}},
      {"string", {{}, [](Self self, Given) { return self.is(Type::text) ? self : Value(to_text(self)); }}},
      {"title", {{}, recased<Capitals::jinja_words>}},
      {"tojson",
       {{"ensure_ascii", "indent", "separators", "sort_keys"},
        [](Self self, Given given) {
          return Value(to_json(self, given[0].is_true(), given[1], given[2], given[3].is_true()));
        }}},
      {"trim", {{"chars"}, stripped<true, true>}},
      {"unique", {{"case_sensitive", "attribute"}, without_repeats}},
      {"upper", {{}, recased<Capitals::all>}},
  };
  return table;
}

const Builtins& methods_of(const Value& object) {
  static const Builtins of_text = {
      {"capitalize", {{}, recased<Capitals::first>}},
      {"endswith", {{"suffix"}, has_affix<false>}},
      {"join", {{"iterable"}, [](Self self, Given given) { return joined(given[0], self, nullptr); }}},
      {"lower", {{}, recased<Capitals::none>}},
      {"lstrip", {{"chars"}, stripped<true, false>}},
      {"replace", {{"old", "new", "count"}, replaced}},
      {"rstrip", {{"chars"}, stripped<false, true>}},
      {"split", {{"sep", "maxsplit"}, parts_of}},
      {"startswith", {{"prefix"}, has_affix<true>}},
      {"strip", {{"chars"}, stripped<true, true>}},
      {"title", {{}, recased<Capitals::python_words>}},
      {"upper", {{}, recased<Capitals::all>}},
  };
  static const Builtins of_dict = {
      {"get", {{"key", "default"}, member_or_default}},
      {"items", {{}, [](Self self, Given) { return Value(pairs_of(self)); }}},
      {"keys", {{}, [](Self self, Given) { return self.iterated(); }}},
      {"values", {{}, [](Self self, Given) { return Value(values_of(self.members())); }}},
  };
  static const Builtins none;
  return object.is(Type::text) ? of_text : object.is(Type::dict) ? of_dict : none;
}

// The name of a test or a filter is the argument at `index`, and those after it are its own.
std::pair<std::string, Arguments> inner_call(const Arguments& outer, size_t index) {
  if (index >= outer.positional.size()) return {};
  return {to_utf8(to_text(outer.positional[index])),
          {List(outer.positional.begin() + index + 1, outer.positional.end()), outer.named}};
}

// select, reject, selectattr and rejectattr
Value selected(std::string_view name, Self self, const Arguments& arguments) {
  const bool by_attribute = name.ends_with("attr");
  if (by_attribute && arguments.positional.empty()) {
    throw std::invalid_argument(std::string(name) + " has no attribute");
  }
  const auto [test, rest] = inner_call(arguments, by_attribute);
  const Value all = self.is_true() ? self.iterated() : Value(List());
  List kept;
  for (const Value& item : all.items()) {
    const Value subject = by_attribute ? attribute_of(item, arguments.positional[0]) : item;
    const bool holds = test.empty() ? subject.is_true() : apply_test(test, subject, rest);
    if (holds == name.starts_with("select")) kept.push_back(item);
  }
  return {std::move(kept), Type::iterator};
}

Value mapped(Self self, const Arguments& arguments) {
  const auto [filter, rest] = inner_call(arguments, 0);
  if (filter == "map") throw Unsupported("map(\"map\")");
  const List given = filter.empty() ? arguments.values("map", {{"attribute", "default"}}) : List();
  const Value all = self.is_true() ? self.iterated() : Value(List());
  List results;
  for (const Value& item : all.items()) {
    results.push_back(filter.empty() ? attribute_of(item, given[0]) : apply_filter(filter, item, rest));
    if (filter.empty() && results.back().is(Type::undefined) && given[1].is_given()) results.back() = given[1];
  }
  return {std::move(results), Type::iterator};
}

// The tests that take no argument.
bool passes(std::string_view name, Self subject) {
  static const std::map<std::string_view, Type> types = {
      {"undefined", Type::undefined}, {"none", Type::none},   {"boolean", Type::boolean}, {"integer", Type::integer},
      {"float", Type::real},          {"string", Type::text}, {"mapping", Type::dict}};
  const bool is_iterable =
      subject.is(Type::undefined) || subject.is(Type::text) || subject.has_items() || subject.is(Type::dict);
  if (types.contains(name)) return subject.is(types.at(name));
  if (name == "defined") return !subject.is(Type::undefined);
  if (name == "number") return subject.is_number();
  if (name == "true" || name == "false") return subject.is(Type::boolean) && subject.is_true() == (name == "true");
  if (name == "odd" || name == "even") return (subject.integer() % 2 != 0) == (name == "odd");
  if (name == "iterable") return is_iterable;
  if (name == "sequence") return is_iterable && !subject.is(Type::iterator);
  throw Unsupported("the test " + io::excerpt(name));
}

}  // namespace

std::vector<const Value*> Arguments::match(std::string_view name, std::span<const std::string_view> parameters) const {
  spend_steps(parameters.size() * (1 + named.size()));
  if (positional.size() > parameters.size()) {
    throw Unsupported(fmt::format("argument {} of \"{}\"", parameters.size() + 1, name));
  }
  std::vector<const Value*> matched(parameters.size());
  for (size_t i = 0; i < positional.size(); ++i) matched[i] = &positional[i];
  for (const auto& [key, value] : named) {
    const std::string keyword = to_utf8(to_text(key));
    const size_t index = std::ranges::find(parameters, keyword) - parameters.begin();
    if (index == parameters.size() || matched[index] != nullptr) {
      throw Unsupported(fmt::format("the argument {} of \"{}\"", io::excerpt(keyword), name));
    }
    matched[index] = &value;
  }
  return matched;
}

List Arguments::values(std::string_view name, std::span<const std::string_view> parameters) const {
  List all;
  for (const Value* value : match(name, parameters)) all.push_back(value != nullptr ? *value : Value(nullptr));
  return all;
}

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  spend_steps(arguments.positional.size() + arguments.named.size());
  if (name == "map") return mapped(subject, arguments);
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr") {
    return selected(name, subject, arguments);
  }
  if (name == "d") name = "default";
  if (name == "count") name = "length";
  return run_builtin(filters(), "filter", name, subject, arguments);
}

bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  static const std::map<std::string_view, std::string_view> relations = {
      {"eq", "=="}, {"equalto", "=="}, {"==", "=="}, {"ne", "!="}, {"!=", "!="}, {"lt", "<"},  {"<", "<"},
      {"le", "<="}, {"<=", "<="},      {"gt", ">"},  {">", ">"},   {"ge", ">="}, {">=", ">="}, {"in", "in"}};
  const auto other = [&] { return arguments.values(name, {{"other"}})[0]; };
  if (relations.contains(name)) return apply_operator(relations.at(name), subject, other()).is_true();
  if (name == "sameas") return subject.type() == other().type() && subject == other();
  const bool holds = passes(name, subject);
  arguments.match(name, {});  // refuses any
  return holds;
}

Value apply_method(std::string_view name, const Value& object, const Arguments& arguments) {
  if (!object.is_given()) object.fail(fmt::format("something with the method \"{}\"", name));
  return run_builtin(methods_of(object), "method", name, object, arguments);
}

bool has_method(const Value& object, std::string_view name) { return methods_of(object).contains(name); }

}  // namespace sextant::jinja
