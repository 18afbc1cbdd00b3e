#pragma once

#include "command.h"
#include "records/records.h"

namespace sextant::cli {

/// The options that say what to read.
struct InputOptions {
  std::string file = "-";                                    ///< the first file or folder
  std::string format, quoting, field, pair_field, id_field;  ///< empty unless given
  bool tokens = false, messages = false, ignore_positions = false, whole = false;
  std::string encoding, on_error = "stop";
  std::vector<std::string> more_files;

  /// `file_option` is how the command takes the files' names.
  void declare(CLI::App& app, const std::string& file_option = "FILE");
  /// The files, their encoding, and what a bad record gets.
  void declare_files(CLI::App& app, const std::string& file_option, const char* help);
  void declare_quoting(CLI::App& app);
  void declare_ignore_positions(CLI::App& app);
  void declare_pairs(CLI::App& app);
  RecordSchema schema() const { return schema_of(file); }
  RecordSchema schema_of(const std::string& path) const;
};

/// The extension that tells the format: that of rows.csv.gz is .csv.
std::string format_extension(const std::filesystem::path& path);

}  // namespace sextant::cli
