#include "records/csv_row.h"

#include "records/lines.h"

namespace sextant::cli {

constexpr size_t kMostCells = 1 << 16;  // the rest of a line is one cell, which bounds the memory that it takes

// Moves the line up to the closing quote into the last cell, or all of it if there is none.
bool CsvRow::take_quoted(std::string_view& line) {
  for (size_t quote = 0; (quote = line.find('"')) != std::string_view::npos;) {
    const bool is_doubled = line.substr(quote).starts_with("\"\"");
    cells_.back() += line.substr(0, is_doubled ? quote + 1 : quote);
    line.remove_prefix(quote + (is_doubled ? 2 : 1));
    if (!is_doubled) return true;
  }
  cells_.back().append(line) += '\n';
  return false;
}

bool CsvRow::add_line(std::string_view line) {
  if (!in_quotes_) {
    cells_.clear();
    bytes_ = 0;
    has_stray_quote_ = false;
  }
  bytes_ += line.size() + 1;
  const auto up_to_delimiter = [&] { return line.substr(0, line.find(delimiter_)); };
  while (true) {
    const std::string_view cell_start = line;
    const bool starts_here = !in_quotes_;
    if (starts_here && cells_.size() == kMostCells) {
      cells_.emplace_back(line);
      return true;
    }
    if (starts_here) {
      in_quotes_ = trimmed(up_to_delimiter()).starts_with('"');
      cells_.emplace_back(in_quotes_ ? "" : up_to_delimiter());
      if (in_quotes_) line.remove_prefix(line.find('"') + 1);
    }
    if (in_quotes_) {
      if (!take_quoted(line)) return false;
      in_quotes_ = false;
      if (!trimmed(up_to_delimiter()).empty()) {
        // Files with tabs or one column are often written with no quoting, so that `"No," he said` is just text.
        const bool is_text = starts_here && (delimiter_ == '\t' || delimiter_ == kNoDelimiter);
        if (is_text && cell_start.find(delimiter_) >= cell_start.size() - line.size()) {
          cells_.back() = cell_start.substr(0, cell_start.find(delimiter_));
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
