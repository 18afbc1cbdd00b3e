// The keys are those of transformers' GenerationConfig. Those that are not named here change no token: they choose a
// cache, a way of drafting or what is returned, or they only tune a search that is refused.
#include "models/generation_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "models/config.h"

namespace sextant::models {
namespace {

// How to sample is the caller's choice.
constexpr const char* kSuggestions[] = {
    "do_sample", "temperature",         "top_k", "top_p", "min_p", "top_h", "typical_p", "epsilon_cutoff", "eta_cutoff",
    "max_time",  "num_return_sequences"};

// Each with the number that switches it off, if one does.
constexpr std::pair<const char*, double> kUnsupportedKeys[] = {{"num_beam_groups", 1},
                                                               {"penalty_alpha", 0},
                                                               {"dola_layers", NAN},
                                                               {"constraints", NAN},
                                                               {"force_words_ids", NAN},
                                                               {"guidance_scale", 1},
                                                               {"encoder_repetition_penalty", 1},
                                                               {"encoder_no_repeat_ngram_size", 0},
                                                               {"exponential_decay_length_penalty", NAN},
                                                               {"watermarking_config", NAN},
                                                               {"token_healing", NAN}};

class RulesReader {
 public:
  RulesReader(const io::Json& file, const io::Json& config, const Architecture& model, std::vector<Setting>& settings)
      : file_(file),
        config_(config),
        model_(model),
        vocabulary_(model.decoder ? model.decoder->vocabulary() : model.vocabulary()),
        settings_(settings) {}

  GenerationRules read() {
    for (const char* key : kSuggestions) suggest(key);
    for (const auto& [key, off] : kUnsupportedKeys) refuse_if_set(take(key, off));
    if (file_["cache_implementation"].string("") == "quantized") refuse_if_set(file_["cache_implementation"]);

    GenerationRules rules;
    const bool states_end = static_cast<bool>(file_["eos_token_id"]);
    rules.end_tokens = reachable((states_end ? file_ : config_)["eos_token_id"]);
    if (!rules.end_tokens.empty()) {
      settings_.push_back(
          {"end_tokens", fmt::to_string(fmt::join(rules.end_tokens, " ")), states_end ? kFile : "config.json"});
    }
    for (const io::Json& stop : one_or_many(take("stop_strings"))) {
      if (stop.string().empty()) stop.fail("is empty");
      rules.stop_strings.emplace_back(stop.string());
    }
    for (const io::Json& pair : take("sequence_bias").items()) {
      const std::vector<io::Json> parts = pair.items();
      if (parts.size() != 2) pair.fail("should be a list of ids and a number");
      rules.biases.push_back({sequence(parts[0]), static_cast<float>(parts[1].number())});
    }
    for (const io::Json& word : take("bad_words_ids").items()) {
      std::vector<int> tokens = sequence(word);
      const bool is_end = tokens.size() == 1 && std::ranges::contains(rules.end_tokens, tokens[0]);
      if (!is_end) rules.biases.push_back({std::move(tokens), -INFINITY});
    }
    rules.no_repeat_ngram_size = bounded(take("no_repeat_ngram_size", 0), 0, kMaxPositions, 0);
    rules.min_length = bounded(take("min_length", 0), 0, kMaxPositions, 0);
    if (const io::Json least = take("min_new_tokens")) rules.min_new_tokens = bounded(least, 0, kMaxPositions);
    const bool forces_start = take("force_bos_token_to_be_generated").boolean(false);  // as older BARTs say it
    rules.forced_first = ids(take(forces_start ? "bos_token_id" : "forced_bos_token_id"), vocabulary_);
    rules.forced_last = ids(take("forced_eos_token_id"), vocabulary_);
    rules.suppressed = reachable(take("suppress_tokens"));
    rules.suppressed_first = reachable(take("begin_suppress_tokens"));
    read_search(rules);
    read_length(rules);
    return rules;
  }

 private:
  static constexpr const char* kFile = "generation_config.json";

  void read_search(GenerationRules& rules) {
    using enum GenerationRules::EarlyStopping;
    rules.beams = bounded(take("num_beams", 1), 1, kMaxBeams, 1);
    rules.length_penalty = take("length_penalty", 1).number(1);
    rules.renormalize = take("renormalize_logits").boolean(false);
    const io::Json early = take("early_stopping");
    rules.early_stopping = early && early.dump() == "\"never\"" ? when_impossible
                           : early.boolean(false)               ? at_once
                                                                : when_unlikely;
  }

