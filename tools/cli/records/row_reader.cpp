#include "records/row_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <tuple>

#include "io/json.h"

namespace sextant::cli {
namespace {

constexpr size_t kMaxLookAheadBytes = 1 << 20;
constexpr size_t kMinExcelRows = 8;  // fewer could be lines of dialogue that happen to hold commas
constexpr std::string_view kDigits = "0123456789";

// As "doc-10" follows "doc-9".
bool follows(std::string_view before, std::string_view after) {
  const auto split = [](std::string_view key) {
    const size_t end = key.find_last_of(kDigits) + 1, start = key.substr(0, end).find_last_not_of(kDigits) + 1;
    uint64_t number = 0;
    std::from_chars(key.data() + start, key.data() + end, number);
    return std::tuple(key.substr(0, start), number, key.substr(end));
  };
  const auto [prefix, number, suffix] = split(before);
  return split(after) == std::tuple(prefix, number + 1, suffix) && suffix != before;
}

}  // namespace

RowReader::RowReader(Lines& lines, Table table)
    : lines_(lines),
      table_(std::move(table)),
      quoted_(table_.row),
      typed_(table_.row.without_quoting()),
      header_ends_in_cr_(lines.ended_in_cr()) {}

const CsvRow& RowReader::read(std::string_view line) {
  const size_t first_line = lines_.number();
  row_break_ = lines_.break_before();
  const CsvRow* row = &quoted_;
  if (table_.quoting == Quoting::csv) {
    read_quoted(line);
  } else if (table_.quoting == Quoting::none || !line.contains('"')) {
    is_unlike_excel_ = is_unlike_excel_ || line.contains(',');
    typed_.add_line(line);
    row = &typed_;
  } else {
    const std::string first(line);
    const Lines::Bookmark after_first(lines_);
    Sign sign = examine(first);
    if (sign >= Sign::escaped && doubtful_line_ == 0) doubtful_line_ = first_line;
    if (sign >= Sign::escaped && !seems_typed_ && !seems_quoted_) {
      after_first.go_back();
      settle(first);
      after_first.go_back();
      sign = examine(first);
    }
    if (sign == Sign::only_typed && seems_quoted_) {
      after_first.go_back();  // in a quoted file this is an error, which read_quoted reports
      read_quoted(first);
    } else if (seems_typed_ && seems_quoted_ && doubtful_line_ != 0) {
      fail_both_ways();
    } else if (sign == Sign::only_typed || (sign >= Sign::escaped && seems_typed_)) {
      after_first.go_back();
      typed_.add_line(first);
      row = &typed_;
    }
  }

  const std::vector<std::string>& cells = row->cells();
  if (!is_row(*row) && row->used_cells() > 0) {
    lines_.blame(fmt::format("the row has {} cell{} and the header has {}; a text that holds a line break or {} needs "
                             "quotes around it{}",
                             cells.size(), cells.size() == 1 ? "" : "s", table_.columns,
                             io::json_string(std::string(1, row->delimiter())),
                             seems_typed_ || table_.quoting == Quoting::none ? ", and --quoting csv" : ""),
                 first_line);
  }
  return *row;
}

void RowReader::read_quoted(std::string_view line) {
  const size_t first_line = lines_.number();
  quoted_.abandon();
  const Lines::Bookmark after_first(lines_);
  bool is_closed = quoted_.add_line(line);
  while (!is_closed && quoted_.bytes() <= kMaxRecordBytes && quoted_.cells().size() <= table_.columns &&
         lines_.next(line)) {
    is_closed = continue_quoted(line);
  }
  if (is_closed && !quoted_.has_stray_quote()) return;
  after_first.go_back();  // the lines that the quote took in may be good rows
  lines_.blame(fmt::format("a quote is never closed{}; if quotes are part of the text, add --quoting none",
                           is_closed ? ", or one inside a quoted cell is not doubled (\"\")" : ""),
               first_line);
}

// A break like those between the rows is LF, however the file was saved. Any other is the text's own.
bool RowReader::continue_quoted(std::string_view line) {
  return quoted_.add_line(line, lines_.break_before() == row_break_ ? "\n" : lines_.break_before());
}

// Reads the row into quoted_, and notes what it shows of the file's kind.
RowReader::Sign RowReader::examine(std::string_view line) {
  quoted_.abandon();
  bool is_closed = quoted_.add_line(line);
  seems_typed_ |= quoted_.has_bare_quote();
  if (quoted_.quoted_cells() == 0) return Sign::none;

  std::vector<std::string> keys;  // of the lines, each taken as a row
  bool all_stand_alone = true, all_are_full = true, breaks_differ = !is_closed;
  while (true) {
    if (all_stand_alone && !trimmed(line).empty()) {
      all_stand_alone = stands_alone(line);
      all_are_full &= typed_.cells().size() == table_.columns;
      const size_t key = table_.key_column.value_or(table_.columns);
      keys.emplace_back(key < typed_.cells().size() ? typed_.cells()[key] : "");
    }
    // Python and Excel end rows with CRLF, and leave the LF in a cell as it is.
    breaks_differ &= (lines_.ended_in_cr() == header_ends_in_cr_) == is_closed;
    const bool is_settled = seems_typed_ && !seems_quoted_ && all_stand_alone;
    if (is_settled && (keys.size() > 1 || (!is_closed && lines_.has_paused()))) return Sign::only_typed;
    if (is_closed) break;
    if (quoted_.bytes() > kMaxRecordBytes || quoted_.cells().size() > table_.columns || !lines_.next(line)) break;
    is_closed = continue_quoted(line);
  }
  if (!is_closed || quoted_.has_stray_quote() || !is_row(quoted_)) {
    seems_quoted_ |= !is_closed && !table_.is_tsv && !seems_typed_;
    seems_typed_ = true;
    return Sign::only_typed;
  }

  const auto any_cell_holds = [&](char letter) {
    return std::ranges::any_of(quoted_.cells(), [&](const std::string& cell) { return cell.contains(letter); });
  };
  const bool is_all_quoted = table_.key_column && quoted_.quoted_cells() == table_.columns;
  const bool is_fuller_quoted = !all_are_full && quoted_.cells().size() == table_.columns;
  Sign sign = keys.size() > 1 ? examine_span(keys) : Sign::needless;
  if (!all_stand_alone) {
    sign = Sign::only_quoted;
  } else if (quoted_.has_doubled_quote() || breaks_differ || quoted_.used_cells() == 0 ||
             (keys.size() == 1 && (any_cell_holds(table_.is_tsv ? '\t' : ',') || is_all_quoted))) {
    sign = Sign::escaped;
  } else if (is_fuller_quoted) {
    sign = sign == Sign::numbered ? Sign::open : Sign::escaped;
  }
  seems_quoted_ |= sign == Sign::only_quoted || sign == Sign::escaped;
  if (sign == Sign::needless && any_cell_holds(',')) ++excel_rows_;
  is_unlike_excel_ |= sign == Sign::needless && !any_cell_holds(',');
  return sign;
}

RowReader::Sign RowReader::examine_span(const std::vector<std::string>& keys) {
  const auto is_numbered = [](const std::string& key) { return key.find_first_of(kDigits) != std::string::npos; };
  const auto is_used = [](const std::string& key) { return !trimmed(key).empty(); };
  const auto is_mixed = [&](auto is) { return std::ranges::any_of(keys, is) && !std::ranges::all_of(keys, is); };
  if (is_mixed(is_numbered) || is_mixed(is_used)) return Sign::escaped;
  if (std::ranges::adjacent_find(keys, std::not_fn(follows)) != keys.end()) return Sign::open;

  // The next row may take up the numbering from before the quotes.
  const Lines::Bookmark after_row(lines_);
  std::string_view line;
  const bool is_repeated = !lines_.has_paused() && lines_.next(line) && typed_.add_line(line) &&
                           *table_.key_column < typed_.cells().size() && typed_.cells()[*table_.key_column] == keys[1];
  after_row.go_back();
  return is_repeated ? Sign::escaped : Sign::numbered;
}

// Looks ahead for a row that shows the file's kind. If there is none, the weaker signs decide.
void RowReader::settle(std::string_view line) {
  bool has_numbered = false, has_needless = false, has_open = false;
  excel_rows_ = 0;
  const size_t limit = lines_.offset() + kMaxLookAheadBytes;
  do {
    const Sign sign = examine(line);
    if (seems_typed_ || seems_quoted_) return;
    is_unlike_excel_ |= sign == Sign::none && line.contains(',');
    has_numbered |= sign == Sign::numbered;
    has_needless |= sign == Sign::needless;
    has_open |= sign == Sign::open;
  } while (lines_.offset() < limit && !lines_.has_paused() && lines_.next(line));

  if (!table_.is_tsv || (excel_rows_ >= kMinExcelRows && !is_unlike_excel_ && !has_numbered)) {
    seems_quoted_ = true;
  } else if (has_numbered || (has_needless && !has_open && is_unlike_excel_)) {
    seems_typed_ = true;
  } else {
    fail_both_ways();
  }
}

bool RowReader::stands_alone(std::string_view line) { return typed_.add_line(line) && is_row(typed_); }

bool RowReader::is_row(const CsvRow& row) const {
  return row.cells().size() >= table_.needed && row.used_cells() <= table_.columns;
}

void RowReader::fail_both_ways() const {
  lines_.fail(
      "the quotes here may enclose a cell or be part of the text; add --quoting csv if a spreadsheet or a CSV library "
      "wrote the file, or --quoting none to take each line as typed",
      doubtful_line_);
}

}  // namespace sextant::cli
