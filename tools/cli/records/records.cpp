#include "records/records.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <cstdlib>
#include <ranges>

#include "records/formats.h"

namespace sextant::cli {
namespace {

constexpr size_t kMaxBlankRuns = 1 << 16;

class TextReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

 protected:
  Found read(Record& record) override {
    std::string_view line;
    if (!lines().next(line)) return Found::end;
    record.line = lines().number();
    record.input.text = line;
    return trimmed(line).empty() ? Found::blank : Found::record;
  }
};

// The lines with LF between them, less the blank ones at the end.
class WholeReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

 protected:
  Found read(Record& record) override {
    if (std::exchange(is_read_, true)) return Found::end;
    std::string& text = record.input.text;
    size_t used = 0;
    for (std::string_view line; !lines().has_fault() && lines().next(line); text += '\n') {
      if (lines().offset() > kMaxRecordBytes) {
        lines().fail(fmt::format("the text is longer than the limit of {} MiB", kMaxRecordBytes >> 20), 1);
      }
      text += line;
      if (!trimmed(line).empty()) used = text.size();
    }
    text.resize(used);
    if (!lines().has_fault()) record.line = 1;  // a bad one names the line at fault
    return Found::record;
  }

 private:
  bool is_read_ = false;
};

}  // namespace

bool is_blank(const Input& input) {
  const auto is_space = [](const std::string& text) { return text.find_first_not_of(" \t\r\n") == std::string::npos; };
  return input.tokens ? input.tokens->empty() : is_space(input.text) && (!input.pair || is_space(*input.pair));
}

size_t size_in_bytes(const Input& input) {
  return input.tokens ? input.tokens->size() * sizeof(int) : input.text.size() + (input.pair ? input.pair->size() : 0);
}

RecordReader::Found RecordReader::read_or_skip(Record& record) {
  const Found found = read(record);
  if (lines_.has_fault() && !schema_.skips_bad) lines_.fail("");
  if (const auto fault = lines_.take_fault()) {
    record = {.line = record.line == 0 ? fault->line : record.line,
              .id = io::is_utf8(record.id) ? record.id : "",
              .error = fault->cause.substr(0, io::valid_utf8_length(fault->cause))};
  } else if (found != Found::record) {
    if (lines_.offset() - last_end_ <= kMaxRecordBytes && held_.size() <= kMaxBlankRuns) return found;
    lines_.fail("the blank lines up to here are past the limit on those in a row");
  }
  last_end_ = lines_.offset();
  return Found::record;
}

bool RecordReader::next(Record& record) {
  while (!releasing_) {
    // A writer that pauses after a blank line is waiting for its answer.
    if (!held_.empty() && lines_.has_paused()) break;
    record = {};
    const Found found = read_or_skip(record);
    if (found == Found::end) return false;
    if (found == Found::nothing) continue;
    if (found == Found::record && held_.empty()) return true;

    Run* last = held_.empty() || found == Found::record ? nullptr : &held_.back();
    if (last && last->first.line + last->count == record.line && last->first.input.text == record.input.text &&
        last->first.input.pair == record.input.pair) {
      ++last->count;
    } else {
      held_.push_back({.first = record});
    }
    releasing_ = found == Found::record;
  }
  Run& run = held_.front();
  record = run.first;
  ++run.first.line;
  if (--run.count == 0) held_.pop_front();
  releasing_ = !held_.empty();
  return true;
}

std::unique_ptr<RecordReader> make_reader(Lines& lines, const RecordSchema& schema) {
  if (schema.format == FileFormat::text) return std::make_unique<TextReader>(lines, schema);
  if (schema.format == FileFormat::whole) return std::make_unique<WholeReader>(lines, schema);
  if (schema.format == FileFormat::jsonl) return make_jsonl_reader(lines, schema);
  return schema.format == FileFormat::tokens ? make_token_reader(lines, schema) : make_csv_reader(lines, schema);
}

std::vector<Record> read_records(std::string_view bytes, const RecordSchema& schema, const std::string& name) {
  MemoryBytes memory(bytes);
  Lines lines(memory, name);
  const auto reader = make_reader(lines, schema);
  std::vector<Record> records;
  for (Record record; reader->next(record);) records.push_back(record);
  return records;
}

std::string folded_name(const std::string& name) {
  const std::unique_ptr<uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(name.c_str())), std::free);
  return folded ? std::string(trimmed(reinterpret_cast<const char*>(folded.get()))) : name;
}

std::string quoted_names(const std::vector<std::string>& names) {
  constexpr size_t kMaxNames = 12;
  const auto quoted = names | std::views::take(kMaxNames) | std::views::transform(io::excerpt);
  return names.empty() ? "none" : fmt::format("{}{}", fmt::join(quoted, ", "), names.size() > kMaxNames ? ", ..." : "");
}

}  // namespace sextant::cli
