#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sextant::cli {

/// Splits lines into the cells of one row after another. A quoted cell may hold the delimiter, "" and line breaks.
class CsvRow {
 public:
  /// No line holds it, so that the whole line is one cell.
  static constexpr char kNoDelimiter = '\n';

  /// `is_spaced`: a space follows each delimiter, and is no part of the cell.
  explicit CsvRow(char delimiter, bool is_spaced = false) : delimiter_(delimiter), is_spaced_(is_spaced) {}

  /// Returns whether the row is whole. The line after that starts a new row.
  bool add_line(std::string_view line);

  const std::vector<std::string>& cells() const { return cells_; }
  char delimiter() const { return delimiter_; }
  size_t bytes() const { return bytes_; }
  /// A quoted cell went on after its closing quote.
  bool has_stray_quote() const { return has_stray_quote_; }

 private:
  bool take_quoted(std::string_view& line);

  char delimiter_;
  bool is_spaced_;
  std::vector<std::string> cells_;
  size_t bytes_ = 0;
  bool in_quotes_ = false, has_stray_quote_ = false;
};

}  // namespace sextant::cli
