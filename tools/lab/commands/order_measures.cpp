#include "order_measures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "similarity.h"

namespace sextant::cli {
namespace {

/// [queries, keys], from [layers, heads, queries, keys].
Array weights_in_view(const Array& all, const AttentionView& view) {
  const int layers = all.shape[0], heads = all.shape[1];
  if (view.layer >= layers) throw std::invalid_argument(fmt::format("--layer must be from 0 to {}", layers - 1));
  if (view.head >= heads) throw std::invalid_argument(fmt::format("--head must be from 0 to {}", heads - 1));
  const size_t tokens = all.shape[2], size = tokens * tokens;
  const int first = view.head.value_or(0), count = view.head ? 1 : heads;
  Array weights{{tokens, tokens}, std::vector<float>(size)};
  for (int head = first; head < first + count; ++head) {
    for (size_t i = 0; i < size; ++i) weights.values[i] += all.row(view.layer)[head * size + i] / count;
  }
  return weights;
}

/// A random model's tokenizer hashes words, and spells a token as <id>. The word of the text that gives that id reads
/// better.
std::vector<std::string> token_labels(const Tokenizer& tokenizer, const std::string& text) {
  std::map<int, std::string> words;
  for (auto start = text.begin(); start != text.end();) {
    const auto stop =
        std::find_if(start, text.end(), [](unsigned char c) { return std::isspace(c) || std::ispunct(c); });
    const std::string word(start, stop == start ? stop + 1 : stop);
    if (const auto ids = tokenizer.encode({word}).front(); ids.size() == 1) words[ids[0]] = word;
    start += std::ssize(word);
  }
  const std::vector<int> ids = tokenizer.encode({text}).front();
  std::vector<std::string> labels;
  for (const int id : ids) {
    const std::string spelling = tokenizer.token(id);
    labels.push_back(spelling == fmt::format("<{}>", id) && words.contains(id) ? words[id] : spelling);
  }
  return labels;
}

}  // namespace

std::vector<std::string> usual_schemes(const ModelInfo& info, size_t built_in) {
  std::vector<std::string> names = {"none",       "integer", "normalized", "binary", "sine",
                                    "sinusoidal", "learned", "rope",       "alibi",  "t5"};
  const std::vector<SchemeInfo> all = schemes();
  for (const SchemeInfo& scheme : std::span(all).subspan(built_in)) names.push_back(scheme.name);
  if (!std::ranges::contains(names, info.native_positional)) names.emplace_back("native");
  return names;
}

bool is_same_bag(const Model& model, const std::vector<std::string>& texts) {
  auto tokens = model.tokenize(texts);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].empty()) throw std::invalid_argument(fmt::format("text {} has no tokens", i + 1));
    std::ranges::sort(tokens[i]);
  }
  return tokens[0] == tokens[1];
}

JsonRow Verdict::row() const {
  JsonRow json;
  return json.text("positional", spec).number("distance", distance).raw("same", same ? fmt::to_string(*same) : "null");
}

Verdict judge_order(const Model& model, const std::string& spec, const std::vector<std::string>& texts) {
  const Array vectors = model.embed(texts, {.long_inputs = Long::error, .prefix = ""}).values;
  const double distance = cosine_distance(vectors.row(0), vectors.row(1));
  const bool same = distance < kFloatRounding;
  if (!same && model.info().precision != Precision::f32 && distance < kCoarseRounding) return {spec, distance};
  return {spec, distance, same};
}

JsonRow AttentionMap::row() const {
  return JsonRow().list("tokens", tokens).matrix("weights", weights.values, weights.columns());
}

AttentionMap attention_map(const Model& model, const std::string& text, const AttentionView& view) {
  return {token_labels(model.tokenizer(), text), weights_in_view(model.attention(text), view)};
}

std::vector<AnimalNamer::Answer> AnimalNamer::answers(const std::vector<std::string>& texts) const {
  const Tokenizer tokenizer = model.tokenizer();
  const std::vector<std::string>& animals = model.info().labels;
  const auto is_unknown = [&](int id) { return tokenizer.token(id) == "[UNK]"; };
  const auto is_animal = [&](int id) { return std::ranges::contains(animals, tokenizer.token(id)); };
  std::vector<Answer> all;
  for (const std::vector<int>& ids : model.tokenize(texts)) {
    const auto first = std::ranges::find_if(ids, is_animal);
    if (std::ssize(ids) > model.info().max_tokens || std::ranges::any_of(ids, is_unknown) || first == ids.end())
      return {};
    const std::vector<float> chances = model.classify({Input(ids)}).values.values;
    const auto best = std::ranges::max_element(chances);
    const std::string& animal = animals[best - chances.begin()];
    all.push_back({animal, *best, animal == tokenizer.token(*first)});
  }
  return all;
}

std::vector<AnimalNamer> load_animal_namers(bool with_causal) {
  std::vector<AnimalNamer> namers;
  for (const TrainedModel& trained : find_trained_models({shipped_models()})) {
    if (trained.recipe.task != "first" || (trained.recipe.causal && !with_causal)) continue;
    namers.push_back({trained, Model(trained.folder.string(), {.precision = Precision::f32, .threads = 1})});
  }
  return namers;
}

}  // namespace sextant::cli
