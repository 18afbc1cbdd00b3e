#include "job/bad_records.h"

#include <cmath>

#include "terminal.h"

namespace sextant::cli {
namespace {

Row bad_row(const Computation& job, const RecordBatch& batch, size_t index, Destination::Form form, std::string cause) {
  JsonRow json = batch.json(index);
  if (!batch.names_files) json.integer("line", batch.origins[index].line);
  json.raw("error", printable(io::json_string(cause)));
  Row row{.bytes = job.bad_line.empty() ? json.line() : job.bad_line, .array_rows = 1, .error = std::move(cause)};
  if (form == Destination::Form::npy) {
    const std::vector<float> values(Array{.shape = job.shape}.columns(), NAN);
    row.id_line = std::exchange(row.bytes, bytes_of(std::span(values)));
  } else if (form == Destination::Form::table && !job.headings.empty()) {
    row.cells = batch.cells(index, std::vector<std::string>(job.headings.size()));
    row.cells.back() = "error";
  }
  return row;
}

}  // namespace

std::string describe_fault(const RecordBatch& batch, size_t index, const std::string& cause) {
  return place_in(std::string(batch.origins[index].file), batch.origins[index].line) + ": " + cause;
}

std::vector<Row> compute_past_errors(const Computation& job, const RecordBatch& batch, Destination::Form form,
                                     const Progress& progress) {
  std::vector<Row> rows(batch.inputs.size());
  std::vector<std::vector<size_t>> waiting(1);
  for (size_t index = 0; index < rows.size(); ++index) {
    const std::string& error = batch.origins[index].error;
    if (error.empty()) waiting.front().push_back(index);
    if (!error.empty()) rows[index] = bad_row(job, batch, index, form, error);
  }
  for (std::optional<uint64_t> seed = batch.seed; !waiting.empty();) {
    std::vector<size_t> chosen = std::move(waiting.back());
    waiting.pop_back();
    if (chosen.empty()) continue;
    RecordBatch part = batch.only(chosen);
    part.seed = seed;
    try {
      auto index = chosen.begin();
      for (Row& row : job.compute(part, progress)) {
        if (row.seed) seed = row.seed;
        rows[*index++] = std::move(row);
      }
    } catch (const InputError& error) {
      const size_t index = chosen.at(error.index);
      rows[index] = bad_row(job, batch, index, form, error.reason);
      // The others are tried in halves, since trying all again after each fault would take quadratic time.
      std::erase(chosen, index);
      const auto middle = chosen.begin() + std::ssize(chosen) / 2;
      waiting.emplace_back(middle, chosen.end());
      waiting.emplace_back(chosen.begin(), middle);
    }
  }
  return rows;
}

}  // namespace sextant::cli
