// The C interface's functions that load a model and call it, written on the public C++ interface.
#include "engine/c/convert.h"

using namespace sextant::c_api;

const char* sextant_version() {
  static const std::string version(sextant::version());
  return version.c_str();
}

sextant_status sextant_load(const char* name, const sextant_options* options, sextant_model** model) {
  return deliver(model, [&] {
    auto made = std::make_unique<sextant_model>(
        sextant_model{.model = sextant::Model(required(name, "the model's name"), from_c(options))});
    const sextant::ModelInfo& info = made->model.info();
    for (const std::string& label : info.labels) made->labels.push_back(label.c_str());
    made->info = {info.dimensions,       info.max_tokens,     info.threads,
                  info.revision.c_str(), made->labels.data(), made->labels.size()};
    return made;
  });
}

void sextant_model_free(sextant_model* model) { delete model; }

const sextant_info* sextant_model_info(const sextant_model* model) { return model == nullptr ? nullptr : &model->info; }

sextant_status sextant_fingerprint(const sextant_model* model, char fingerprint[33]) {
  return guarded([&] {
    std::fill_n(required(fingerprint, "the output"), 33, '\0');
    loaded(model).fingerprint().copy(fingerprint, 32);
  });
}

sextant_input sextant_text(const char* text) {
  return {.text = text, .text_size = text == nullptr ? 0 : std::string_view(text).size()};
}

sextant_status sextant_embed(const sextant_model* model, const sextant_input* inputs, size_t count,
                             const sextant_call_options* options, sextant_result** result) {
  return deliver(result, [&] { return to_c(loaded(model).embed(inputs_of(inputs, count, options), from_c(options))); });
}

sextant_status sextant_forward(const sextant_model* model, const sextant_input* inputs, size_t count,
                               const sextant_call_options* options, sextant_result** result) {
  return deliver(result,
                 [&] { return to_c(loaded(model).forward(inputs_of(inputs, count, options), from_c(options))); });
}

sextant_status sextant_classify(const sextant_model* model, const sextant_input* inputs, size_t count,
                                const sextant_call_options* options, sextant_result** result) {
  return deliver(result,
                 [&] { return to_c(loaded(model).classify(inputs_of(inputs, count, options), from_c(options))); });
}

sextant_status sextant_rerank(const sextant_model* model, sextant_input query, const sextant_input* documents,
                              size_t count, const sextant_call_options* options, sextant_result** result) {
  return deliver(result, [&] {
    if (query.text == nullptr || query.pair != nullptr || query.tokens != nullptr) {
      throw std::invalid_argument("the query must be one text");
    }
    return to_c(loaded(model).rerank(from_c(query).text, from_c(items(documents, count, "documents"), options),
                                     from_c(options)));
  });
}

void sextant_result_free(sextant_result* result) { delete static_cast<OwnedResult*>(result); }

sextant_status sextant_generate(const sextant_model* model, sextant_input prompt,
                                const sextant_generate_options* options, sextant_sequence** sequence) {
  return sextant_generate_many(model, &prompt, 1, options, sequence);
}

sextant_status sextant_generate_many(const sextant_model* model, const sextant_input* prompts, size_t count,
                                     const sextant_generate_options* options, sextant_sequence** sequences) {
  return guarded([&] {
    if (count > 0) std::fill_n(required(sequences, "the output"), count, nullptr);
    const sextant::GenerateOptions chosen = from_c(options);
    if (count > 1 && chosen.on_text) throw std::invalid_argument("on_text cannot tell several prompts apart");
    std::vector<std::unique_ptr<OwnedSequence>> all;
    for (auto& made : loaded(model).generate(from_c(items(prompts, count, "prompts"), options), chosen))
      all.push_back(to_c(std::move(made)));
    for (size_t i = 0; i < count; ++i) sequences[i] = all[i].release();
  });
}

sextant_status sextant_tokenize(const sextant_model* model, sextant_input input, sextant_sequence** sequence) {
  return deliver(sequence,
                 [&] { return to_c(sextant::Generation{.tokens = loaded(model).tokenize({from_c(input)}).front()}); });
}

sextant_status sextant_decode(const sextant_model* model, const int32_t* tokens, size_t count,
                              sextant_sequence** sequence) {
  return deliver(sequence, [&] {
    return to_c(sextant::Generation{loaded(model).tokenizer().decode(items(tokens, count, "tokens"))});
  });
}

void sextant_sequence_free(sextant_sequence* sequence) { delete static_cast<OwnedSequence*>(sequence); }

bool sextant_has_chat_template(const sextant_model* model) {
  return model != nullptr && model->model.has_chat_template();
}

sextant_status sextant_chat(const sextant_model* model, const sextant_message* messages, size_t count,
                            const sextant_generate_options* options, const sextant_chat_options* chat,
                            sextant_sequence** sequence) {
  return deliver(sequence, [&] {
    if (options != nullptr && options->positions != nullptr) {
      throw std::invalid_argument(
          "sextant_chat takes no positions; give them to sextant_generate, with the tokens of sextant_chat_prompt");
    }
    return to_c(loaded(model).chat(from_c(items(messages, count, "messages")), from_c(options), from_c(chat)));
  });
}

sextant_status sextant_chat_prompt(const sextant_model* model, const sextant_message* messages, size_t count,
                                   const sextant_chat_options* chat, sextant_sequence** sequence) {
  return deliver(sequence, [&] {
    const sextant::Messages conversation = from_c(items(messages, count, "messages"));
    return to_c(sextant::Generation{loaded(model).chat_text(conversation, from_c(chat)),
                                    *loaded(model).chat_prompt(conversation, from_c(chat)).tokens});
  });
}
