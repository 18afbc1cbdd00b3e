#include "json_row.h"

#include <array>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "io/json.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

// JSON is UTF-8, which a file's name or a client's header need not be.
void append_value(std::string& out, std::string_view text) {
  out += io::is_utf8(text) ? io::json_string(text) : io::json_string(printable(text));
}

void append_value(std::string& out, const JsonRow& row) { out += row.object(); }

template <class T>
  requires std::is_arithmetic_v<T>
void append_value(std::string& out, T value) {
  if (!std::isfinite(value)) {
    out += "null";
    return;
  }
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

template <class T>
void append_value(std::string& out, std::span<const T> values) {
  out += '[';
  for (const T& value : values) {
    if (&value != values.data()) out += ',';
    append_value(out, value);
  }
  out += ']';
}

template <class T>
std::vector<std::span<const T>> rows_of(std::span<const T> values, size_t columns) {
  std::vector<std::span<const T>> rows;
  for (size_t first = 0; first < values.size(); first += columns) rows.push_back(values.subspan(first, columns));
  return rows;
}

}  // namespace

JsonRow& JsonRow::raw(std::string_view key, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_ += io::json_string(key);
  members_ += ':';
  members_ += json;
  return *this;
}

std::string JsonRow::line() const {
  std::string text;
  text.reserve(members_.size() + 3);  // a batch of lines is held at once, so none should have spare capacity
  text.append("{").append(members_).append("}\n");
  return text;
}

template <class T>
JsonRow& JsonRow::add(std::string_view key, const T& value) {
  append_value(raw(key, "").members_, value);
  return *this;
}

JsonRow& JsonRow::text(std::string_view key, std::string_view value) { return add(key, value); }
JsonRow& JsonRow::integer(std::string_view key, int64_t value) { return add(key, value); }
JsonRow& JsonRow::number(std::string_view key, double value) { return add(key, value); }
JsonRow& JsonRow::number(std::string_view key, float value) { return add(key, value); }
JsonRow& JsonRow::boolean(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }
JsonRow& JsonRow::list(std::string_view key, std::span<const int> values) { return add(key, values); }
JsonRow& JsonRow::list(std::string_view key, std::span<const float> values) { return add(key, values); }
JsonRow& JsonRow::list(std::string_view key, std::span<const double> values) { return add(key, values); }
JsonRow& JsonRow::list(std::string_view key, std::span<const std::string> values) { return add(key, values); }
JsonRow& JsonRow::list(std::string_view key, std::span<const JsonRow> values) { return add(key, values); }

JsonRow& JsonRow::matrix(std::string_view key, std::span<const float> values, size_t columns) {
  return add(key, std::span<const std::span<const float>>(rows_of(values, columns)));
}

JsonRow& JsonRow::matrix(std::string_view key, std::span<const double> values, size_t columns) {
  return add(key, std::span<const std::span<const double>>(rows_of(values, columns)));
}

}  // namespace sextant::cli
