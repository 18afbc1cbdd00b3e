#include "engine/c/convert.h"

namespace sextant::c_api {

static thread_local char last_error[2048];  // fixed, so that a lack of memory can be reported too

sextant_status fail(sextant_status status, std::string_view message) {
  last_error[message.copy(last_error, sizeof last_error - 1)] = '\0';
  return status;
}

const Model& loaded(const sextant_model* model) { return required(model, "the model")->model; }

Input from_c(const sextant_input& input, size_t index) {
  if (input.tokens != nullptr) {
    if (input.text != nullptr || input.pair != nullptr) throw InputError(index, "it has both text and tokens");
    return std::vector<int>(input.tokens, input.tokens + input.token_count);
  }
  if (input.text == nullptr) throw InputError(index, "its text and its tokens are both NULL");
  std::string text(input.text, input.text_size);
  if (input.pair == nullptr) return text;
  return {std::move(text), std::string(input.pair, input.pair_size)};
}

Options from_c(const sextant_options* given) {
  if (given == nullptr) return {};
  Options options{.threads = given->threads, .max_tokens = given->max_tokens, .offline = given->offline};
  if (given->positional != nullptr) options.positional = given->positional;
  if (given->precision != nullptr) options.precision = parse_precision(given->precision);
  if (given->pooling != nullptr) options.pooling = parse_pooling(given->pooling);
  if (given->has_prefix_cache_bytes || given->prefix_cache_bytes != 0) {
    options.prefix_cache_bytes = given->prefix_cache_bytes;
  }
  const auto with_user = [user = given->user](auto* callback) {
    return
        [callback, user](std::string_view text, auto... more) { callback(std::string(text).c_str(), more..., user); };
  };
  if (given->log != nullptr) options.log = with_user(given->log);
  if (given->debug != nullptr) options.debug = with_user(given->debug);
  if (given->on_download != nullptr) options.on_download = with_user(given->on_download);
  return options;
}

Progress from_c(bool (*progress)(size_t, size_t, void*), void* user) {
  if (progress == nullptr) return {};
  return [=](size_t done, size_t total) { return progress(done, total, user); };
}

CallOptions from_c(const sextant_call_options* given) {
  if (given == nullptr) return {};
  CallOptions options{.dimensions = given->dimensions,
                      .logits = given->logits,
                      .progress = from_c(given->progress, given->user),
                      .check_only = given->check_only};
  if (given->normalize && given->no_normalize) throw std::invalid_argument("normalize and no_normalize are both set");
  if (given->normalize || given->no_normalize) options.normalize = given->normalize;
  if (given->truncate_dim != 0) options.truncate_dim = given->truncate_dim;
  if (given->has_layer || given->layer != 0) options.layer = given->layer;
  if (given->long_inputs != nullptr) options.long_inputs = parse_long(given->long_inputs);
  if (given->prefix != nullptr) options.prefix = given->prefix;
  if (given->prompt_name != nullptr) options.prompt_name = given->prompt_name;
  return options;
}

GenerateOptions from_c(const sextant_generate_options* given) {
  if (given == nullptr) return {};
  GenerateOptions options{.temperature = given->temperature,
                          .top_k = given->top_k,
                          .ignore_end_tokens = given->ignore_end_tokens,
                          .progress = from_c(given->progress, given->user),
                          .draft = !given->no_draft};
  if (given->has_seed || given->seed != 0) options.seed = given->seed;
  if (given->has_max_new_tokens || given->max_new_tokens != 0) options.max_new_tokens = given->max_new_tokens;
  if (given->top_p != 0) options.top_p = given->top_p;
  if (given->repetition_penalty != 0) options.repetition_penalty = given->repetition_penalty;
  if (given->beams != 0) options.beams = given->beams;
  if (given->has_length_penalty || given->length_penalty != 0) options.length_penalty = given->length_penalty;
  if (given->has_no_repeat_ngram_size || given->no_repeat_ngram_size != 0)
    options.no_repeat_ngram_size = given->no_repeat_ngram_size;
  if (given->has_min_new_tokens || given->min_new_tokens != 0) options.min_new_tokens = given->min_new_tokens;
  if (given->source_language != nullptr) options.source_language = given->source_language;
  if (given->target_language != nullptr) options.target_language = given->target_language;
  if (given->prefix != nullptr) options.prefix = given->prefix;
  if (given->truncate) options.long_inputs = Long::truncate;
  for (const char* stop : items(given->stop, given->stop_count, "stop")) {
    options.stop.emplace_back(required(stop, "a stop string"));
  }
  if (given->on_text != nullptr) {
    options.on_text = [given](size_t, std::string_view text) {
      return given->on_text(std::string(text).c_str(), text.size(), given->user);
    };
  }
  return options;
}

Messages from_c(std::span<const sextant_message> given) {
  Messages messages;
  for (const auto& [role, content, size] : given) {
    required(content, "a message's content");
    messages.push_back({required(role, "a message's role"), size > 0 ? std::string(content, size) : content});
  }
  return messages;
}

ChatOptions from_c(const sextant_chat_options* given) {
  if (given == nullptr) return {};
  return {given->variables != nullptr ? given->variables : "", given->date != nullptr ? given->date : ""};
}

std::unique_ptr<OwnedResult> to_c(Result result) {
  auto owned = std::make_unique<OwnedResult>();
  for (const auto [tokens, dropped] : result.lengths) {
    owned->own_tokens.push_back(tokens);
    owned->own_dropped.push_back(dropped);
  }
  owned->result = std::move(result);
  owned->values = owned->result.values.values.data();
  owned->rows = owned->result.values.rows();
  owned->columns = owned->result.values.columns();
  owned->first_rows = owned->result.first_rows.data();
  owned->prefix = owned->result.prefix.c_str();
  owned->tokens = owned->own_tokens.data();
  owned->dropped = owned->own_dropped.data();
  return owned;
}

std::unique_ptr<OwnedSequence> to_c(Generation given) {
  auto owned = std::make_unique<OwnedSequence>();
  const auto& [text, tokens, finish, prompt_tokens, seed, cached_tokens, dropped_tokens] = owned->made =
      std::move(given);
  static_cast<sextant_sequence&>(*owned) = {
      text.c_str(),     text.size(),   tokens.data(), tokens.size(), prompt_tokens > 0 ? to_string(finish).data() : "",
      seed.value_or(0), prompt_tokens, cached_tokens, dropped_tokens};
  return owned;
}

}  // namespace sextant::c_api

const char* sextant_last_error() { return sextant::c_api::last_error; }
