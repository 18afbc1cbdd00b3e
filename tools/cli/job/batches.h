// Gathers an input's records into batches.
#pragma once

#include "job/job.h"

namespace sextant::cli {

using TakeBatch = std::function<void(RecordBatch&, bool is_full)>;

/// Hands over the records after the first `skip`, in batches that keep the threads busy. A pipe's batch ends when the
/// pipe runs dry, and the records before a bad line are handed over before its error is thrown. `finish` is called
/// after each of those, and at the end.
void read_batches(
    InputFile& input, const Computation& job, size_t skip, const TakeBatch& take,
    const std::function<void()>& finish = [] {});

/// Names the line of an input that `take` refuses. With `take_earlier`, the inputs before it still get their results.
void take_or_fail(RecordBatch& batch, bool take_earlier, const std::function<void(RecordBatch&)>& take);

}  // namespace sextant::cli
