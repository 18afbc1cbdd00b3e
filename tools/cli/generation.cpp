#include "generation.h"

#include <fmt/ranges.h>

#include "messages.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

constexpr size_t kPromptsPerBatch = 128;

std::string generation_line(JsonRow row, const Generation& made) {
  row.text("text", made.text).list("tokens", made.tokens).integer("input_tokens", made.prompt_tokens);
  row.text("finish", made.prompt_tokens == 0 ? "empty_prompt" : to_string(made.finish));
  if (made.dropped_tokens > 0) row.boolean("truncated", true).integer("dropped_tokens", made.dropped_tokens);
  if (made.seed) row.raw("seed", std::to_string(*made.seed));
  return row.line();
}

}  // namespace

void GenerationOptions::declare(CLI::App& app) {
  model.declare(app);
  add_number(app, "--max-new-tokens", decoding.max_new_tokens, "The most to write; 128, or an encoder-decoder's own",
             0);
  add_number(app, "--min-new-tokens", decoding.min_new_tokens, "The least to write before an end token", 0);
  add_number(app, "--beams", decoding.beams, "Search with so many beams; by default, the checkpoint's or 1", 1);
  add_number(app, "--length-penalty", decoding.length_penalty, "A beam scores its log-probability / length ^ this",
             -INFINITY);
  add_number(app, "--no-repeat-ngram-size", decoding.no_repeat_ngram_size, "No run of so many tokens occurs twice", 0);
  add_number(app, "--temperature", decoding.temperature, "Sample, in place of greedy decoding", 0);
  add_number(app, "--top-k", decoding.top_k, "Sample among the likeliest so many", 0);
  add_number(app, "--top-p", decoding.top_p, "Sample among the likeliest that hold this share", 0, 1);
  add_number(app, "--repetition-penalty", decoding.repetition_penalty, "Over 1 makes tokens less likely to recur", 0);
  add_number(app, "--seed", decoding.seed, "Every prompt's sampling starts from it; by default, a fresh one", 0);
  add_list(app, "--stop", decoding.stop, "End before this text; may be repeated")->type_name("TEXT")->check(utf8_fault);
  app.add_flag("--ignore-end-tokens", decoding.ignore_end_tokens, "Go on past the checkpoint's end tokens");
  app.add_flag_callback(
         "--no-draft", [this] { decoding.draft = false; }, "Decode one token a step; the text is the same")
      ->configurable(false);
  model.declare_prefix_cache(app);
}

Computation generation_job(const Model& model, const Generator& generate, const GenerateOptions& options,
                           bool as_table) {
  const auto compute = [=](const RecordBatch& batch, const Progress& progress) {
    GenerateOptions running = options;
    running.progress = progress;
    if (batch.seed) running.seed = batch.seed;
    std::vector<Row> rows;
    for (const Generation& made : generate(batch.inputs, running)) {
      Row row{.length = {.tokens = static_cast<int>(made.tokens.size()), .dropped = made.dropped_tokens},
              .context_full = made.finish == Finish::context_full,
              .seed = made.seed};
      if (as_table) {
        row.cells =
            batch.cells(rows.size(), {made.text.empty() ? fmt::to_string(fmt::join(made.tokens, " ")) : made.text});
      } else {
        row.bytes = generation_line(batch.json(rows.size()), made);
      }
      rows.push_back(std::move(row));
    }
    return rows;
  };
  GenerateOptions checking = options;
  checking.max_new_tokens = 0;
  const auto check = [=](const Inputs& inputs) { generate(inputs, checking); };
  check({});  // refuses bad options before any file is touched
  return {.compute = compute,
          .check = check,
          .model = &model,
          .headings = {"continuation"},
          .max_inputs = kPromptsPerBatch};
}

Generation continue_prompt(const Model& model, const Input& prompt, GenerateOptions options, Destination& destination) {
  const bool as_json = destination.json || !destination.file.empty();
  options.on_text = [as_json, on_text = options.on_text](size_t input, std::string_view text) {
    if (!as_json) print(output_is_terminal() ? printable(text, "\n\t") : std::string(text));
    return !on_text || on_text(input, text);
  };
  const Stopwatch clock;
  Generation made;
  try {
    made = model.generate({prompt}, options).front();
  } catch (const InputError& error) {
    throw std::runtime_error("the prompt: " + error.reason);
  }
  const double seconds = clock.seconds();
  // A model with no tokenizer has only ids to show.
  const std::string ids = prompt.tokens && made.text.empty() && !model.has_chat_template()
                              ? fmt::to_string(fmt::join(made.tokens, " "))
                              : "";
  destination.write(as_json ? generation_line({}, made) : ids + "\n");

  report_speed(fmt::format("{} after a prompt of {}", counted(made.tokens.size(), "token"), made.prompt_tokens),
               made.tokens.size(), seconds, &model);
  if (made.dropped_tokens > 0)
    warn(fmt::format("the input lost {} to truncation", counted(made.dropped_tokens, "token")));
  if (made.finish == Finish::context_full) {
    warn(fmt::format("stopped because the context of {} tokens is full", model.info().max_tokens));
  }
  if (made.finish == Finish::max_new_tokens) note("stopped at --max-new-tokens");
  if (made.seed && !as_json) note(fmt::format("sampled with --seed {}", *made.seed));
  return made;
}

Input read_standard_input(InputOptions source) {
  source.file = "-";
  Input whole = InputFile(source).read_whole();
  if (whole.text.ends_with('\n') && whole.positions.values.empty()) whole.text.pop_back();
  return whole;
}

}  // namespace sextant::cli
