#include "records/csv_row.h"

#include <algorithm>

#include "records/lines.h"

namespace sextant::cli {

constexpr size_t kMaxCells = 1 << 16;  // the rest of a line is one cell, which bounds the memory that it takes

CsvRow CsvRow::without_quoting() const {
  CsvRow row(delimiter_, is_spaced_);
  row.has_quoting_ = false;
  return row;
}

size_t CsvRow::used_cells() const {
  const auto is_used = [](const std::string& cell) { return !trimmed(cell).empty(); };
  return cells_.rend() - std::find_if(cells_.rbegin(), cells_.rend(), is_used);
}

// Moves the line up to the closing quote into the last cell, or all of it if there is none.
bool CsvRow::take_quoted(std::string_view& line) {
  for (size_t quote = 0; (quote = line.find('"')) != std::string_view::npos;) {
    const bool is_doubled = line.substr(quote).starts_with("\"\"");
    cells_.back() += line.substr(0, is_doubled ? quote + 1 : quote);
    line.remove_prefix(quote + (is_doubled ? 2 : 1));
    if (!is_doubled) return true;
    has_doubled_quote_ = true;
  }
  cells_.back() += line;
  return false;
}

bool CsvRow::add_line(std::string_view line, std::string_view line_break) {
  if (in_quotes_) {
    cells_.back() += line_break;
  } else {
    cells_.clear();
    bytes_ = quoted_cells_ = 0;
    has_stray_quote_ = has_bare_quote_ = has_doubled_quote_ = false;
  }
  bytes_ += line.size() + 1;
  const auto up_to_delimiter = [&] { return line.substr(0, line.find(delimiter_)); };
  while (true) {
    const std::string_view cell_start = line;
    const bool starts_here = !in_quotes_;
    if (starts_here && cells_.size() == kMaxCells) {
      cells_.emplace_back(line);
      return true;
    }
    if (starts_here) {
      const std::string_view cell = up_to_delimiter();
      in_quotes_ = has_quoting_ && trimmed(cell).starts_with('"');
      cells_.emplace_back(in_quotes_ ? "" : cell);
      line.remove_prefix(in_quotes_ ? line.find('"') + 1 : cell.size());
      quoted_cells_ += in_quotes_ ? 1 : 0;
      has_bare_quote_ |= has_quoting_ && !in_quotes_ && cell.contains('"');
    }
    if (in_quotes_) {
      if (!take_quoted(line)) return false;
      in_quotes_ = false;
      if (!trimmed(up_to_delimiter()).empty()) {
        // Files with tabs or one column are often written with no quoting, so that `"No," he said` is just text.
        const bool is_text = starts_here && (delimiter_ == '\t' || delimiter_ == kNoDelimiter);
        if (is_text && cell_start.find(delimiter_) >= cell_start.size() - line.size()) {
          cells_.back() = cell_start.substr(0, cell_start.find(delimiter_));
          has_bare_quote_ = true;
          --quoted_cells_;
        } else {
          has_stray_quote_ = true;
        }
      }
    }
    const size_t next = line.find(delimiter_);
    if (next == std::string_view::npos) return true;
    line.remove_prefix(next + 1);
    if (is_spaced_ && line.starts_with(' ')) line.remove_prefix(1);
  }
}

}  // namespace sextant::cli
