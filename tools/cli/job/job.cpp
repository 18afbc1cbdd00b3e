#include "job/job.h"

#include "io/digest.h"
#include "io/npy.h"
#include "job/batches.h"
#include "job/pipeline.h"
#include "job/signals.h"
#include "job/tally.h"
#include "model_options.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

// What earlier runs of the same job have done, if any.
Tally resume(const InputFile& input, JobOutput& output, const Computation& job) {
  Tally tally;
  if (!output.files) return tally;
  std::optional<JobFiles::Identity> identity;
  if (input.scan() && job.model) {
    // The key reads the same for --prefix "" as for no --prefix.
    const std::string options = io::Digest().add(job.resume_key).add(job.prefix.value_or("")).hex();
    identity = {input.scan()->digest, options, [model = *job.model] {
                  return fmt::format("{} {} {} {}", model.fingerprint(), plugins_digest(), model.info().instruction_set,
                                     version());
                }};
  }
  watch_signals();
  if (const io::Json state = output.files->start(identity)) {
    tally.restore(state);
    note(fmt::format("resuming after {} of {}", tally.inputs, counted(input.scan()->records, "input")));
  } else {
    output.files->append(output.array_header(job.shape, 0), "");
  }
  return tally;
}

void save_after_failure(JobFiles& files, const Tally& tally) {
  try {
    files.save(tally.save());
    files.wait_until_saved();
    note(fmt::format("stopped after {}; the same command goes on from there", counted(tally.inputs, "input")));
  } catch (const std::runtime_error& error) {
    warn(fmt::format("the latest progress is not saved: {}", error.what()));
  }
}

void summarize(const InputFile& input, const Computation& job, const Tally& earlier, const Tally& tally,
               double seconds) {
  const int64_t tokens = tally.tokens - earlier.tokens;
  std::string work = counted(tally.inputs - earlier.inputs, "input");
  if (job.prefix) work += job.prefix->empty() ? " with no prefix" : " with the prefix " + io::json_string(*job.prefix);
  report_speed(work + ", " + counted(tokens, "token"), tokens, seconds, job.model);
  tally.blank.report(job.row_per_part ? "blank, with no part" : "blank, with the row kept", input.names_files());
  tally.bad.report("skipped as bad", input.names_files());
  if (tally.bad.count > 0) note_bad_records();
  if (!job.model) return;
  const int limit = job.model->info().max_tokens;
  tally.cut.report(fmt::format("truncated at {} tokens, losing {}", limit, counted(tally.dropped_tokens, "token")),
                   input.names_files());
  tally.unfinished.report(fmt::format("stopped because the context of {} tokens is full", limit), input.names_files());
}

}  // namespace

void run_job(InputFile& input, JobOutput& output, const Computation& job) {
  if (job.check && input.scan() && !input.skips_bad()) {
    const auto check = [&](RecordBatch& batch) { job.check(batch.inputs); };
    read_batches(input, job, 0, [&](RecordBatch& batch, bool) { take_or_fail(batch, false, check); });
  }
  const Tally earlier = resume(input, output, job);
  Tally tally = earlier;
  double seconds = 0;
  try {
    seconds = run_pipeline(input, output, job, tally);
  } catch (...) {
    if (can_save(output, tally)) save_after_failure(*output.files, tally);
    if (pending_signal != 0) throw Interruption(pending_signal);
    throw;
  }
  summarize(input, job, earlier, tally, seconds);
  if (tally.seed && output.form == Destination::Form::table) note(fmt::format("sampled with --seed {}", *tally.seed));
}

JobOutput::JobOutput(const Destination& destination, const InputFile& input) : form(destination.form()) {
  if (destination.file.empty()) {
    if (input.scan() && input.is("/dev/stdout")) throw std::invalid_argument("the output may not be the input");
    return;
  }
  for (const auto& name : JobFiles::names(destination.file, form == Destination::Form::npy)) {
    if (input.is(name)) throw std::invalid_argument(name.string() + ": the output may not be the input");
  }
  input.must_not_be(destination);
  files.emplace(destination.file, form == Destination::Form::npy);
}

std::string JobOutput::array_header(std::vector<size_t> shape, size_t rows) const {
  if (form != Destination::Form::npy) return "";
  shape.front() = rows;
  return io::npy_header(shape);
}

}  // namespace sextant::cli
