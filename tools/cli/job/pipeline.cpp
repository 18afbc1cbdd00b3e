#include "job/pipeline.h"

#include <omp.h>

#include <utility>

#include "job/bad_records.h"
#include "job/batches.h"
#include "job/signals.h"
#include "job/stage.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

constexpr size_t kRowsPerWrite = 32;  // for each thread; a disk that fills loses only these
constexpr double kSecondsBetweenSaves = 0.5;

void write_rows(JobOutput& output, std::optional<Table>& table, std::span<const Row> rows) {
  std::string bytes, ids;
  for (const Row& row : rows) {
    if (table) table->add(row.cells);
    bytes += row.bytes;
    ids += row.id_line;
  }
  if (output.files) return output.files->append(bytes, ids);
  print(table ? table->render() : std::move(bytes));
}

// The calling thread reads a batch, while a second computes the one before it, and a third writes the one before that.
class Pipeline {
 public:
  Pipeline(InputFile& input, JobOutput& output, const Computation& job, Tally& tally)
      : input_(input), output_(output), job_(job), tally_(tally) {
    if (std::vector<std::string> headings = job.headings;
        output.form == Destination::Form::table && !headings.empty()) {
      headings.insert(headings.begin(), {">input", "text"});
      table_.emplace(headings);
    }
  }

  double run() {
    double seconds = 0;
    std::optional<Stopwatch> clock;  // waiting for a pipe is not work
    if (input_.scan()) clock.emplace();
    const auto take = [&](RecordBatch& batch, bool is_full) {
      if (!clock) clock.emplace();
      if (is_full && !computing_.has_thread()) start_threads();  // a short job has nothing to overlap
      input_.check_unchanged();
      computing_.start([this, shared = std::make_shared<RecordBatch>(std::move(batch))] {
        take_or_fail(*shared, !output_.files, [&](RecordBatch&) { compute(shared); });
      });
    };
    const auto finish = [&] {
      computing_.finish();
      writing_.finish();
      if (clock) seconds += std::exchange(clock, std::nullopt)->seconds();
    };
    read_batches(input_, job_, tally_.inputs, take, finish);
    input_.check_unchanged();
    if (pending_signal != 0) throw Cancelled();  // Ctrl-C ends a pipe's writer too, which is no end of the input
    tally_.keep_best(job_.top);
    if (job_.top > 0) write_rows(output_, table_, tally_.best);
    tally_.best.clear();
    if (output_.files) output_.files->commit(output_.array_header(job_.shape, tally_.array_rows), tally_.has_ids);
    return seconds;
  }

 private:
  void start_threads() {
    // The computing thread gets a team of its own. With more threads than CPUs, OpenMP would sleep at every join.
    omp_pause_resource_all(omp_pause_soft);
    writing_.take_a_thread();
    computing_.take_a_thread();
  }

  void compute(const std::shared_ptr<RecordBatch>& batch) {
    const Progress progress = [&](size_t done, size_t) {
      writing_.rethrow_failure();
      bar_.update(batch->origins.front().index + done, input_.scan() ? input_.scan()->records : 0);
      return pending_signal == 0;
    };
    if (!progress(0, 0)) throw Cancelled();
    if (output_.files && !has_ids_ &&
        (batch->names_files || !std::ranges::all_of(batch->origins, &std::string::empty, &Origin::id))) {
      output_.files->check_ids_name();
      has_ids_ = true;
    }
    batch->seed = seed_;
    std::vector<Row> rows =
        input_.skips_bad() ? compute_past_errors(job_, *batch, output_.form, progress) : job_.compute(*batch, progress);
    for (const Row& row : rows) seed_ = row.seed ? row.seed : seed_;
    const bool has_warnings = !std::ranges::all_of(rows, &std::string::empty, &Row::error);
    writing_.start([this, batch, all = std::move(rows)] { write(*batch, all); });
    // The progress bar must not be drawn in the middle of a line.
    if (has_warnings || (!output_.files && output_is_terminal())) writing_.finish();
  }

  void write(const RecordBatch& batch, std::span<const Row> rows) {
    for (size_t index = 0; index < rows.size();) {
      const auto some = rows.subspan(index, std::min(kRowsPerWrite * job_.threads(), rows.size() - index));
      if (job_.top == 0) write_rows(output_, table_, some);
      for (const Row& row : some) {
        if (!row.error.empty()) warn(describe_fault(batch, index, row.error));
        if (job_.top > 0 && row.error.empty()) tally_.best.push_back(row);
        tally_.add(batch, index++, row);
      }
    }
    if (tally_.best.size() >= 2 * job_.top) tally_.keep_best(job_.top);  // only once doubled, to keep the time linear
    const bool is_due = can_save(output_, tally_) && since_saved_.seconds() > kSecondsBetweenSaves;
    if (is_due && std::cmp_less(tally_.inputs, input_.scan()->records)) {
      output_.files->save(tally_.save());
      since_saved_ = {};
    }
  }

  InputFile& input_;
  JobOutput& output_;
  const Computation& job_;
  // The writing thread's.
  Tally& tally_;
  std::optional<Table> table_;
  Stopwatch since_saved_;
  // The computing thread's.
  ProgressBar bar_{"inputs"};
  std::optional<uint64_t> seed_ = tally_.seed;
  bool has_ids_ = tally_.has_ids;

  Stage writing_, computing_;  // last, so that their tasks end first
};

}  // namespace

double run_pipeline(InputFile& input, JobOutput& output, const Computation& job, Tally& tally) {
  return Pipeline(input, output, job, tally).run();
}

}  // namespace sextant::cli
