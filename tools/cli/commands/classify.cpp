#include <fmt/ranges.h>

#include <ranges>

#include "job/array_job.h"
#include "sextant/text.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

std::vector<std::string> read_labels(const std::string& list) {
  std::vector<std::string> labels;
  for (const auto label : std::views::split(list, ','))
    labels.push_back(CLI::detail::trim_copy({label.begin(), label.end()}));
  return labels;
}

Row entity_row(const RecordBatch& batch, size_t index, const Entities& found, Destination::Form form) {
  std::vector<JsonRow> entities;
  std::vector<std::string> shown;
  for (const auto& [label, score, text, span] : found.entities) {
    entities.emplace_back().text("label", label).number("score", score).text("text", text);
    entities.back().integer("start", span.start).integer("end", span.end);
    shown.push_back(fmt::format("{} ({})", text, label));
  }
  Row row{.length = {found.tokens}};
  if (form == Destination::Form::table) {
    row.cells = batch.cells(index, {fmt::to_string(fmt::join(shown, ", "))});
  } else {
    JsonRow json = batch.json(index);
    row.bytes =
        json.list("entities", entities).integer("input_tokens", found.tokens).boolean("truncated", false).line();
  }
  return row;
}

std::optional<Computation> entity_job(const CLI::App& app, const Model& model, Destination::Form form) {
  if (!finds_entities(model)) return std::nullopt;
  refuse_options(
      app, {"--labels", "--logits", "--long", "--prefix", "--prompt-name", "--tokens", "--pair-field"},
      fmt::format("has no use with {}, which finds entities; `forward --output logits` gives each token's logits",
                  model.info().name));
  if (form == Destination::Form::npy) throw std::invalid_argument("an .npy cannot hold entities: write a .jsonl");
  const auto compute = [model, form](const RecordBatch& batch, const Progress& progress) {
    std::vector<Row> rows;
    const auto windows_done = [&](size_t done, size_t all) {
      return progress(batch.inputs.size() * done / std::max<size_t>(all, 1), batch.inputs.size());
    };
    for (const Entities& found : find_entities(model, batch.inputs, {Unit::characters, windows_done})) {
      rows.push_back(entity_row(batch, rows.size(), found, form));
    }
    return rows;
  };
  return Computation{.compute = compute, .model = &model, .resume_key = resume_key(app), .headings = {"entities"}};
}

void run_classify(CLI::App& app, const Parse& parse) {
  ArrayJobOptions options{.model = {.name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"}};
  std::optional<std::string> label_list, hypothesis;
  ZeroShotOptions zero_shot_options;
  options.declare(app);
  options.input.declare_pairs(app);
  bool& logits = options.call.logits;
  app.add_flag("--logits", logits, "Logits in place of probabilities");
  CLI::Option* own = add_text(app, "--labels", label_list,
                              "Choose among these, with an entailment model (facebook/bart-large-mnli by default)")
                         ->type_name("A,B,C");
  add_text(app, "--hypothesis", hypothesis, "What a label says of a text, with {} for the label")
      ->type_name("TEXT")
      ->default_str(zero_shot_options.hypothesis)
      ->needs(own);
  app.add_flag("--multi-label", zero_shot_options.multi_label, "Score each label by itself")->needs(own);
  parse();

  if (label_list && app.count("--model") == 0) options.model.name = "facebook/bart-large-mnli";
  if (hypothesis) zero_shot_options.hypothesis = *hypothesis;
  const std::vector<std::string> own_labels = read_labels(label_list.value_or(""));
  const auto call = [&](const Model& model, const Inputs& inputs, const CallOptions& call_options) {
    zero_shot_options.call = call_options;
    return label_list ? zero_shot(model, inputs, own_labels, zero_shot_options) : model.classify(inputs, call_options);
  };
  const auto label = [&](const Answer& answer, size_t i) {
    return (label_list ? own_labels : answer.model.labels).at(i);
  };
  const auto likeliest = [&](const Answer& answer) {
    return label(answer, std::ranges::max_element(answer.values) - answer.values.begin());
  };
  const auto describe = [&](const Answer& answer, JsonRow& row) {
    JsonRow by_label;
    for (size_t i = 0; i < answer.values.size(); ++i) by_label.number(label(answer, i), answer.values[i]);
    row.text("label", likeliest(answer)).raw(logits ? "logits" : "probabilities", by_label.object());
  };
  const auto cells = [&](const Answer& answer) {
    return std::vector{likeliest(answer), fmt::format("{:.4f}", std::ranges::max(answer.values))};
  };
  run_array_job(app, options,
                {.call = call,
                 .describe = describe,
                 .headings = {"label", logits ? ">logit" : ">probability"},
                 .cells = cells,
                 .instead = std::bind_front(entity_job, std::cref(app))});
}

const Register kClassify("classify", "A label and probabilities for each text or pair, or its entities", run_classify);

}  // namespace
}  // namespace sextant::cli
