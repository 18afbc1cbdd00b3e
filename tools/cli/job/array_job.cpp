#include "job/array_job.h"

#include <fmt/ranges.h>

namespace sextant::cli {

void ArrayJobOptions::declare(CLI::App& app) {
  input.declare(app);
  destination.declare(app);
  model.declare(app);
  add_choice(app, "--long", long_inputs, "What a text past the length limit gets; only embed can chunk",
             {"truncate", "error", "chunk"});
  add_text(app, "--prefix", call.prefix, "Put before each text, such as \"query: \"")->type_name("TEXT");
  app.add_option("--prompt-name", call.prompt_name, "Take the prefix from the checkpoint's prompts")->type_name("NAME");
}

void run_array_job(const CLI::App& app, const ArrayJobOptions& options, const ArrayCall& array) {
  using Form = Destination::Form;
  CallOptions checking = options.call;
  checking.long_inputs = parse_long(options.long_inputs);
  checking.check_only = true;
  const bool reads_ids = options.input.tokens;
  if (reads_ids && (checking.prefix || !checking.prompt_name.empty() || checking.long_inputs == Long::chunk)) {
    throw std::invalid_argument(
        "token ids run exactly as given: --prefix, --prompt-name and --long chunk are for text");
  }
  InputFile input(options.input);
  JobOutput output(options.destination, input);
  const Model model = options.model.load();
  if (const auto other = array.instead ? array.instead(model, output.form) : std::nullopt) {
    return run_job(input, output, *other);
  }

  const auto make_row = [&](const RecordBatch& batch, const Result& result, size_t index) {
    Row row{.length = result.lengths[index], .array_rows = result.first_rows[index + 1] - result.first_rows[index]};
    const auto [tokens, dropped] = row.length;
    const Answer answer{batch.inputs[index],     result.of(index), row.array_rows,
                        result.values.columns(), tokens,           model.info()};
    if (options.top > 0) row.score = answer.values.front();
    if (output.form == Form::table) {
      row.cells = batch.cells(index, array.cells(answer));
      return row;
    }
    JsonRow json = batch.json(index);
    if (options.top > 0) json.integer("index", batch.origins[index].index);
    if (output.form == Form::json) array.describe(answer, json);
    json.integer("input_tokens", tokens).boolean("truncated", dropped > 0);
    if (dropped > 0) json.integer("dropped_tokens", dropped);
    if (output.form == Form::npy) row.id_line = json.line();
    row.bytes = output.form == Form::npy ? std::string(bytes_of(answer.values)) : json.line();
    return row;
  };
  const auto compute = [&](const RecordBatch& batch, const Progress& progress) {
    CallOptions running = checking;
    running.check_only = false;
    running.progress = progress;
    const Result result = array.call(model, batch.inputs, running);
    // Turning floats into digits is slow enough to leave the other cores idle.
    const int threads = output.form == Form::json && result.values.columns() > 16 ? model.info().threads : 1;
    return make_rows(batch.inputs.size(), threads, [&](size_t index) { return make_row(batch, result, index); });
  };
  const auto check = [&](const Inputs& inputs) { return array.call(model, inputs, checking); };

  const Result empty = check({});
  Computation job{.compute = compute,
                  .model = &model,
                  .resume_key = resume_key(app),
                  .headings = array.headings,
                  .shape = empty.values.shape,
                  .row_per_token = array.row_per_token,
                  .top = static_cast<size_t>(options.top)};
  if (!reads_ids) job.prefix = empty.prefix;
  // Other texts are not worth reading twice.
  if (reads_ids || checking.long_inputs == Long::error || (input.scan() && input.scan()->has_positions))
    job.check = check;
  run_job(input, output, job);
}

std::vector<Row> make_rows(size_t count, int threads, const std::function<Row(size_t)>& make) {
  std::vector<Row> rows(count);
  std::exception_ptr failure;  // an exception that left the loop would end the process
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (count > 1)
  for (size_t index = 0; index < count; ++index) {
    try {
      rows[index] = make(index);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return rows;
}

std::string preview(std::span<const float> values) {
  constexpr size_t kShown = 4;
  return fmt::format("{:7.4f}{}", fmt::join(values.first(std::min(values.size(), kShown)), " "),
                     values.size() > kShown ? " …" : "");
}

}  // namespace sextant::cli
