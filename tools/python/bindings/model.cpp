// The engine's calls, which the Python package dresses for users.
#include <algorithm>

#include "call.h"

namespace sextant::python {
namespace {

void load(Model* model, const nb::bytes& name, const nb::kwargs& given) {
  without_gil([model, text = from_bytes(name), options = load_options(given)] { new (model) Model(text, options); });
}

nb::tuple run_task(const Model& model, std::string_view task, const nb::list& items, nb::handle progress,
                   const nb::kwargs& given) {
  Call call;
  const Inputs inputs = to_inputs(items);
  std::string question;
  if (task == "rerank" && !nb::try_cast(given["query"], question))
    throw std::invalid_argument("the query must be one text");
  const CallOptions options = call_options(given, call.progress(progress));
  return to_tuple(call.run([&] {
    if (task == "embed") return model.embed(inputs, options);
    if (task == "forward") return model.forward(inputs, options);
    return task == "rerank" ? model.rerank(question, inputs, options) : model.classify(inputs, options);
  }));
}

GenerateOptions generate_options(const nb::kwargs& given) {
  GenerateOptions options;
  take(given, "max_new_tokens", options.max_new_tokens);
  take(given, "temperature", options.temperature);
  take(given, "top_k", options.top_k);
  take(given, "top_p", options.top_p);
  take(given, "repetition_penalty", options.repetition_penalty);
  take(given, "seed", options.seed);
  if (given.contains("stop") && nb::isinstance<nb::str>(given["stop"])) {
    take(given, "stop", options.stop.emplace_back());
  } else {
    take(given, "stop", options.stop);
  }
  take(given, "ignore_end_tokens", options.ignore_end_tokens);
  take(given, "draft", options.draft);
  take(given, "beams", options.beams);
  take(given, "length_penalty", options.length_penalty);
  take(given, "no_repeat_ngram_size", options.no_repeat_ngram_size);
  take(given, "min_new_tokens", options.min_new_tokens);
  take(given, "source_language", options.source_language);
  take(given, "target_language", options.target_language);
  take(given, "prefix", options.prefix);
  take(given, "long", options.long_inputs, parse_long);
  return options;
}

nb::tuple fields_of(const Generation& made) {
  return nb::make_tuple(made.text, made.tokens, to_string(made.finish), made.prompt_tokens, made.seed,
                        made.cached_tokens, made.dropped_tokens);
}

/// A decoder with one stream.
Decoder start_stream(const Model& model, const nb::list& item, const nb::kwargs& given) {
  return without_gil([&model, prompt = to_inputs(item).at(0), options = generate_options(given)] {
    Decoder decoder(model);
    decoder.add(prompt, options);
    return decoder;
  });
}

/// The new text of that stream, and its result if it has ended.
nb::tuple step_stream(Decoder& decoder) {
  std::string text;
  for (const Decoder::Event& event : without_gil([&] { return decoder.step(); })) {
    if (event.error) std::rethrow_exception(event.error);
    text += event.text;
    if (event.result) return nb::make_tuple(text, fields_of(*event.result));
  }
  return nb::make_tuple(text, nb::none());
}

nb::list generate(const Model& model, const nb::list& items, nb::handle on_text, nb::handle progress,
                  const nb::kwargs& given) {
  Call call;
  const Inputs prompts = to_inputs(items);
  GenerateOptions options = generate_options(given);
  options.progress = call.progress(progress);
  if (!on_text.is_none()) {
    options.on_text = [&](size_t input, std::string_view text) {
      return call.call_back([&] { on_text(input, text); });
    };
  }
  nb::list rows;
  for (const Generation& made : call.run([&] { return model.generate(prompts, options); })) {
    rows.append(fields_of(made));
  }
  return rows;
}

/// The prompt's text or its ids. Messages are pairs of a role and a content, in UTF-8.
nb::object chat_prompt(const Model& model, const std::vector<std::pair<nb::bytes, nb::bytes>>& pairs,
                       const std::string& variables, const std::string& date, bool as_text) {
  Messages messages;
  for (const auto& [role, content] : pairs) messages.push_back({from_bytes(role), from_bytes(content)});
  const ChatOptions options{variables, date};
  if (as_text) return nb::cast(without_gil([&] { return model.chat_text(messages, options); }));
  return nb::cast(without_gil([&] { return *model.chat_prompt(messages, options).tokens; }));
}

double perplexity(const Model& model, const nb::list& item, nb::handle progress) {
  Call call;
  const Input input = to_inputs(item).at(0);
  const Progress report = call.progress(progress);
  return call.run([&] { return model.perplexity(input, report); }).perplexity;
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Input>(module, "Placed")
      .def(
          "__init__",
          [](Input* input, nb::handle item, size_t index, const Matrix<double>& positions) {
            new (input) Input(to_input(item, index));
            input->positions = to_coordinates(positions);
          },
          "item"_a.none(), "index"_a, "positions"_a);
  nb::class_<Decoder>(module, "Stream").def("step", step_stream);
  nb::class_<Model>(module, "Model")
      .def("__init__", load)
      .def("run", run_task, "task"_a, "items"_a, "progress"_a.none(), "options"_a)
      .def("generate", generate, "items"_a, "on_text"_a.none(), "progress"_a.none(), "options"_a)
      .def("stream", start_stream)
      .def("chat_prompt", chat_prompt)
      .def("has_chat_template", &Model::has_chat_template)
      .def("perplexity", perplexity, "item"_a, "progress"_a.none())
      .def("tokenizer", &Model::tokenizer)
      .def("attention",
           [](const Model& model, const nb::list& item) {
             return to_numpy(without_gil([&model, input = to_inputs(item).at(0)] { return model.attention(input); }));
           })
      .def(
          "tables",
          [](const Model& model, int length, int layer, const std::optional<Matrix<double>>& positions) {
            return to_dict(without_gil([&] { return model.tables(length, layer, to_coordinates(positions)); }));
          },
          "length"_a, "layer"_a, "positions"_a.none())
      .def("info", [](const Model& model) { return to_dict(model.info()); })
      .def("setting",
           [](const Model& model, std::string_view name) {
             const auto found = std::ranges::find(model.info().settings, name, &Setting::name);
             return found == model.info().settings.end() ? std::nullopt : std::optional(found->value);
           })
      .def("fingerprint", &Model::fingerprint, nb::call_guard<WithoutGil>());

  module.def("fetch", [](const nb::bytes& name, const nb::bytes& folder, bool update) {
    without_gil([model = from_bytes(name), to = from_bytes(folder), options = load_options({}), update] {
      fetch(model, to, options, update);
    });
  });
}

}  // namespace sextant::python
