// Python's arithmetic and comparisons.
#include "jinja/value.h"

namespace sextant::jinja {
namespace {

int64_t integer_arithmetic(std::string_view name, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  if (name == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (name == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (name == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (overflows = a == INT64_MIN && b == -1; !overflows) {
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);  // C++ rounds toward zero
    result = name == "//" ? a / b - rounds_down : a % b + (rounds_down ? b : 0);
  }
  if (overflows) throw Unsupported("an integer of over 64 bits");
  return result;
}

Value arithmetic(std::string_view name, const Value& left, const Value& right) {
  const double a = left.number(), b = right.number();
  if (b == 0 && (name.starts_with('/') || name == "%")) throw std::invalid_argument("it divides by zero");
  if (name == "/") return a / b;
  if (left.is_whole() && right.is_whole()) return integer_arithmetic(name, left.integer(), right.integer());
  if (name == "//" || name == "%") throw Unsupported(std::string(name) + " on a float");
  return name == "+" ? a + b : name == "-" ? a - b : a * b;
}

Value concatenated(const Value& left, const Value& right) {
  if (left.is_safe || right.is_safe) throw Unsupported("+ after the filter \"safe\"");
  if (left.is(Type::text)) return left.text() + right.text();
  if (left.type() != right.type()) right.fail("a list of the same kind");
  List items = left.items();
  items.append_range(right.items());
  return {std::move(items), left.type()};
}

Value repeated(const Value& part, int64_t times) {
  Text text;
  List items;
  for (int64_t done = 0; done < times && part.length() > 0; ++done) {
    if (part.is(Type::text)) {
      append(text, part.text());
    } else {
      spend_steps(part.items().size());
      items.append_range(part.items());
    }
  }
  return part.is(Type::text) ? Value(std::move(text)) : Value(std::move(items), part.type());
}

}  // namespace

Value apply_operator(std::string_view name, const Value& left, const Value& right) {
  if (name == "==" || name == "!=") return (left == right) == (name == "==");
  if (name == "in" || name == "not in") return right.contains(left) == (name == "in");
  if (name == "<") return left.compare(right) < 0;
  if (name == "<=") return left.compare(right) <= 0;
  if (name == ">") return left.compare(right) > 0;
  if (name == ">=") return left.compare(right) >= 0;
  if (name == "~") return to_text(left) + to_text(right);
  const auto is_sequence = [](const Value& value) { return value.type() >= Type::text && value.type() <= Type::tuple; };
  if (name == "+" && is_sequence(left)) return concatenated(left, right);
  if (name == "*" && is_sequence(left)) return repeated(left, right.integer());
  if (name == "*" && is_sequence(right)) return repeated(right, left.integer());
  if (name == "%" && left.is(Type::text)) throw Unsupported("formatting with %");
  return arithmetic(name, left, right);
}

}  // namespace sextant::jinja
