// OpenAI's completions and chat completions, whole or streamed.
#include <fmt/format.h>

#include <cfloat>
#include <charconv>
#include <climits>
#include <ctime>
#include <random>

#include "routes.h"

namespace sextant::serve {
namespace {

constexpr size_t kMaxPrompts = 64, kMaxStops = 16, kMaxStopBytes = 256, kMaxVariableBytes = 65536;

// Any whole number of 64 bits, signed or not.
uint64_t read_seed(const io::Json& seed) {
  if (seed.integer() < INT64_MAX) return seed.integer();
  const std::string digits = seed.dump();
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) seed.fail("does not fit into 64 bits");
  return value;
}

// The defaults are OpenAI's, but beams do not sample, and an encoder-decoder keeps its own settings.
GenerateOptions read_sampling(Body& body, const ModelInfo& model, bool is_chat) {
  const auto count = [&](const char* key) { return body[key] ? std::optional(body.integer(key, 0, 0)) : std::nullopt; };
  const auto number = [&](const char* key) { return body[key] ? std::optional(body[key].number()) : std::nullopt; };
  const bool has_own = model.decoder_layers > 0;
  std::optional<int> max_new_tokens = count("max_tokens");
  if (is_chat && body["max_completion_tokens"]) max_new_tokens = count("max_completion_tokens");
  GenerateOptions options{.max_new_tokens = has_own ? max_new_tokens : max_new_tokens.value_or(is_chat ? INT_MAX : 16),
                          .temperature = body.number("temperature", has_own || count("beams") > 1 ? 0 : 1, 0, 2),
                          .top_k = body.integer("top_k", 0, 0),
                          .top_p = std::max(body.number("top_p", 1, 0, 1), DBL_MIN),  // 0 keeps the likeliest
                          .repetition_penalty = number("repetition_penalty"),
                          .ignore_end_tokens = body["ignore_eos"].boolean(false),
                          .beams = count("beams"),
                          .length_penalty = number("length_penalty"),
                          .no_repeat_ngram_size = count("no_repeat_ngram_size"),
                          .min_new_tokens = count("min_tokens"),
                          .source_language = std::string(body["source_language"].string("")),
                          .target_language = std::string(body["target_language"].string(""))};
  if (const io::Json seed = body["seed"]) options.seed = read_seed(seed);
  const io::Json stop = body["stop"];
  if (!stop || (stop.is_array() && stop.size() == 0)) return options;
  for (const io::Json& text : stop.is_array() ? read_list(stop, "stop", kMaxStops) : std::vector{stop}) {
    options.stop.push_back(read_text(text, "stop", kMaxStopBytes));
  }
  return options;
}

// They take more forms than the command line's, and fewer roles.
Messages read_openai_messages(const io::Json& list) {
  Messages messages;
  size_t bytes = 0;
  for (const io::Json& given : read_list(list, "messages")) {
    const std::string_view role = given["role"].string();
    if (role != "system" && role != "developer" && role != "user" && role != "assistant") {
      given["role"].fail("should be system, developer, user or assistant: tools are not supported");
    }
    for (const char* key : {"tool_calls", "function_call", "audio"}) {
      if (given[key] && given[key].dump() != "[]") given[key].fail("is not supported");
    }
    const io::Json content = given["content"];
    std::string text(content.is_array() ? "" : role == "assistant" ? content.string("") : content.string());
    for (const io::Json& part : content.is_array() ? read_list(content, "content") : std::vector<io::Json>()) {
      if (part["type"].string() != "text") part["type"].fail("should be \"text\": no other content is supported");
      text.append(text.empty() ? "" : "\n").append(part["text"].string());
    }
    bytes += text.size();
    if (bytes > kMaxTextBytes) {
      throw Refusal(413, fmt::format("the messages are over the limit of {} bytes", kMaxTextBytes), "input_too_large",
                    "messages");
    }
    messages.push_back({std::string(role == "developer" ? "system" : role), std::move(text)});
  }
  return messages;
}

// Turns outputs into the objects of a reply, and adds up their tokens.
class Completion {
 public:
  Completion(const std::string& model, bool is_chat, bool streams) : is_chat_(is_chat), streams_(streams) {
    head_.text("id", unique_id(is_chat ? "chatcmpl-" : "cmpl-")).integer("created", std::time(nullptr));
    head_.text("object", !is_chat ? "text_completion" : streams ? "chat.completion.chunk" : "chat.completion");
    head_.text("model", model);
  }

