// What --on-error skip does with a bad record: it keeps its row.
#pragma once

#include "job/job.h"

namespace sextant::cli {

/// "a.txt, line 4: <cause>"
std::string describe_fault(const RecordBatch& batch, size_t index, const std::string& cause);

/// A row for every record. Those that the reader or the job refuses get a row that holds the cause.
std::vector<Row> compute_past_errors(const Computation& job, const RecordBatch& batch, Destination::Form form,
                                     const Progress& progress);

}  // namespace sextant::cli
