#include "jinja/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace sextant::jinja {

Value::Value(Text text) : type_(Type::text) {
  check_length(text.size());
  spend_steps(2);  // for its memory
  spend_characters(text.size());
  data_ = std::make_shared<const Text>(std::move(text));
}

Value::Value(List items, Type type) : type_(type) {
  for (const Value& item : items) enclose(item);
  data_ = std::make_shared<const List>(std::move(items));
}

Value::Value(Dict members) : type_(Type::dict) {
  for (const auto& [key, value] : members) {
    enclose(key);
    enclose(value);
  }
  data_ = std::make_shared<const Dict>(std::move(members));
}

void Value::enclose(const Value& part) {
  spend_steps(1);
  depth_ = std::max<int16_t>(depth_, part.depth_ + 1);
  check_depth(depth_);
}

Value Value::from_json(const io::Json& json, Mark mark) {
  if (!json) return nullptr;
  if (json.is_string()) return from_utf8(json.string(), mark);
  if (json.is_number()) {
    const std::string digits = json.dump();
    if (digits.find_first_of(".eE") != std::string::npos) return json.number();
    if (digits != std::to_string(json.integer())) json.fail("is an integer of over 64 bits");
    return json.integer();
  }
  if (json.is_array()) {
    List items;
    for (const io::Json& item : json.items()) items.push_back(from_json(item, mark));
    return items;
  }
  if (!json.is_object()) return json.boolean();
  Dict members;
  for (const auto& [key, value] : json.members()) members.emplace_back(from_utf8(key, mark), from_json(value, mark));
  return members;
}

void Value::fail(std::string_view wanted) const {
  constexpr const char* kNames[] = {"an undefined value", "none",      "a boolean", "an integer",  "a float",
                                    "a string",           "a list",    "a tuple",   "an iterator", "a mapping",
                                    "a namespace",        "a function"};
  const std::string_view name = is(Type::undefined) ? std::get<std::string_view>(data_) : "";
  if (!name.empty()) throw std::invalid_argument(fmt::format("\"{}\" is undefined", name));
  throw std::invalid_argument(fmt::format("{} stands where {} should", kNames[std::to_underlying(type_)], wanted));
}

int64_t Value::integer() const {
  if (!is_whole()) fail("an integer");
  return std::get<int64_t>(data_);
}

double Value::number() const {
  if (!is_number()) fail("a number");
  return is_whole() ? static_cast<double>(integer()) : std::get<double>(data_);
}

const Text& Value::text() const {
  if (!is(Type::text)) fail("a string");
  return *std::get<std::shared_ptr<const Text>>(data_);
}

const List& Value::items() const {
  if (!has_items()) fail("a list");
  return *std::get<std::shared_ptr<const List>>(data_);
}

const Dict& Value::members() const {
  if (!is(Type::dict)) fail("a mapping");
  return *std::get<std::shared_ptr<const Dict>>(data_);
}

Dict& Value::attributes() const {
  if (!is(Type::name_space)) fail("a namespace");
  return *std::get<Dict*>(data_);
}

const Node* Value::macro() const {
  if (!is(Type::function)) fail("a function");
  return std::get<const Node*>(data_);
}

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (is(Type::iterator) || type_ > Type::dict) return true;
  return is_given() && length() > 0;
}

Value Value::iterated() const {
  if (has_items()) {
    spend_steps(items().size());
    return *this;
  }
  List parts;
  if (is(Type::text)) {
    for (const char32_t character : text()) parts.emplace_back(Text(1, character));
  } else if (is(Type::dict)) {
    for (const auto& [key, value] : members()) parts.push_back(key);
  } else if (!is(Type::undefined)) {
    fail("something to loop over");
  }
  return parts;
}

int64_t Value::length() const {
  if (is(Type::undefined)) return 0;
  if (is(Type::iterator)) fail("a list");
  return is(Type::text) ? std::ssize(text()) : is(Type::dict) ? std::ssize(members()) : std::ssize(items());
}

