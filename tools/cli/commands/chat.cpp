#include <unistd.h>

#include <csignal>
#include <iostream>

#include "generation.h"
#include "messages.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

constexpr size_t kTerminalLineBytes = 4095;  // Linux drops what is typed beyond this

volatile std::sig_atomic_t answer_is_interrupted = 0;

struct Chat {
  GenerationOptions generation;
  ChatOptions options;
  std::optional<std::string> system;
  bool show_prompt = false;
  Destination destination;

  Messages with_system(Messages messages) const {
    if (system && messages.front().role != "system") messages.insert(messages.begin(), {"system", *system});
    return messages;
  }

  // What would fail for any message fails here, before the user has typed or a line is blamed.
  void check(const Model& model) const {
    GenerateOptions nothing = generation.decoding;
    nothing.max_new_tokens = 0;
    model.chat(with_system({{"user", "Hello"}}), nothing, options);
  }

  std::string prompt_line(const Model& model, const Messages& messages, JsonRow row) const {
    return row.text("text", model.chat_text(messages, options))
        .list("tokens", *model.chat_prompt(messages, options).tokens)
        .line();
  }
};

void answer_once(Chat& chat, const std::string& message) {
  chat.destination.must_not_be("-");
  chat.destination.reserve();
  const Model model = chat.generation.model.load();
  const Messages messages = chat.with_system({{"user", message}});
  if (!chat.show_prompt) {
    continue_prompt(model, model.chat_prompt(messages, chat.options), chat.generation.decoding, chat.destination);
  } else if (chat.destination.json || !chat.destination.file.empty()) {
    chat.destination.write(chat.prompt_line(model, messages, {}));
  } else {
    const std::string text = model.chat_text(messages, chat.options);
    print(output_is_terminal() ? printable(text, "\n\t") : text);
  }
}

// Ctrl-C stops the answer, and what there is of it stays in the conversation. Between answers it ends the program.
std::string answer_turn(Chat& chat, const Model& model, const Messages& messages) {
  GenerateOptions options = chat.generation.decoding;
  std::string answer;
  options.progress = [](size_t, size_t) { return answer_is_interrupted == 0; };
  options.on_text = [&](size_t, std::string_view text) { return answer += text, true; };
  const Input prompt = model.chat_prompt(chat.with_system(messages), chat.options);
  if (std::ssize(*prompt.tokens) >= model.info().max_tokens) {
    throw std::invalid_argument(fmt::format("with it, the conversation has {} tokens, and the context holds {}",
                                            prompt.tokens->size(), model.info().max_tokens));
  }
  answer_is_interrupted = 0;
  const auto before = std::signal(SIGINT, [](int) { answer_is_interrupted = 1; });
  try {
    continue_prompt(model, prompt, options, chat.destination);
  } catch (const Cancelled&) {
    if (!chat.destination.json) print("\n");
  }
  std::signal(SIGINT, before);
  return answer;
}

void converse(Chat& chat) {
  if (!chat.destination.file.empty() || chat.show_prompt) {
    throw std::invalid_argument("-o and --show-prompt need a MESSAGE or --input");
  }
  const Model model = chat.generation.model.load();
  chat.check(model);
  note("one line is one message; Ctrl-C stops an answer, and Ctrl-D ends the conversation");
  Messages messages;
  for (std::string line; std::cerr << "> ", std::getline(std::cin, line);) {
    if (is_blank(line)) continue;
    messages.push_back({"user", line});
    try {
      if (line.size() >= kTerminalLineBytes) throw std::invalid_argument("the terminal cut it short; pipe it in");
      std::string answer = answer_turn(chat, model, messages);
      messages.push_back({"assistant", std::move(answer)});
    } catch (const std::invalid_argument& error) {
      messages.pop_back();
      warn(fmt::format("that message was left out: {}", error.what()));
    }
  }
  std::cerr << '\n';
}

void answer_file(const Chat& chat, const InputOptions& source, std::string key) {
  InputFile input(source);
  JobOutput output(chat.destination, input);
  const Model model = chat.generation.model.load();
  chat.check(model);
  const auto conversation = [&](const Input& record) {
    return chat.with_system(read_messages(io::Json::parse(record.text, input.name())));
  };
  const auto generate = [&](const Inputs& records, const GenerateOptions& decoding) {
    Inputs prompts;
    for (const Input& record : records) {
      try {
        prompts.push_back(model.chat_prompt(conversation(record), chat.options));
      } catch (const std::invalid_argument& error) {
        throw InputError(prompts.size(), error.what());
      }
    }
    return model.generate(prompts, decoding);
  };
  Computation job = generation_job(model, generate, chat.generation.decoding, output.form == Destination::Form::table);
  job.headings = chat.show_prompt ? std::vector<std::string>() : std::vector<std::string>{"answer"};
  job.compute = [&, answer = job.compute, check = job.check](const RecordBatch& batch, const Progress& progress) {
    if (chat.show_prompt) check(batch.inputs);
    std::vector<Row> rows = chat.show_prompt ? std::vector<Row>(batch.inputs.size()) : answer(batch, progress);
    for (size_t index = 0; index < rows.size(); ++index) {
      Row& row = rows[index];
      if (chat.show_prompt) row.bytes = chat.prompt_line(model, conversation(batch.inputs[index]), batch.json(index));
      if (!row.cells.empty()) row.cells[1] = shortened(conversation(batch.inputs[index]).back().content, kTextColumns);
    }
    return rows;
  };
  for (const Setting& setting : model.info().settings) {
    if (setting.name == "chat_template") key += setting.value;  // the fingerprint leaves it out
  }
  job.resume_key = std::move(key);
  run_job(input, output, job);
}

void run_chat(CLI::App& app, const Parse& parse) {
  std::optional<std::string> typed;
  InputOptions source{.file = "", .format = "jsonl", .field = "messages", .messages = true};
  Chat chat;
  add_text(app, "MESSAGE", typed, "With none, a terminal converses, and a pipe's text is the message");
  add_text(app, "--system", chat.system, "The system message, for a conversation that has none")->type_name("TEXT");
  source.declare_files(app, "--input", R"(Files or folders of JSON Lines like {"messages": [...]}, to answer each)");
  app.add_option("--field", source.field, "The field that holds the conversation (messages)")->type_name("NAME");
  app.add_option("--id-field", source.id_field, "The field that is carried to the output (id)")->type_name("NAME");
  app.add_option("--variables", chat.options.variables, R"(For the template, as in '{"enable_thinking": false}')")
      ->type_name("JSON");
  app.add_option("--date", chat.options.date, "For the template, as in 2025-07-26; by default, now")->type_name("DATE");
  app.add_flag("--show-prompt", chat.show_prompt, "Print the template's prompt, and answer nothing");
  source.declare_ignore_positions(app);
  chat.destination.declare(app);
  chat.generation.declare(app);
  app.remove_option(app.get_option("--pooling"));
  parse();

  if (!source.file.empty()) {
    if (typed) throw std::invalid_argument("give a MESSAGE or --input, not both");
    return answer_file(chat, source, resume_key(app));
  }
  refuse_options(app, {"--field", "--id-field", "--ignore-positions", "--on-error"}, "needs --input");
  if (!typed && isatty(STDIN_FILENO) != 0) return converse(chat);
  const std::string message =
      typed && typed != "-" ? *typed : read_standard_input({.format = "text", .encoding = source.encoding}).text;
  if (is_blank(message)) throw std::invalid_argument("the message is empty");
  answer_once(chat, message);
}

const Register kChat("chat", "Answer a message, converse at a terminal, or answer many conversations", run_chat);

}  // namespace
}  // namespace sextant::cli
