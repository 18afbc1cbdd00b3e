// `sextant examples`: the training data of a task.
#include "destination.h"
#include "json_row.h"
#include "tasks.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

void run_examples(CLI::App& app, const Parse& parse) {
  std::string task = "first", data;
  std::vector<int> lengths;
  int count = 10, seed = 0;
  Destination destination;
  CLI::Option* file = app.add_option("--data", data, "A file of your own, as the trainer reads it");
  file->type_name("FILE.jsonl");
  add_choice(app, "TASK", task, "A built-in task", {"first", "next", "copy", "reverse", "add"})->excludes(file);
  add_number(app, "--lengths", lengths, "In words or digits, such as 4,8,16; the default is 6", 1, 1 << 16)
      ->take_all()
      ->delimiter(',')
      ->excludes(file);
  add_number(app, "--count", count, "At each length", 1)->excludes(file);
  add_number(app, "--seed", seed, "Another seed gives other examples", 0)->excludes(file);
  destination.declare(app);
  parse();

  const bool as_table = destination.form() == Destination::Form::table;
  if (*file) destination.must_not_be(data);
  if (lengths.empty() && !*file) lengths = {6};
  ExampleFile all = *file ? read_examples(data) : ExampleFile{.has_prompts = has_prompts(task)};
  for (const int length : lengths) {
    all.examples.append_range(draw_examples(task, {length, count, static_cast<uint32_t>(seed), Purpose::training}));
  }
  const auto [question, answer] = example_keys(all.has_prompts);
  Table table({answer, question});
  std::string lines;
  for (const auto& [text, label, line] : all.examples) {
    if (as_table) {
      table.add({label, text});
    } else {
      lines += JsonRow().text(question, text).text(answer, label).line();
    }
  }
  destination.write(as_table ? table.render() : lines);
}

const Register kExamples("examples", "The examples of a task, as the trainer gets them", run_examples, Section::lab);

}  // namespace
}  // namespace sextant::cli