  // An encoder-decoder was tuned with these. For a decoder they are suggestions, made for some prompt.
  void read_length(GenerationRules& rules) {
    if (!model_.decoder) {
      for (const char* key : {"repetition_penalty", "max_length", "max_new_tokens"}) suggest(key);
      return;
    }
    if (const io::Json penalty = take("repetition_penalty", 1)) rules.repetition_penalty = positive(penalty);
    if (const io::Json length = take("max_length")) rules.max_new_tokens = bounded(length, 1, kMaxPositions) - 1;
    rules.max_new_tokens = bounded(take("max_new_tokens"), 0, kMaxPositions, rules.max_new_tokens);
    io::Json start = take("decoder_start_token_id");
    if (!start) start = model_.decoder->start_id && !file_ ? io::Json() : take("bos_token_id");
    rules.start_token = bounded(start, 0, vocabulary_ - 1, model_.decoder->start_id.value_or(0));
  }

  void suggest(const char* key) {
    if (file_[key]) settings_.push_back({fmt::format("suggested {}", key), file_[key].dump(), kFile});
  }

  // The key's value, which is noted, unless it is absent or the number `off`.
  io::Json take(const char* key, double off = NAN) {
    const auto is_on = [&](const io::Json& value) { return value && (!value.is_number() || value.number() != off); };
    // transformers 4 lets config.json overrule a file that was made from it.
    const bool config_counts = !file_ || (file_["_from_model_config"].boolean(false) &&
                                          config_["transformers_version"].string("").starts_with("4."));
    const bool from_config = config_counts && is_on(config_[key]);
    io::Json value = (from_config ? config_ : file_)[key];
    if (!is_on(value)) return {};
    settings_.push_back({key, value.dump(), from_config ? "config.json" : kFile});
    return value;
  }

  static std::vector<int> ids(const io::Json& value, int vocabulary) {
    std::vector<int> all;
    for (const io::Json& id : one_or_many(value)) all.push_back(bounded(id, 0, vocabulary - 1));
    return all;
  }

  // An id past the vocabulary is never chosen, so there is no need to ban it or to watch for it.
  std::vector<int> reachable(const io::Json& value) const {
    std::vector<int> all = ids(value, kMaxVocabulary);
    std::erase_if(all, [&](int id) { return id >= vocabulary_; });
    return all;
  }

  std::vector<int> sequence(const io::Json& list) const {
    if (list.items().empty()) list.fail("has no ids");
    return ids(list, vocabulary_);
  }

  const io::Json &file_, &config_;
  const Architecture& model_;
  int vocabulary_;
  std::vector<Setting>& settings_;
};

}  // namespace

GenerationRules read_generation_rules(const io::Json& file, const io::Json& config, const Architecture& model,
                                      std::vector<Setting>& settings) try {
  return RulesReader(file, config, model, settings).read();
} catch (const std::runtime_error& error) {
  settings.push_back({"generation", fmt::format("refused ({})", error.what()), "checkpoint"});
  return {.refusal = error.what()};
}

void GenerationRules::apply(std::span<const int> tokens, int prompt_size, std::span<float> logits) const {
  const int length = static_cast<int>(tokens.size()), written = length - prompt_size;
  const auto just_read = [&](std::span<const int> some) { return std::ranges::equal(some, tokens.last(some.size())); };
  const auto ban = [&](std::span<const int> ids) {
    for (const int id : ids) logits[id] = -INFINITY;
  };
  const auto force = [&](std::span<const int> ids) {
    if (!ids.empty()) std::ranges::fill(logits, -INFINITY);
    for (const int id : ids) logits[id] = 0;
  };

  for (const auto& [ids, value] : biases) {
    if (ids.size() <= tokens.size() && just_read(std::span(ids).first(ids.size() - 1))) logits[ids.back()] += value;
  }
  for (int first = 0, size = no_repeat_ngram_size; size > 0 && first + size <= length; ++first) {
    if (just_read(tokens.subspan(first, size - 1))) ban(tokens.subspan(first + size - 1, 1));
  }
  if (min_new_tokens ? written < *min_new_tokens : length < min_length) ban(end_tokens);
  if (length == 1) force(forced_first);
  if (written == max_new_tokens - 1) force(forced_last);
  ban(suppressed);
  if (written == (prompt_size == 1 && !forced_first.empty() ? 1 : 0)) ban(suppressed_first);
}

}  // namespace sextant::models
