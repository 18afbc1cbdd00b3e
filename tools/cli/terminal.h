// Standard output, and text for people.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace sextant::cli {

/// The reader of standard output has gone, which ends the tool quietly.
class ClosedPipe : public std::exception {};

/// Writes to standard output at once.
void print(std::string_view text);

bool output_is_terminal();
/// Of the terminal on standard output or standard error; 80 if there is none.
size_t terminal_columns();

/// `text` with whatever could steer a terminal written out, as in \x1b or \u202e. Characters in `keep` are spared.
std::string printable(std::string_view text, std::string_view keep = "");
/// The columns that printable text takes.
size_t display_width(std::string_view text);
/// The printable text, cut with an ellipsis to at most `columns`.
std::string shortened(std::string_view text, size_t columns);

/// Columns for people. Cells are made printable.
class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);
  void add(std::vector<std::string> cells);
  /// The rows added since the last call, under the headings the first time. Columns never narrow.
  std::string render();

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<size_t> widths_;
  std::vector<bool> align_right_;
};

}  // namespace sextant::cli
