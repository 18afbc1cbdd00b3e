// CSV and TSV as spreadsheets save them. The header is the first row that names the text's column, and the delimiter
// is the one under which it does.
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "records/csv_row.h"
#include "records/formats.h"

namespace sextant::cli {
namespace {

constexpr size_t kMostHeaderLines = 30;

std::string folded_name(const std::string& name) {
  const std::unique_ptr<uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(name.c_str())), std::free);
  return folded ? std::string(trimmed(reinterpret_cast<const char*>(folded.get()))) : name;
}

// The columns with just this name or, failing that, with it in another letter case.
std::vector<size_t> columns_named(const std::vector<std::string>& header, const std::string& name) {
  std::vector<size_t> exact, folded;
  const std::string wanted = folded_name(name);
  for (size_t column = 0; column < header.size(); ++column) {
    if (header[column] == name) exact.push_back(column);
    if (folded_name(header[column]) == wanted) folded.push_back(column);
  }
  return exact.empty() ? folded : exact;
}

// The count of cells up to the last that holds something.
size_t used_cells(const std::vector<std::string>& cells) {
  const auto is_used = [](const std::string& cell) { return !trimmed(cell).empty(); };
  return cells.rend() - std::find_if(cells.rbegin(), cells.rend(), is_used);
}

class CsvReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

  std::string remark() const override {
    return has_title_ ? lines().place(header_line_) + " is the header; the lines above it are skipped" : "";
  }

 protected:
  Found read(Record& record) override {
    if (header_.empty() && !find_header()) return Found::end;
    std::string_view line;
    if (!lines().next(line)) return Found::end;
    record.line = lines().number();
    const bool is_empty_line = trimmed(line).empty();
    if (is_empty_line && header_.size() > 1) return Found::nothing;
    complete_row(line, record.line);

    const std::vector<std::string>& cells = row_.cells();
    const size_t used = used_cells(cells);
    if (used == 0 && id_column_) return Found::nothing;
    const size_t needed = std::max(text_column_, pair_column_.value_or(0)) + 1;
    if (used > header_.size() || (used > 0 && cells.size() < needed)) {
      lines().fail(fmt::format("the row has {} cell{} and the header has {}; a text that holds a line break or {} "
                               "needs quotes around it",
                               cells.size(), cells.size() == 1 ? "" : "s", header_.size(),
                               io::json_string(std::string(1, row_.delimiter()))),
                   record.line);
    }
    const auto cell = [&](size_t column) { return column < cells.size() ? cells[column] : ""; };
    record.input.text = cell(text_column_);
    if (pair_column_) record.input.pair = cell(*pair_column_);
    if (id_column_) record.id = io::json_string(cell(*id_column_));
    // A lone "" is how a file of one column spells an empty text.
    return used == 0 && (is_empty_line || header_.size() > 1) ? Found::blank : Found::record;
  }

 private:
  void complete_row(std::string_view line, size_t first_line) {
    while (!row_.add_line(line)) {
      if (row_.bytes() > kMostRecordBytes || !lines().next(line)) lines().fail("a quote is never closed", first_line);
    }
    if (row_.has_stray_quote()) {
      lines().fail("a quote is never closed, or one inside a quoted cell is not doubled (\"\")", first_line);
    }
  }

  // False for a file with nothing in it.
  bool find_header() {
    std::vector<CsvRow> readings = {CsvRow(','), CsvRow(';'), CsvRow('\t')};
    if (layout().format == Format::tsv) std::swap(readings.front(), readings.back());
    std::vector<std::string> likeliest;  // header, for the error
    size_t likeliest_line = 0;
    bool is_token_file = true;
    for (std::string_view line; lines().number() < kMostHeaderLines && lines().next(line);) {
      const bool follows_title = !likeliest.empty();
      const bool has_columns = used_cells(likeliest) > 1;
      for (CsvRow& reading : readings) {
        if (!reading.add_line(line)) {
          if (likeliest_line == 0) likeliest_line = lines().number();
          continue;
        }
        if (!columns_named(reading.cells(), layout().field).empty()) {
          has_title_ = follows_title;
          use_header(reading);
          return true;
        }
        if (!has_columns && used_cells(reading.cells()) > used_cells(likeliest)) {
          likeliest = reading.cells();
          likeliest_line = lines().number();
        }
      }
      is_token_file = is_token_file && count_token_ids(line) >= 0;
    }
    if (likeliest_line == 0) {
      if (lines().number() < kMostHeaderLines) return false;
      lines().fail("there is still no header");
    }
    if (is_token_file) lines().fail("this looks like token ids; to run them, add --tokens", likeliest_line);
    fail_without(layout().field, likeliest, "--field", likeliest_line);
  }

  void use_header(const CsvRow& row) {
    header_ = row.cells();
    header_line_ = lines().number();
    // With one column, a spreadsheet that delimits by semicolons leaves commas unquoted.
    row_ = CsvRow(header_.size() == 1 ? CsvRow::kNoDelimiter : row.delimiter(), header_.back().starts_with(' '));
    text_column_ = *column(layout().field, "--field", true);
    if (!layout().pair_field.empty()) pair_column_ = column(layout().pair_field, "--pair-field", true);
    id_column_ = column(layout().id_field, "--id-field", layout().needs_id);
  }

  std::optional<size_t> column(const std::string& name, std::string_view option, bool is_needed) const {
    const std::vector<size_t> columns = columns_named(header_, name);
    if (columns.size() > 1) lines().fail(fmt::format("{} columns are named {}", columns.size(), io::excerpt(name)));
    if (columns.empty() && is_needed) fail_without(name, header_, option, header_line_);
    return columns.empty() ? std::nullopt : std::optional(columns.front());
  }

  [[noreturn]] void fail_without(const std::string& name, const std::vector<std::string>& header,
                                 std::string_view option, size_t line) const {
    lines().fail(fmt::format("there is no column {} (it has {}); the file needs a header, and {} names the column",
                             io::excerpt(name), quoted_names(header), option),
                 line);
  }

  CsvRow row_{','};
  std::vector<std::string> header_;
  size_t header_line_ = 0, text_column_ = 0;
  std::optional<size_t> pair_column_, id_column_;
  bool has_title_ = false;
};

}  // namespace

std::unique_ptr<RecordReader> make_csv_reader(Lines& lines, const Layout& layout) {
  return std::make_unique<CsvReader>(lines, layout);
}

}  // namespace sextant::cli
