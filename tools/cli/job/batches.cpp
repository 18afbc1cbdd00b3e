#include "job/batches.h"

#include <utility>

namespace sextant::cli {
namespace {

// For each thread. More would hardly raise the speed, and a batch is what an interrupted job loses.
constexpr size_t kBatchTextBytes = 192 << 10;
constexpr size_t kBatchOutputBytes = 768 << 10;

}  // namespace

void read_batches(InputFile& file, const Batching& batching, const std::function<void(Batch&)>& take) {
  Batch batch;
  size_t seen = 0, text_bytes = 0, output_bytes = 0;
  const auto hand_over = [&] {
    text_bytes = output_bytes = 0;
    if (Batch full = std::exchange(batch, {}); full.size() > 0) take(full);
  };
  const auto add = [&](Record& record) {
    if (seen++ < batching.skip) return;
    text_bytes += size_in_bytes(record.input) + record.id.size();
    output_bytes += batching.output_bytes(record.input);
    batch.inputs.push_back(std::move(record.input));
    batch.lines.push_back(record.line);
    batch.ids.push_back(std::move(record.id));
    if (batch.size() >= batching.most_inputs || text_bytes >= kBatchTextBytes * batching.threads ||
        output_bytes >= kBatchOutputBytes * batching.threads) {
      hand_over();
    }
  };
  try {
    file.read(add, hand_over);
  } catch (...) {
    hand_over();
    throw;
  }
  hand_over();
}

}  // namespace sextant::cli
