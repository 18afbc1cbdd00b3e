#include "engine/generation/request.h"

#include <fmt/format.h>

#include <cmath>
#include <random>

namespace sextant::engine {
namespace {

template <class Value>
void require_option(bool holds, std::string_view name, Value value, std::string_view range) {
  if (!holds) throw std::invalid_argument(fmt::format("{} is {}, but should be {}", name, value, range));
}

void check_ranges(const GenerateOptions& options, const models::GenerationRules& rules) {
  const double temperature = options.temperature, repetition = rules.repetition_penalty;
  require_option(rules.max_new_tokens >= 0, "max_new_tokens", rules.max_new_tokens, "0 or more");
  require_option(rules.min_new_tokens.value_or(0) >= 0, "min_new_tokens", rules.min_new_tokens.value_or(0),
                 "0 or more");
  require_option(temperature >= 0 && std::isfinite(temperature), "temperature", temperature, "0 or more");
  require_option(options.top_k >= 0, "top_k", options.top_k, "0 or more");
  require_option(options.top_p > 0 && options.top_p <= 1, "top_p", options.top_p, "over 0, and at most 1");
  require_option(repetition > 0 && std::isfinite(repetition), "repetition_penalty", repetition, "over 0");
  require_option(rules.no_repeat_ngram_size >= 0, "no_repeat_ngram_size", rules.no_repeat_ngram_size, "0 or more");
  require_option(rules.beams >= 1 && rules.beams <= models::kMaxBeams, "beams", rules.beams,
                 fmt::format("from 1 to {}", models::kMaxBeams));
  require_option(rules.beams == 1 || temperature == 0, "beams", rules.beams, "1 at a temperature over 0");
  require_option(std::abs(rules.length_penalty) <= 10, "length_penalty", rules.length_penalty, "from -10 to 10");
  if (std::ranges::contains(options.stop, "")) throw std::invalid_argument("a stop string is empty");
  if (!std::ranges::all_of(options.stop, io::is_utf8)) throw std::invalid_argument("a stop string is not UTF-8");
}

// The decoder writes the target language's token first, or in mBART-25 starts from it.
void name_target(const ModelState& model, const GenerateOptions& options, models::GenerationRules& rules) {
  if (options.source_language.empty() && options.target_language.empty()) return;
  const auto& decoder = model.checkpoint.architecture.decoder;
  if (!decoder) throw std::invalid_argument(model.info.name + " is not an encoder-decoder, so it takes no language");
  const tokenizer::Languages& languages = model.tokenizer().languages();
  std::vector<int> empty = model.tokenizer().wrap({}).ids;
  languages.mark(empty, options.source_language, options.target_language);  // which refuses an unknown one
  check_ids(empty, model.info.vocabulary);
  const std::optional<int> token = languages.decoder_token(options.target_language);
  if (!token) return;
  check_ids({&*token, 1}, decoder->vocabulary());
  if (languages.layout == tokenizer::Languages::Layout::source_last && !decoder->start_id) {
    rules.start_token = *token;
  } else {
    rules.forced_first = {*token};
  }
}

Sequence read_source(const ModelState& model, const Input& input, const GenerateOptions& options) {
  InputOptions reading{.prefix = options.prefix,
                       .long_inputs = options.long_inputs,
                       .limit = model.info.max_tokens,
                       .truncate_start = model.checkpoint.truncate_start};
  const bool marks = !input.tokens && !(options.source_language + options.target_language).empty();
  if (!marks) return read_inputs(model, {input}, reading).all[0];
  const tokenizer::Languages& languages = model.tokenizer().languages();
  reading.limit -= languages.layout == tokenizer::Languages::Layout::target_first;  // whose tag is one more token
  Sequence source = read_inputs(model, {input}, reading).all[0];
  languages.mark(source.ids, options.source_language, options.target_language);
  positional::Positions::check(source.positions, source.ids.size());
  return source;
}

// How many tokens can follow the prompt. Given positions count on from the last, up to the end of any stored table.
int room_after(const Sequence& prompt, const ModelState& model) {
  const int longest = model.positions.target.longest(), room = std::min(model.info.max_tokens, longest) - prompt.size();
  const auto& [values, axes] = prompt.positions;
  if (values.empty() || longest == positional::kMaxTokens) return room;
  const double left = std::ceil(longest - values[values.size() - axes]) - 1;
  return left >= 0 && left < room ? static_cast<int>(left) : room;
}

}  // namespace

Request settle_options(const ModelState& model, GenerateOptions options) {
  models::GenerationRules rules = model.checkpoint.generation;
  rules.max_new_tokens = options.max_new_tokens.value_or(rules.max_new_tokens);
  if (options.min_new_tokens) rules.min_new_tokens = options.min_new_tokens;
  options.repetition_penalty = rules.repetition_penalty = options.repetition_penalty.value_or(rules.repetition_penalty);
  rules.no_repeat_ngram_size = options.no_repeat_ngram_size.value_or(rules.no_repeat_ngram_size);
  rules.beams = options.beams.value_or(options.temperature > 0 ? 1 : rules.beams);
  rules.length_penalty = options.length_penalty.value_or(rules.length_penalty);
  check_ranges(options, rules);
  name_target(model, options, rules);
  if (!options.stop.empty() && !model.checkpoint.tokenizer) {
    throw std::invalid_argument(model.info.name + " has no tokenizer, so it cannot stop at a string");
  }
  if (options.long_inputs == Long::chunk || (options.long_inputs == Long::truncate && !model.network.decoder)) {
    throw std::invalid_argument("a prompt is never chunked, and only an encoder-decoder's input can be truncated");
  }
  if (!options.seed && options.temperature > 0) options.seed = std::random_device()();
  return {.options = std::move(options), .rules = std::move(rules)};
}

Request make_request(const ModelState& model, const Input& prompt, GenerateOptions options) {
  Request request = settle_options(model, std::move(options));
  if (model.checkpoint.tokenizer) request.options.stop.append_range(request.rules.stop_strings);
  if (prompt.tokens && !request.options.prefix.empty()) {
    throw InputError(0, "token ids run exactly as given: a prefix is for text");
  }
  if (model.network.decoder) {
    request.source = read_source(model, prompt, request.options);
    if (request.source.ids.empty()) throw InputError(0, "it has no tokens for the encoder");
    request.prompt.ids = {request.rules.start_token};
  } else {
    const InputOptions reading{
        .prefix = request.options.prefix, .limit = model.info.max_tokens, .one_start_token = true};
    request.prompt = read_inputs(model, {prompt}, reading).all[0];
    if (request.prompt.ids.empty()) throw InputError(0, "the prompt is empty, so there is nothing to continue");
  }
  request.max_size = request.prompt.size() + std::min(room_after(request.prompt, model), request.rules.max_new_tokens);
  // Beams cannot read their tokens again, so for them the context ends there.
  const int last_short = model.checkpoint.architecture.reread_after;
  if (request.rules.beams > 1 && request.prompt.size() <= last_short) {
    request.max_size = std::min(request.max_size, last_short + 1);
  }
  return request;
}

}  // namespace sextant::engine
