#include "terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "messages.h"

namespace sextant::cli {
namespace {

struct Character {
  int32_t code = -1;  // -1 for a byte that is not UTF-8
  std::string_view bytes;
};

Character take_character(std::string_view& text) {
  Character character;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character.code);
  character.bytes = text.substr(0, std::max<ptrdiff_t>(size, 1));
  text.remove_prefix(character.bytes.size());
  return character;
}

// Controls, and the characters that reverse the direction of what follows.
bool steers_terminal(int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void print(std::string_view text) {
  if (output_is_terminal()) ProgressBar::erase();
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw ClosedPipe();
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

bool output_is_terminal() {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  return is_terminal;
}

size_t terminal_columns() {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (winsize size{}; ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col > 1) return size.ws_col;
  }
  return 80;
}

std::string printable(std::string_view text, std::string_view keep) {
  std::string safe;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code >= 0 && (!steers_terminal(code) || keep.contains(bytes))) {
      safe += bytes;
    } else if (code == '\n' || code == '\t' || code == '\r') {
      safe += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
    } else if (code < 0x20) {
      safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0]));
    } else {
      safe += fmt::format("\\u{:04x}", code);
    }
  }
  return safe;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(take_character(text).code);
  return width;
}

std::string shortened(std::string_view text, size_t columns) {
  std::string kept;
  size_t width = 0, before_ellipsis = 0;
  while (!text.empty()) {
    const std::string next = printable(take_character(text).bytes);
    width += display_width(next);
    if (width > columns) return kept.substr(0, before_ellipsis) + "…";
    kept += next;
    if (width < columns) before_ellipsis = kept.size();
  }
  return kept;
}

Table::Table(std::vector<std::string> headings) : widths_(headings.size()) {
  for (std::string& heading : headings) {
    align_right_.push_back(heading.starts_with('>'));
    if (align_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(widths_.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = printable(cells[column]);
    widths_[column] = std::max(widths_[column], display_width(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::render() {
  std::string text;
  for (const auto& cells : rows_) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths_[column] - display_width(cells[column]), ' ');
      line += (align_right_[column] ? padding + cells[column] : cells[column] + padding) + "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  rows_.clear();
  return text;
}

}  // namespace sextant::cli
