#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "destination.h"
#include "input_options.h"
#include "source.h"

namespace sextant::cli {

/// A command's files or standard input, read as one run of records.
class InputFile {
 public:
  /// What regular files hold.
  struct Scan {
    size_t records = 0;
    std::string digest;
    bool has_positions = false;
  };

  /// Regular files are checked from end to end here.
  explicit InputFile(const InputOptions& options);

  /// Null if there is a pipe or a terminal, which can be read only once.
  const Scan* scan() const { return scan_ ? &*scan_ : nullptr; }
  /// Hands over every record from the first. `before_waiting` is called whenever a pipe has run dry.
  void read(const std::function<void(Record&)>& take, const std::function<void()>& before_waiting = {});

  /// All the ids end to end, or all the texts with a line break after each. A text with positions must be the only
  /// one, and stays as it is.
  Input read_whole();

  /// Of all the files, for a message.
  std::string name() const;
  /// Of the file that is being read. It lasts as long as this object.
  const std::string& current_name() const { return current_->name; }
  /// Whether a row needs its file and line to tell which record it is of.
  bool names_files() const { return names_files_; }
  /// Whether bad records are handed over with their errors.
  bool skips_bad() const { return options_.on_error == "skip"; }
  /// Whether `path` is one of the files, under any name.
  bool is(const std::string& path) const;
  /// Throws if the destination is one of the files, or lies in one of the folders.
  void must_not_be(const Destination& destination) const;
  /// Throws if the file that is being read has been written to.
  void check_unchanged() const;
  /// `line` is of the file that is being read.
  [[noreturn]] void fail(const std::string& problem, size_t line) const;

 private:
  void read_current(const std::function<void(Record&)>& take, const std::function<void()>& before_waiting);
  RecordSchema current_schema(Lines& lines) const;
  void check_first_text(const Record& record) const;
  void scan_files();

  InputOptions options_;
  std::vector<std::string> paths_;
  std::vector<Source> sources_;
  bool names_files_, joins_records_ = false;
  const Source* current_ = nullptr;
  std::optional<SourceBytes> open_;
  std::optional<Scan> scan_;
};

}  // namespace sextant::cli