  JsonRow with(std::span<const JsonRow> choices) const { return JsonRow(head_).list("choices", choices); }

  JsonRow choice(const Output& output) {
    const std::optional<Generation>& made = output.generation;
    const std::string& text = streams_ ? output.text : made->text;
    JsonRow choice, message;
    if (!std::exchange(has_begun_, true)) message.text("role", "assistant");
    choice.integer("index", output.input).raw("logprobs", "null");
    is_chat_ ? choice.raw(streams_ ? "delta" : "message", message.text("content", text).object())
             : choice.text("text", text);
    if (!made) return choice.raw("finish_reason", "null");
    prompt_tokens_ += made->prompt_tokens;
    cached_tokens_ += made->cached_tokens;
    new_tokens_ += std::ssize(made->tokens);
    if (made->seed) choice.raw("seed", std::to_string(*made->seed));
    const bool stopped = made->finish == Finish::end_token || made->finish == Finish::stop_string;
    return choice.text("finish_reason", stopped ? "stop" : "length");
  }

  std::string usage() const {
    JsonRow usage;
    usage.integer("prompt_tokens", prompt_tokens_).integer("completion_tokens", new_tokens_);
    usage.integer("total_tokens", prompt_tokens_ + new_tokens_);
    return usage.raw("prompt_tokens_details", JsonRow().integer("cached_tokens", cached_tokens_).object()).object();
  }

 private:
  bool is_chat_, streams_, has_begun_ = false;
  JsonRow head_;
  int64_t prompt_tokens_ = 0, cached_tokens_ = 0, new_tokens_ = 0;
};

std::string event(std::string_view data) { return fmt::format("data: {}\n\n", data); }

Reply complete(Scheduler& served, Inputs prompts, bool is_chat, Body& body, const Request& request) {
  const Generate task{read_sampling(body, served.model.info(), is_chat), body["stream"].boolean(false)};
  const bool streams_usage = body["stream_options"]["include_usage"].boolean(false);
  body.refuse_unread();
  Completion completion(served.model.info().name, is_chat, task.streams);
  if (!task.streams) {
    std::vector<JsonRow> choices;
    for (const Output& output : served.run(std::move(prompts), task, request.client_left)) {
      choices.push_back(completion.choice(output));
    }
    return {completion.with(choices).raw("usage", completion.usage()).object()};
  }

  const std::shared_ptr<Job> job = served.submit(std::move(prompts), task);
  // The first outputs say that the request is good, while the status can still say otherwise.
  const auto stream = [=, outputs = job->take(request.client_left),
                       client_left = request.client_left](const Write& write) mutable {
    try {
      for (; !outputs.empty(); outputs = job->take(client_left)) {
        std::string events;
        for (const Output& output : outputs) events += event(completion.with({{completion.choice(output)}}).object());
        if (!write(events)) return;
      }
      const std::string usage = event(completion.with({}).raw("usage", completion.usage()).object());
      write((streams_usage ? usage : "") + event("[DONE]"));
    } catch (const Refusal& refusal) {
      write(event(openai_error(refusal)));
    }
  };
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},  // or nginx would hold it back
          .stream = stream};
}

}  // namespace

std::string unique_id(std::string_view prefix) {
  static std::atomic<uint64_t> next = uint64_t{std::random_device()()} << 32;
  return fmt::format("{}{:016x}", prefix, next++);
}

Reply openai_completions(Models& models, Body& body, const Request& request) {
  Scheduler& served = models.find(body["model"].string(""), Kind::generator);
  Inputs prompts = read_inputs(body["prompt"], "prompt", models.allow_ids, kMaxPrompts);
  return complete(served, std::move(prompts), /*is_chat=*/false, body, request);
}

Reply openai_chat(Models& models, Body& body, const Request& request) {
  Scheduler& served = models.find(body["model"].string(""), Kind::generator);
  const io::Json variables = body["chat_template_kwargs"];
  const ChatOptions chat{.variables = variables ? variables.dump() : ""};
  if (chat.variables.size() > kMaxVariableBytes) {
    variables.fail(fmt::format("is over the limit of {} bytes", kMaxVariableBytes));
  }
  Input prompt = served.model.chat_prompt(read_openai_messages(body["messages"]), chat);
  return complete(served, {std::move(prompt)}, /*is_chat=*/true, body, request);
}

}  // namespace sextant::serve
