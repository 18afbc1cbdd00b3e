#include "destination.h"
#include "json_row.h"
#include "model_options.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

struct Fact {
  Fact(const char* key, std::string_view text) : name(key), value(text) {}
  Fact(const char* key, int number) : name(key), value(std::to_string(number)), is_number(true) {}
  std::string name, value;
  bool is_number = false;
};

std::vector<Fact> facts_of(const Model& model) {
  const ModelInfo& info = model.info();
  std::vector<Fact> facts = {{"model", info.name},
                             {"fingerprint", model.fingerprint()},
                             {"family", info.family},
                             {"layers", info.geometry.layers},
                             {"width", info.geometry.width},
                             {"heads", info.geometry.heads},
                             {"vocabulary", info.vocabulary},
                             {"dimensions", info.dimensions},
                             {"max_tokens", info.max_tokens},
                             {"positional", info.positional},
                             {"precision", to_string(info.precision)},
                             {"instruction_set", info.instruction_set},
                             {"threads", info.threads}};
  if (!info.revision.empty()) facts.insert(facts.begin() + 1, {"revision", info.revision});
  return facts;
}

std::string model_row(const Model& model) {
  JsonRow row, prompts;
  for (const auto& [name, value, is_number] : facts_of(model)) is_number ? row.raw(name, value) : row.text(name, value);
  for (const auto& [name, prefix] : model.info().prompts) prompts.text(name, prefix);
  std::vector<JsonRow> settings, linears;
  for (const auto& [name, value, source] : model.info().settings) {
    settings.emplace_back().text("name", name).text("value", value).text("source", source);
  }
  for (const auto& [name, precision, error] : model.linears()) {
    linears.emplace_back().text("name", name).text("precision", to_string(precision)).number("int8_error", error);
  }
  row.list("labels", model.info().labels).raw("prompts", prompts.object());
  return row.list("settings", settings).list("linears", linears).line();
}

std::string model_tables(const Model& model, bool all_linears) {
  const std::vector<Setting>& settings = model.info().settings;
  Table table({"setting", "value", "from"});
  for (const Fact& fact : facts_of(model)) {
    if (!std::ranges::contains(settings, fact.name, &Setting::name)) table.add({fact.name, fact.value});
  }
  for (const auto& [name, value, source] : settings) table.add({name, value, source});

  std::vector<LinearReport> reports = model.linears();
  if (reports.empty()) return table.render();
  const double worst = std::ranges::max(reports, {}, &LinearReport::int8_error).int8_error;
  const std::string_view asked = to_string(model.info().precision);
  Table linears({"linear layer", "runs in", ">error at its first precision"});
  size_t as_asked = 0;
  for (const auto& [name, precision, error] : reports) {
    as_asked += precision == model.info().precision ? 1 : 0;
    if (!all_linears && precision == model.info().precision && error < worst) continue;
    linears.add({name, std::string(to_string(precision)), fmt::format("{:.4f}", error)});
  }
  return fmt::format("{}\n{} of {} linear layers run in {}{}:\n{}", table.render(), as_asked, reports.size(), asked,
                     all_linears                 ? ""
                     : as_asked < reports.size() ? "; the others, and the worst"
                                                 : "; the worst",
                     linears.render());
}

void run_inspect(CLI::App& app, const Parse& parse) {
  Destination destination;
  ModelOptions options;
  bool all_linears = false;
  destination.declare(app);
  options.declare(app);
  app.add_flag("--linears", all_linears, "List every linear layer's error, not only the worst");
  parse();

  const Model model = options.load();
  const bool as_table = destination.form() == Destination::Form::table;
  destination.write(as_table ? model_tables(model, all_linears) : model_row(model));
}

const Register kInspect("inspect", "What will run, and which file each setting came from", run_inspect);

}  // namespace
}  // namespace sextant::cli
