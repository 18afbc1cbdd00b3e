#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sextant::cli {

/// One JSON object, with its members in the order added. Numbers take the fewest digits that read back exactly, and
/// one that is not finite is null. A text that is not UTF-8 is made printable().
class JsonRow {
 public:
  JsonRow& text(std::string_view key, std::string_view value);
  JsonRow& integer(std::string_view key, int64_t value);
  JsonRow& number(std::string_view key, double value);
  JsonRow& number(std::string_view key, float value);
  JsonRow& boolean(std::string_view key, bool value);
  JsonRow& list(std::string_view key, std::span<const int> values);
  JsonRow& list(std::string_view key, std::span<const float> values);
  JsonRow& list(std::string_view key, std::span<const double> values);
  JsonRow& list(std::string_view key, std::span<const std::string> values);
  JsonRow& list(std::string_view key, std::span<const JsonRow> values);
  /// A list of lists, each of `columns` values.
  JsonRow& matrix(std::string_view key, std::span<const float> values, size_t columns);
  JsonRow& matrix(std::string_view key, std::span<const double> values, size_t columns);
  /// `json` is JSON already, such as another row's object().
  JsonRow& raw(std::string_view key, std::string_view json);

  std::string object() const { return "{" + members_ + "}"; }
  std::string line() const;

 private:
  template <class T>
  JsonRow& add(std::string_view key, const T& value);

  std::string members_;
};

}  // namespace sextant::cli
