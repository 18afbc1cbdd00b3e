#include "input_file.h"

#include <fmt/format.h>

#include "io/digest.h"
#include "io/json.h"
#include "messages.h"
#include "output_file.h"
#include "records/decoded_bytes.h"

namespace sextant::cli {
namespace {

constexpr std::string_view kIdsAsText =
    "this looks like token ids; to run them, add --tokens, or to read them as text, --format text";

// Whether it could be another command's row, of a good record or a bad one.
bool looks_like_jsonl(std::string_view line) {
  const bool is_bad_row = line.contains(R"("line":)") && line.contains(R"(,"error":)");
  return line.starts_with('{') && (line.contains(R"("text":)") || is_bad_row);
}

std::vector<std::string> paths_of(const InputOptions& options) {
  // A wrong call is named before a missing file or a wait for a pipe, but after a file that is not text at all.
  if (std::error_code missing; !std::filesystem::exists(options.file, missing)) options.schema();
  if (!options.encoding.empty()) check_encoding(options.encoding);
  std::vector<std::string> paths = options.more_files;
  paths.insert(paths.begin(), options.file);
  return paths;
}

}  // namespace

InputFile::InputFile(const InputOptions& options)
    : options_(options),
      paths_(paths_of(options)),
      sources_(list_sources(paths_)),
      names_files_(options.whole || sources_.size() > 1 || sources_.front().path != options.file) {
  if (std::ranges::all_of(sources_, &Source::is_regular)) scan_files();
}

void InputFile::scan_files() {
  io::Digest digest;
  Scan scan;
  read([&](const Record& record) {
    ++scan.records;
    const Input& input = record.input;
    digest.add(input.tokens ? bytes_of(std::span(*input.tokens)) : input.text).add(record.id);
    if (input.pair) digest.add(*input.pair);
    if (const auto& [values, axes] = input.positions; !values.empty()) {
      digest.add(bytes_of(std::span(values))).add(std::to_string(axes));
      scan.has_positions = true;
    }
    if (names_files_) digest.add(current_name());
    if (names_files_ || skips_bad()) digest.add(std::to_string(record.line) + record.error);
  });
  scan.digest = digest.hex();
  scan_ = scan;
}

RecordSchema InputFile::current_schema(Lines& lines) const {
  RecordSchema schema = options_.schema_of(current_->path);
  if (schema.format != FileFormat::text || !(options_.format + format_extension(current_->path)).empty()) return schema;
  const Lines::Bookmark start(lines);
  std::string_view first;
  if (!joins_records_ && lines.next(first) && looks_like_jsonl(first)) schema.format = FileFormat::jsonl;
  start.go_back();
  return schema;
}

// A pipe whose first line looks like token ids only gets a warning, since its other lines cannot be seen yet.
void InputFile::check_first_text(const Record& record) const {
  const std::string& text = record.input.text;
  if (looks_like_jsonl(text)) {
    fail("this looks like JSON Lines; add --format jsonl, or to read it as text, --format text", record.line);
  }
  if (!current_->is_regular() && count_token_ids(text) > 1)
    warn(place_in(current_name(), 1).append(": ").append(kIdsAsText));
}

void InputFile::read(const std::function<void(Record&)>& take, const std::function<void()>& before_waiting) {
  for (const Source& source : sources_) {
    current_ = &source;
    if (!options_.whole || !skips_bad() || !source.is_regular()) {
      read_current(take, before_waiting);
    } else {  // the file is the record, so any fault of the file's is that record's
      Record only;
      try {
        read_current([&](Record& record) { only = std::move(record); }, {});
      } catch (const std::runtime_error& error) {
        only = {.line = 1, .error = error.what()};
        if (only.error.starts_with(source.name)) only.error.erase(0, only.error.find(": ", source.name.size()) + 2);
      }
      take(only);
    }
    check_unchanged();
  }
}

void InputFile::read_current(const std::function<void(Record&)>& take, const std::function<void()>& before_waiting) {
  if (!open_ || &open_->source() != current_) open_.emplace(*current_);
  open_->start(before_waiting);
  DecodedBytes bytes(*open_, current_name(), options_.encoding);
  if (format_extension(current_->path) == ".tar") {
    throw std::runtime_error(current_name() + ": this is a tar archive; unpack it, and name the folder");
  }
  Lines lines(bytes, current_name(), options_.encoding);
  const RecordSchema schema = current_schema(lines);
  const auto reader = make_reader(lines, schema);
  const bool is_assumed_text = options_.format.empty() && schema.format == FileFormat::text;
  bool is_first = true, only_numbers = is_assumed_text && current_->is_regular() && !scan_;  // a scan has looked
  size_t first_ids = 0;  // the first line of several numbers
  for (Record record; reader->next(record); is_first = false) {
    if (is_first && is_assumed_text) check_first_text(record);
    if (is_first && !scan_ && !reader->remark().empty()) note(reader->remark());
    const int numbers = only_numbers ? count_token_ids(record.input.text) : -1;
    only_numbers = numbers >= 0;
    if (numbers > 1 && first_ids == 0) first_ids = record.line;
    take(record);
  }
  if (only_numbers && first_ids > 0) fail(std::string(kIdsAsText), first_ids);
}

Input InputFile::read_whole() {
  joins_records_ = true;  // a prompt that looks like a row must not lose the rest of its line
  Input whole;
  if (options_.tokens) whole.tokens.emplace();
  read([&](const Record& record) {
    if (!record.error.empty()) {
      note_bad_records();
      return warn(place_in(current_name(), record.line) + ": " + record.error);
    }
    const Input& part = record.input;
    const auto axes_of = [](const Input& input) { return input.positions.values.empty() ? 0 : input.positions.axes; };
    if (part.tokens) {
      if (part.tokens->empty()) return;
      if (!whole.tokens->empty() && axes_of(part) != axes_of(whole)) {
        fail("the sequences are joined, so all must have positions, on the same axes, or none may", record.line);
      }
      whole.tokens->append_range(*part.tokens);
      whole.positions.values.append_range(part.positions.values);
      whole.positions.axes = part.positions.axes;
    } else if (axes_of(part) + axes_of(whole) == 0) {
      whole.text.append(part.text) += '\n';
    } else if (whole.text.empty() && axes_of(whole) == 0) {
      whole = part;
    } else {
      fail(
          "the texts are joined, which changes their tokens, so only a single one can have positions; with --tokens, "
          "many can",
          record.line);
    }
  });
  return whole;
}

std::string InputFile::name() const {
  if (sources_.size() == 1) return sources_.front().name;
  return fmt::format("{} with {}", sources_.front().name, counted(sources_.size() - 1, "more file"));
}

bool InputFile::is(const std::string& path) const {
  struct stat other{};
  return stat(path.c_str(), &other) == 0 && std::ranges::any_of(sources_, [&](const Source& source) {
           return other.st_dev == source.status.st_dev && other.st_ino == source.status.st_ino;
         });
}

void InputFile::must_not_be(const Destination& destination) const {
  for (const std::string& path : paths_) destination.must_not_be(path);
  if (is(destination.file)) destination.must_not_be(destination.file);  // a folder has a link to it
}

void InputFile::check_unchanged() const {
  if (open_) open_->check_unchanged();
}

void InputFile::fail(const std::string& problem, size_t line) const {
  throw std::runtime_error(place_in(current_name(), line) + ": " + problem);
}

}  // namespace sextant::cli
