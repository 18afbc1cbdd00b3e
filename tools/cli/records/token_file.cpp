// Token files. A sequence is a line of ids, or a list in brackets, which may span lines and stand in a list of lists.
#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <utility>

#include "records/formats.h"
#include "records/json_record.h"

namespace sextant::cli {
namespace {

constexpr std::string_view kIdSeparators = " \t,;";
constexpr std::string_view kIdEnds = " \t,;[]";

// An id as pandas and numpy.savetxt write one, 101.0 or 1.0100e+02; otherwise -1. Not among them are 7.000, which may
// mean 7000, and 7.59E+03, which a spreadsheet has rounded.
int id_in_float(std::string_view number) {
  double value = -1;
  const char* end = std::from_chars(number.data(), number.data() + number.size(), value).ptr;
  if (end != number.data() + number.size() || number.ends_with(".000")) return -1;
  if (value < 0 || value > INT_MAX || value != std::floor(value)) return -1;
  const int id = static_cast<int>(value);
  const std::string_view mantissa = number.substr(0, number.find_first_of("eE"));
  return mantissa.size() - std::ranges::count(mantissa, '.') >= std::to_string(id).size() ? id : -1;
}

class TokenReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

 protected:
  Found read(Record& record) override {
    std::vector<int>& ids = record.input.tokens.emplace();
    bool in_list = false;  // the last bracket opened
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(kIdSeparators), rest_.size()));
      if (rest_.empty()) {
        if (depth_ == 0 && !ids.empty()) return Found::record;
        if (!next_line(in_list ? record.line : outermost_line_)) return Found::end;
        if (depth_ == 0 && trimmed(rest_).starts_with('{')) return read_object(record);
      } else if (rest_.front() == '[') {
        if (!ids.empty() && in_list) lines().fail("this list's bracket is never closed", record.line);
        if (!ids.empty()) lines().fail("ids stand outside the brackets");
        rest_.remove_prefix(1);
        record.line = lines().number();
        if (depth_++ == 0) outermost_line_ = record.line;
        in_list = line_has_list_ = true;
      } else if (rest_.front() == ']') {
        if (depth_-- == 0) lines().fail("a bracket closes that was never opened");
        rest_.remove_prefix(1);
        if (in_list) return Found::record;
      } else {
        ids.push_back(take_id());
        if (!in_list && (depth_ > 0 || line_has_list_)) lines().fail("ids stand outside the brackets");
        if (!in_list) record.line = lines().number();
        if (ids.size() > kMaxRecordBytes / 2) lines().fail("this list is over the limit on a record", record.line);
      }
    }
  }

 private:
  bool next_line(size_t open_since) {
    line_has_list_ = false;
    if (lines().next(rest_)) return true;
    if (depth_ > 0) lines().fail("this list's bracket is never closed", open_since);
    return false;
  }

  int take_id() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kIdEnds));
    rest_.remove_prefix(word.size());
    return to_id(word);
  }

  int to_id(std::string_view word) const {
    const bool is_quoted = word.size() > 2 && word.starts_with('"') && word.ends_with('"');
    const std::string_view number = is_quoted ? word.substr(1, word.size() - 2) : word;
    int id = -1;
    const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), id);
    if (end != number.data() + number.size()) id = id_in_float(number);
    if (id >= 0) return id;
    if (word.starts_with('{'))
      lines().blame("an object is inside a list; `jq -c '.[]'` puts each on a line of its own");
    const bool is_number = error != std::errc::invalid_argument;
    lines().blame(io::excerpt(word) + " is not a token id" +
                  (is_number ? ", which is a whole number from 0 up" : "; if the file is text, leave out --tokens"));
    return 0;
  }

  // A row as `tokenize --json` writes it.
  Found read_object(Record& record) {
    record.line = lines().number();
    try {
      const JsonRecord row(std::exchange(rest_, {}));
      record.id = row.id(schema());
      if (!row.has("tokens")) lines().blame("there is no field \"tokens\"; if the file is text, leave out --tokens");
      for (const io::Json& id : row["tokens"].items()) record.input.tokens->push_back(to_id(id.dump()));
      row.add_positions(record.input, schema());
    } catch (const std::runtime_error& error) {
      lines().blame(error.what());
    }
    return Found::record;
  }

  std::string_view rest_;  // of the current line
  size_t depth_ = 0, outermost_line_ = 0;
  bool line_has_list_ = false;
};

}  // namespace

int count_token_ids(std::string_view line) {
  int count = 0;
  bool in_number = false;
  for (const char letter : line) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit && !kIdEnds.contains(letter)) return -1;
    count += is_digit && !in_number ? 1 : 0;
    in_number = is_digit;
  }
  return count;
}

std::unique_ptr<RecordReader> make_token_reader(Lines& lines, const RecordSchema& schema) {
  return std::make_unique<TokenReader>(lines, schema);
}

}  // namespace sextant::cli
