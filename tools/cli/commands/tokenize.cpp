#include <fmt/compile.h>
#include <fmt/ranges.h>

#include "job/job.h"
#include "model_options.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

std::string with_positions(JsonRow& row, const Coordinates& positions) {
  if (positions.values.empty()) return row.line();
  if (positions.axes == 1) return row.list("positions", positions.values).line();
  return row.matrix("positions", positions.values, positions.axes).line();
}

std::string json_pairs(std::span<const Span> spans) {
  fmt::memory_buffer out;
  for (const auto& [start, end] : spans) fmt::format_to(fmt::appender(out), FMT_COMPILE(",[{},{}]"), start, end);
  return fmt::format("[{}]", std::string_view(out.data(), out.size()).substr(spans.empty() ? 0 : 1));
}

void run_tokenize(CLI::App& app, const Parse& parse) {
  InputOptions source;
  Destination destination{.extensions = {}};
  ModelOptions model;
  std::optional<std::string> prefix;
  bool decode = false, keep_special = false, offsets = false, no_special = false;
  source.declare(app);
  source.declare_pairs(app);
  destination.declare(app);
  model.declare_name(app);
  model.declare_threads(app);
  add_text(app, "--prefix", prefix, "Put before each text")->type_name("TEXT");
  CLI::Option* decoding = app.add_flag("--decode", decode, "Read a token file, and write its texts");
  app.add_flag("--offsets", offsets, "Write JSON Lines, with each token's characters in its text")
      ->excludes(decoding)
      ->excludes("--prefix");
  app.add_flag("--no-special", no_special, "Leave out the special tokens around a text")->excludes(decoding);
  app.add_flag("--keep-special", keep_special, "Write special tokens too")->needs(decoding);
  parse();

  if (source.tokens && !decode) throw std::invalid_argument("to turn token ids into text, use --decode");
  if (decode && prefix) throw std::invalid_argument("token ids run exactly as given: --prefix is for text");
  source.tokens = decode;
  InputFile input(source);
  JobOutput output(destination, input);
  const Tokenizer tokenizer(model.name, model.options());
  const bool as_json = offsets || destination.json || extension_of(destination.file) == ".jsonl";

  const auto line_of = [&](const RecordBatch& batch, size_t index, const Tokens& tokens) {
    const std::vector<int>& ids = tokens.ids;
    const Coordinates& positions = batch.inputs[index].positions;
    if (!as_json && !positions.values.empty()) {
      throw InputError(index, "only JSON Lines can keep its positions; add --json, or --ignore-positions");
    }
    if (!decode && as_json) {
      JsonRow row = batch.json(index);
      row.list("tokens", ids);
      if (offsets) row.raw("offsets", json_pairs(tokens.offsets));
      if (offsets && batch.inputs[index].pair) row.list("texts", tokens.texts);
      return with_positions(row, positions);
    }
    if (!decode) return ids.empty() ? "[]\n" : fmt::format("{}\n", fmt::join(ids, " "));
    std::string text;
    try {
      text = tokenizer.decode(ids, !keep_special);
    } catch (const std::invalid_argument& error) {
      throw InputError(index, error.what());
    }
    if (as_json) return with_positions(batch.json(index).text("text", text), positions);
    // A line break is escaped even in a file, so that line i is input i.
    const bool escapes = output.form == Destination::Form::table || text.find_first_of("\r\n") != std::string::npos;
    return (escapes ? printable(text, "\t") : text) + '\n';
  };
  const auto compute = [&](const RecordBatch& batch, const Progress&) {
    Inputs prefixed = prefix ? batch.inputs : Inputs();
    for (Input& each : prefixed) each.text.insert(0, *prefix);
    const Inputs& inputs = prefix ? prefixed : batch.inputs;
    std::vector<Row> rows;
    for (const Tokens& tokens : tokenizer.tokens(inputs, {!no_special, offsets, Unit::characters})) {
      rows.push_back({.bytes = line_of(batch, rows.size(), tokens), .length = {static_cast<int>(tokens.ids.size())}});
    }
    return rows;
  };
  run_job(input, output, {.compute = compute, .prefix = prefix, .bad_line = as_json ? "" : decode ? "\n" : "[]\n"});
}

const Register kTokenize("tokenize", "Text to a token file, or back", run_tokenize);

}  // namespace
}  // namespace sextant::cli
