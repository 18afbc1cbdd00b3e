#include "generation.h"
#include "messages.h"

namespace sextant::cli {
namespace {

constexpr const char* kTryChat = "the model stopped at once; it expects its chat format, which `sextant chat` uses";

bool wants_chat(const Model& model, const Generation& made) {
  return model.has_chat_template() && made.finish == Finish::end_token && is_blank(made.text);
}

// A line with no tokens has nothing to continue, and a blank one nothing to translate, yet each keeps its place.
std::vector<Generation> continue_lines(const Model& model, const Inputs& inputs, const GenerateOptions& options) {
  Inputs prompts;
  std::vector<size_t> places;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = inputs[index];
    const bool is_bare = is_blank(input) && input.positions.values.empty();
    if (is_bare && (input.tokens || model.info().decoder_layers > 0 || model.tokenize({input}).front().empty()))
      continue;
    prompts.push_back(input);
    places.push_back(index);
  }
  std::vector<Generation> all(inputs.size());
  try {
    size_t next = 0;
    for (Generation& made : model.generate(prompts, options)) all[places[next++]] = std::move(made);
  } catch (const InputError& error) {
    throw InputError(places[error.index], error.reason);
  }
  return all;
}

Input read_prompt(const std::optional<std::string>& typed, const InputOptions& source) {
  if (!typed || typed == "-") return read_standard_input(source);
  if (!source.tokens) return *typed;
  try {
    const std::vector<Record> records = read_records(*typed, source.schema(), "PROMPT");
    if (records.size() == 1) return records.front().input;
  } catch (const std::runtime_error& error) {
    throw std::invalid_argument(error.what());
  }
  throw std::invalid_argument("with --tokens, PROMPT should be one list of ids; --input takes many");
}

void run_generate(CLI::App& app, const Parse& parse) {
  std::optional<std::string> typed;
  InputOptions source{.file = ""};
  Destination destination;
  GenerationOptions options;
  add_text(app, "PROMPT", typed, "Used as typed; with none, all of standard input is the prompt");
  source.declare(app, "--input");
  destination.declare(app);
  options.declare(app);
  GenerateOptions& decoding = options.decoding;
  std::optional<std::string> prefix;
  std::string long_inputs = "error";
  add_text(app, "--prefix", prefix, "Put before each text, such as T5's \"summarize: \"")->type_name("TEXT");
  add_choice(app, "--long", long_inputs, "What an encoder-decoder's input past the length limit gets",
             {"error", "truncate"});
  app.add_option("--source-language", decoding.source_language, "For a multilingual translator, such as eng_Latn")
      ->type_name("NAME");
  app.add_option("--target-language", decoding.target_language, "The language to translate into")->type_name("NAME");
  parse();
  decoding.prefix = prefix.value_or("");
  decoding.long_inputs = parse_long(long_inputs);

  if (source.file.empty()) {
    const Input prompt = read_prompt(typed, source);
    destination.must_not_be("-");
    destination.reserve();
    const Model model = options.model.load();
    if (wants_chat(model, continue_prompt(model, prompt, options.decoding, destination))) warn(kTryChat);
    return;
  }
  if (typed) throw std::invalid_argument("give a PROMPT or --input, not both");
  InputFile input(source);
  JobOutput output(destination, input);
  const Model model = options.model.load();
  bool stopped_at_once = false;
  const auto generate = [&](const Inputs& prompts, const GenerateOptions& running) {
    std::vector<Generation> all = continue_lines(model, prompts, running);
    for (const Generation& made : all) stopped_at_once |= wants_chat(model, made);
    return all;
  };
  Computation job = generation_job(model, generate, options.decoding, output.form == Destination::Form::table);
  job.resume_key = resume_key(app);
  run_job(input, output, job);
  if (stopped_at_once) warn(kTryChat);
}

const Register kGenerate("generate", "Continue a prompt, or translate or summarise a text; or many", run_generate);

}  // namespace
}  // namespace sextant::cli
