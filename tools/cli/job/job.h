// A job gives one row for each record of a file, in flat memory, and can go on after a break.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "destination.h"
#include "input_file.h"
#include "job/job_files.h"

namespace sextant::cli {

/// Of an input's text in a table.
constexpr size_t kTextColumns = 32;

/// One input's result, ready to write.
struct Row {
  std::string bytes;               ///< a line of text, or an array's floats
  std::string id_line;             ///< for the file beside an array
  std::vector<std::string> cells;  ///< for a table
  float score = 0;                 ///< for --top
  Length length;
  size_t array_rows = 0;
  bool context_full = false;
  std::optional<uint64_t> seed;  ///< that it was sampled with
  std::string error;             ///< of a bad record
};

/// Where an input of a batch comes from.
struct Origin {
  std::string_view file;
  size_t line = 0;
  size_t index = 0;       ///< among all the records of the job, from 0
  std::string id, error;  ///< as in its Record
};

struct RecordBatch {
  Inputs inputs;
  std::vector<Origin> origins;   ///< one for each input
  bool names_files = false;      ///< in the rows
  std::optional<uint64_t> seed;  ///< of the rows before it, so that one seed serves the whole job

  /// A batch of just these records.
  RecordBatch only(std::span<const size_t> chosen) const;
  /// The record's line, as in "4", or among several files, "a.txt:4".
  std::string place(size_t index) const;
  /// A JSON row that holds the record's id, if it has one, and among several files, its file and line.
  JsonRow json(size_t index) const;
  /// The record's name and text, and then `results`.
  std::vector<std::string> cells(size_t index, std::vector<std::string> results) const;
};

struct Computation {
  /// One row for each input. It throws InputError for a bad one, and may then be called for the others.
  std::function<std::vector<Row>(const RecordBatch&, const Progress&)> compute;
  /// Throws what `compute` would, but runs nothing. If it is given, a regular file passes it before the work starts.
  std::function<void(const Inputs&)> check;
  const Model* model = nullptr;       ///< a job without one is never resumed
  std::string resume_key;             ///< the options that the rows depend on
  std::optional<std::string> prefix;  ///< for the summary
  std::vector<std::string> headings;  ///< of the results in a table; without them, a terminal gets the rows' bytes
  std::vector<size_t> shape;          ///< of the array, with no rows
  bool row_per_part = false;          ///< so a blank input has none
  bool row_per_token = false;         ///< in the array
  std::string bad_line;               ///< keeps the place of a bad record, if the rows are lines that are not JSON
  size_t max_inputs = 0;              ///< in a batch; 0 follows the threads
  size_t top = 0;                     ///< write only so many rows, those with the highest scores

  size_t threads() const { return model != nullptr ? model->info().threads : 1; }
};

struct JobOutput {
  /// Refuses to write over the input, and locks the files.
  JobOutput(const Destination& destination, const InputFile& input);
  /// Empty unless the output is an array.
  std::string array_header(std::vector<size_t> shape, size_t rows) const;

  Destination::Form form;
  std::optional<JobFiles> files;  ///< absent for standard output
};

/// Thrown after Ctrl-C or SIGTERM, once the progress is saved.
struct Interruption : std::exception {
  explicit Interruption(int number) : signal(number) {}
  int signal;
};

void run_job(InputFile& input, JobOutput& output, const Computation& job);

}  // namespace sextant::cli
