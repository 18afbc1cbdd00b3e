#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/batches.h"
#include "job/best_rows.h"
#include "job/job.h"
#include "job/job_files.h"
#include "job/presenter.h"
#include "job/tally.h"
#include "messages.h"

namespace sextant::cli {

/// One run of a job: check the file, load the model, stream the batches, and sum up.
class JobRun {
 public:
  explicit JobRun(Job& job);
  void run();

 private:
  void prepare();
  void find_refused_inputs();
  void resume();
  void stream();
  void process(Batch& batch);
  void count(const Batch& batch, size_t index);
  void write(const std::vector<Row>& rows);
  void save();
  void save_after_failure();
  void summarise() const;

  Batching batching() const;
  std::string array_header() const;

  Job& job_;
  Destination::Form form_;
  InputFile input_;
  std::optional<JobFiles> files_;
  std::optional<Presenter> presenter_;
  std::vector<size_t> shape_;  // of the array, with no rows
  int threads_ = 1;
  Tally tally_, earlier_;  // earlier_ is the part that other runs did
  BestRows best_;
  std::optional<ProgressBar> bar_;
  Stopwatch since_saved_;
  double seconds_ = 0;
};

}  // namespace sextant::cli
