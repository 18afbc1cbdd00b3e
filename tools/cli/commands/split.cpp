#include "job/job.h"
#include "model_options.h"
#include "sextant/text.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

// A document with no id of its own goes by its file, its line, or both.
JsonRow name_of(const RecordBatch& batch, size_t index, bool is_whole_file) {
  JsonRow row = batch.json(index);
  if (!batch.origins[index].id.empty()) return row;
  if (!batch.names_files) return row.integer("id", batch.origins[index].line);
  return row.raw(
      "id", printable(io::json_string(is_whole_file ? std::string(batch.origins[index].file) : batch.place(index))));
}

void run_split(CLI::App& app, const Parse& parse) {
  InputOptions source;
  Destination destination;
  ModelOptions model;
  SplitOptions options{.unit = Unit::characters};
  source.declare(app);
  destination.declare(app);
  model.declare_name(app);
  model.declare_threads(app);
  add_number(app, "--max-tokens", options.max_tokens,
             "Of a part, special tokens included, in place of the model's limit", 1);
  add_number(app, "--overlap", options.overlap, "Repeat up to so many tokens of the part before", 0);
  add_text(app, "--prefix", options.prefix, "Leave room for what embed will put before each part")->type_name("TEXT");
  parse();

  if (source.tokens) throw std::invalid_argument("split reads text, not token ids");
  InputFile input(source);
  JobOutput output(destination, input);
  const Model loaded = model.load();
  split(loaded, {}, options);  // refuses bad options even if the file is empty

  const auto compute = [&](const RecordBatch& batch, const Progress&) {
    std::vector<Row> rows;
    for (const std::vector<Part>& parts : split(loaded, batch.inputs, options)) {
      const JsonRow document = name_of(batch, rows.size(), source.whole);
      Row& row = rows.emplace_back();
      for (const auto& [text, span, tokens] : parts) {
        JsonRow json = document;
        row.bytes += json.integer("start", span.start)
                         .integer("end", span.end)
                         .integer("input_tokens", tokens)
                         .text("text", text)
                         .line();
        row.length.tokens += tokens;
      }
    }
    return rows;
  };
  run_job(input, output, {.compute = compute, .model = &loaded, .resume_key = resume_key(app), .row_per_part = true});
}

const Register kSplit("split", "Cut documents into parts that fit a model", run_split);

}  // namespace
}  // namespace sextant::cli
