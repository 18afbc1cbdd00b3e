#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/batches.h"
#include "job/job.h"
#include "terminal.h"

namespace sextant::cli {

/// One input's result, ready to write.
struct Row {
  std::string bytes;               ///< a line of text, or an array's floats
  std::string id_line;             ///< for the file beside an array
  std::vector<std::string> cells;  ///< for a table
  float score = 0;                 ///< for --top
};

/// Turns a job's results into rows of a table, of JSON Lines or of an array.
class Presenter {
 public:
  Presenter(const Job& job, Destination::Form form, int threads);

  /// The rows of the job's last batch from `first` on: at least one, and few enough to keep the memory flat.
  /// `number` is the place of `first` in the whole file, from 0.
  std::vector<Row> rows(const Batch& batch, size_t first, size_t number) const;
  /// What goes to the output for these rows. A table's headings come with the first of them.
  std::string render(const std::vector<Row>& rows);

 private:
  Row row(const Batch& batch, size_t index, size_t number) const;

  const Job& job_;
  Destination::Form form_;
  int threads_;
  std::optional<Table> table_;
};

}  // namespace sextant::cli
