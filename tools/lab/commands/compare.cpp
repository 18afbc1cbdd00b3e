// sextant compare: schemes in models that were trained alike, or swapped into one checkpoint.
#include "compare.h"

#include "destination.h"
#include "input_file.h"
#include "messages.h"

namespace sextant::cli {
namespace {

std::vector<TrainedModel> chosen_models(const std::vector<std::string>& paths, const std::string& task,
                                        const std::vector<std::string>& specs) {
  std::vector<std::filesystem::path> folders(paths.begin(), paths.end());
  if (folders.empty()) folders = {shipped_models()};
  std::vector<TrainedModel> models = find_trained_models(folders);
  std::erase_if(models, [&](const TrainedModel& model) {
    return (!task.empty() && model.recipe.task != task) ||
           (!specs.empty() && !std::ranges::contains(specs, model.scheme));
  });
  for (const std::string& spec : specs) {
    if (std::ranges::contains(models, spec, &TrainedModel::scheme)) continue;
    throw std::invalid_argument("no model here was trained with " + spec + ": `sextant train` makes one");
  }
  if (models.empty()) throw std::invalid_argument("no model here was trained on the task " + task);
  return models;
}

std::vector<std::string> first_texts(const InputOptions& source, size_t count) {
  std::vector<std::string> texts;
  size_t found = 0;
  InputFile file(source);
  file.read([&](Record& record) {
    if (!record.input.positions.values.empty()) {
      file.fail("compare shuffles the words, so it cannot use \"positions\"; add --ignore-positions", record.line);
    }
    if (!is_blank(record.input) && ++found <= count) texts.push_back(std::move(record.input.text));
  });
  if (texts.empty()) throw std::runtime_error(file.name() + " holds no text");
  if (found > count) note(fmt::format("using the first {} of {}; see --examples", counted(count, "text"), found));
  return texts;
}

void run_compare(CLI::App& app, const Parse& parse) {
  std::vector<std::string> paths, specs;
  std::string task, data;
  TrainedOptions options{.examples = 400};
  std::vector<double> depths;
  int trials = 4;
  InputOptions source;
  ModelOptions model{.name = "", .precision = ""};
  Destination destination;
  add_list(app, "PATH", paths, "Folders of trained models, in place of the tool's own; with --model, a text file");
  add_list(app, "-p,--positional", specs, "A scheme to compare; may be repeated")->type_name("SPEC");
  add_choice(app, "--task", task, "Only this task's models; passkey tests a --model",
             {"first", "next", "copy", "reverse", "add", "text", "data", "passkey"});
  app.add_option("--data", data, "Test on your own examples: prompt and answer, or text and label")
      ->type_name("FILE.jsonl");
  add_list(app, "--test-with", options.test_with, "Test under this scheme, and not the trained one; may be repeated")
      ->type_name("SPEC");
  const char* lengths_help = "Such as 16,32,64; the default goes to 8 times the trained length, or for answers, twice";
  add_number(app, "--lengths", options.lengths, lengths_help, 1, 1 << 20)->take_all()->delimiter(',');
  add_number(app, "--examples", options.examples, "At each length; with --model, the most texts to use", 1);
  const char* depths_help =
      "For passkey: where the key is, from 0 (the start) to 1; the default is 0.1,0.3,0.5,0.7,0.9";
  add_number(app, "--depths", depths, depths_help, 0, 1)->take_all()->delimiter(',');
  add_number(app, "--trials", trials, "For passkey: the keys at each length and depth", 1, 10'000);
  add_number(app, "--seed", options.seed, "Of the examples, the keys or the shuffling", 0);
  app.add_flag("--no-speed", options.without_speed, "Leave out tokens per second and table memory");
  app.add_option("--field", source.field, "With --model: the key or column that holds the text");
  source.declare_quoting(app);
  source.declare_ignore_positions(app);
  model.declare(app, false);
  destination.declare(app);
  parse();

  const bool as_json = destination.form() == Destination::Form::json;
  if (!model.name.empty()) {
    refuse_options(app, {"--data", "--test-with"}, "is for trained models; with --model, give the specs with -p");
  }
  if (app.count("--data") > 0) {
    destination.must_not_be(data);
    options.data = read_examples(data);
  }
  destination.reserve();
  if (task == "passkey") {
    if (model.name.empty()) throw std::invalid_argument("--task passkey needs a --model that can generate");
    refuse_options(app,
                   {"PATH", "--examples", "--field", "--quoting", "--ignore-positions", "--max-tokens", "--pooling"},
                   "has no use with --task passkey");
    if (model.precision.empty()) model.precision = "int8";
    if (specs.empty()) specs = {"native"};
    if (depths.empty()) depths = {0.1, 0.3, 0.5, 0.7, 0.9};
    const PasskeyOptions passkey{
        {options.lengths.begin(), options.lengths.end()}, {depths.begin(), depths.end()}, trials, options.seed};
    return destination.write(compare_passkey(model, specs, passkey, as_json));
  }
  refuse_options(app, {"--depths", "--trials"}, "needs --task passkey");
  // By default, scores are taken at f32 and speeds at int8.
  const Precision timed = model.precision.empty() ? Precision::int8 : parse_precision(model.precision);
  if (model.precision.empty()) model.precision = "f32";
  if (model.name.empty()) {
    refuse_options(app, {"--max-tokens", "--pooling", "--field", "--quoting", "--ignore-positions"}, "needs --model");
    if (options.test_with.empty()) options.test_with = {"native"};
    options.scoring = options.timing = model.options();
    options.timing.precision = timed;
    return destination.write(compare_trained(chosen_models(paths, task, specs), options, as_json));
  }
  if (!task.empty() || !options.lengths.empty())
    throw std::invalid_argument("with --model, the only --task is passkey, and --lengths needs it");
  if (paths.size() > 1) throw std::invalid_argument("--model takes one text file");
  if (!paths.empty()) source.file = paths.front();
  if (specs.empty()) specs = {"none", "sinusoidal", "rope", "alibi"};
  destination.must_not_be(source.file);
  destination.write(compare_swapped(model, specs, first_texts(source, options.examples), options.seed, as_json));
}

const Register kCompare("compare", "Benchmark the schemes: accuracy by length, speed, memory", run_compare,
                        Section::lab);

}  // namespace
}  // namespace sextant::cli