Value Value::at(const Value& key) const {
  if (is(Type::undefined)) fail("a mapping or a list");
  if (is(Type::dict) || is(Type::name_space)) {
    const Value* found = find_member(is(Type::dict) ? members() : attributes(), key);
    return found != nullptr ? *found : Value();
  }
  if (!key.is_whole() || type_ < Type::text || type_ > Type::tuple) return {};
  const int64_t index = key.integer() + (key.integer() < 0 ? length() : 0);
  if (index < 0 || index >= length()) return {};
  return is(Type::text) ? Value(Text(1, text()[index])) : items()[index];
}

Value Value::slice(const Value& start, const Value& stop, const Value& step) const {
  const int64_t size = length();
  const int64_t stride = step.is(Type::none) ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) throw std::invalid_argument("a slice has the step 0");
  const int64_t lowest = stride > 0 ? 0 : -1, highest = lowest + size;
  const auto place = [&](const Value& index, bool at_front) {
    if (index.is(Type::none)) return at_front ? lowest : highest;
    return std::clamp(index.integer() + (index.integer() < 0 ? size : 0), lowest, highest);
  };
  const auto pick = [first = place(start, stride > 0), end = place(stop, stride < 0), stride]<class T>(const T& whole) {
    T part;
    for (int64_t at = first; stride > 0 ? at < end : at > end; at += stride) part.push_back(whole[at]);
    return part;
  };
  return is(Type::text) ? Value(pick(text())) : Value(pick(items()), type_);
}

bool Value::contains(const Value& item) const {
  if (is(Type::text)) return find_text(text(), item.text()) != Text::npos;
  return std::ranges::contains(iterated().items(), item);
}

bool Value::operator==(const Value& other) const {
  spend_steps(1);
  if (is_number() && other.is_number()) return compare(other) == 0;
  if (type_ != other.type_) return false;
  if (is(Type::text)) return same_text(text(), other.text());
  if (is(Type::list) || is(Type::tuple)) return items() == other.items();
  if (!is(Type::dict)) return !is_given() || data_ == other.data_;
  return length() == other.length() && std::ranges::all_of(members(), [&](const auto& member) {
           const Value* found = find_member(other.members(), member.first);
           return found != nullptr && *found == member.second;
         });
}

std::partial_ordering Value::compare(const Value& other) const {
  spend_steps(1);
  if (is_whole() && other.is_whole()) return integer() <=> other.integer();
  if (is_number()) return number() <=> other.number();
  if (is(Type::text)) {
    const Text &a = text(), &b = other.text();
    spend_characters(std::min(a.size(), b.size()));
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                  [](char32_t x, char32_t y) { return unmarked(x) <=> unmarked(y); });
  }
  const auto [a, b] = std::ranges::mismatch(items(), other.items());
  return a != items().end() && b != other.items().end() ? a->compare(*b) : length() <=> other.length();
}

const Value* find_member(const Dict& members, const Value& key) {
  for (const auto& member : std::views::reverse(members)) {  // of two equal keys in JSON, the last counts
    if (member.first == key) return &member.second;
  }
  return nullptr;
}

void set_member(Dict& members, Value key, Value value) {
  const auto found = std::ranges::find(members, key, &Dict::value_type::first);
  if (found == members.end()) {
    members.emplace_back(std::move(key), std::move(value));
  } else {
    found->second = std::move(value);
  }
}

void sort_by_key(Dict& members, bool descending) {
  // A NaN has no place in an order, and the standard sorts may leave their range without one.
  const auto before = [&](const Value& a, const Value& b) {
    const std::partial_ordering order = a.compare(b);
    if (order == std::partial_ordering::unordered) throw Unsupported("sorting NaN");
    return descending ? order > 0 : order < 0;
  };
  std::ranges::stable_sort(members, before, &Dict::value_type::first);
}

}  // namespace sextant::jinja
