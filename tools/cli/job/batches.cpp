#include "job/batches.h"

#include <utility>

#include "job/bad_records.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

// A batch's bounds, for each thread. More would hardly raise the speed, and a batch is what an interrupted job loses.
constexpr size_t kBatchInputs = 2048, kBatchTextBytes = 192 << 10, kBatchFloats = 192 << 10;

}  // namespace

void read_batches(InputFile& input, const Computation& job, size_t skip, const TakeBatch& take,
                  const std::function<void()>& finish) {
  const size_t threads = job.threads(), columns = Array{.shape = job.shape}.columns();
  const size_t max_inputs = job.max_inputs > 0 ? job.max_inputs : kBatchInputs * threads;
  RecordBatch batch;
  size_t seen = 0, text_bytes = 0, floats = 0;
  const auto flush = [&](bool is_full) {
    text_bytes = floats = 0;
    if (batch.inputs.empty()) return;
    RecordBatch full = std::exchange(batch, {});
    full.names_files = input.names_files();
    take(full, is_full);
  };
  const auto add = [&](Record& record) {
    if (seen++ < skip) return;
    const size_t bytes = size_in_bytes(record.input);
    const size_t tokens = bytes / 4 + 2;  // roughly: an id takes four bytes, and so does a token of text
    text_bytes += bytes + record.id.size() + record.error.size();
    floats += 2 * record.input.positions.values.size();
    floats += columns * (job.row_per_token ? std::min<size_t>(tokens, job.model->info().max_tokens) : 1);
    batch.inputs.push_back(std::move(record.input));
    batch.origins.push_back(
        {input.current_name(), record.line, seen - 1, std::move(record.id), std::move(record.error)});
    const bool is_large = text_bytes >= kBatchTextBytes * threads || floats >= kBatchFloats * threads;
    if (is_large || batch.inputs.size() >= max_inputs) flush(true);
  };
  const auto drain = [&] {
    flush(false);
    finish();
  };
  try {
    input.read(add, drain);
  } catch (...) {
    drain();
    throw;
  }
  drain();
}

void take_or_fail(RecordBatch& batch, bool take_earlier, const std::function<void(RecordBatch&)>& take) {
  try {
    take(batch);
  } catch (const InputError& error) {
    batch.inputs.resize(error.index);
    if (take_earlier && error.index > 0) take_or_fail(batch, true, take);
    throw std::runtime_error(describe_fault(batch, error.index, error.reason));
  }
}

RecordBatch RecordBatch::only(std::span<const size_t> chosen) const {
  RecordBatch part{.names_files = names_files, .seed = seed};
  for (const size_t index : chosen) {
    part.inputs.push_back(inputs[index]);
    part.origins.push_back(origins[index]);
  }
  return part;
}

std::string RecordBatch::place(size_t index) const {
  const Origin& origin = origins[index];
  return names_files ? fmt::format("{}:{}", origin.file, origin.line) : std::to_string(origin.line);
}

JsonRow RecordBatch::json(size_t index) const {
  JsonRow row;
  const Origin& origin = origins[index];
  if (!origin.id.empty()) row.raw("id", printable(origin.id));
  if (names_files) row.raw("file", printable(io::json_string(origin.file))).integer("line", origin.line);
  return row;
}

std::vector<std::string> RecordBatch::cells(size_t index, std::vector<std::string> results) const {
  constexpr size_t kIdColumns = 20;
  const Input& input = inputs[index];
  const std::string name = origins[index].id.empty() ? place(index) : shortened(origins[index].id, kIdColumns);
  const std::string text = input.tokens ? counted(input.tokens->size(), "id") : shortened(input.text, kTextColumns);
  results.insert(results.begin(), {name, text});
  return results;
}

}  // namespace sextant::cli
