#include "tokenizer/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <ranges>
#include <set>
#include <stdexcept>

#include "tokenizer/added_tokens.h"
#include "tokenizer/files.h"
#include "tokenizer/steps.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

/// Metaspace's "first" marks only the piece at offset 0 of the original text. Only a traced text knows where that
/// is after the normalizer, so it is refused after steps that could move that piece.
void check_start_is_known(const std::vector<io::Json>& normalizers, const std::vector<io::Json>& pre_tokenizers) {
  const bool start_may_vanish = std::ranges::any_of(normalizers, [](const io::Json& step) {
    const std::string_view type = step["type"].string();
    return type == "BertNormalizer" || type == "StripAccents" || (type == "Strip" && step["strip_left"].boolean()) ||
           (type == "Replace" && step["content"].string().empty());
  });
  for (const auto& [i, step] : std::views::enumerate(pre_tokenizers)) {
    if (step["type"].string() == "Metaspace" && read_prepend_scheme(step) == Prepend::first &&
        (start_may_vanish || (i > 0 && !normalizers.empty()))) {
      step["prepend_scheme"].fail("is \"first\", which is not supported after these steps");
    }
  }
}

/// A vocabulary may hold a barred token too, as Unigram's do. The word is then cut inside each of its spellings.
void encode_unbarred(const WordModel& model, std::string_view word, const Barred& barred, WordModel::Scratch& scratch,
                     std::vector<int>& ids) {
  const size_t first = ids.size();
  model.encode(word, scratch, ids);
  if (barred.empty()) return;
  std::set<size_t> cuts;
  std::set<int> seen;
  for (const int id : std::span(ids).subspan(first)) {
    if (!barred.contains(id) || !seen.insert(id).second) continue;
    const std::string_view spelling = model.vocabulary().token(id);  // the unknown token's is not in the word
    for (size_t at = word.find(spelling); at < word.size(); at = word.find(spelling, at)) {
      const size_t start = at;
      next_character(word, at);
      if (at - start == spelling.size()) {
        throw std::invalid_argument(fmt::format("{} is a special token, and cannot be text", io::excerpt(spelling)));
      }
      cuts.insert(at);
    }
  }
  if (cuts.empty()) return;
  ids.resize(first);
  cuts.insert(word.size());
  for (size_t done = 0; const size_t cut : cuts) {
    encode_unbarred(model, word.substr(done, cut - done), barred, scratch, ids);
    done = cut;
  }
}

}  // namespace

struct Tokenizer::Stages {
  Stages(Recipe recipe, std::unique_ptr<WordModel> word_model, bool lowercase, std::string file_name, Report notes = {})
      : model(std::move(word_model)),
        added(std::move(recipe.added)),
        normalizer(list_steps(recipe.normalizer, "normalizers"), lowercase),
        raw_tokens(added, nullptr),
        normalized_tokens(added, &normalizer),
        pre_tokenizer(list_steps(recipe.pre_tokenizer, "pretokenizers")),
        post_processor(list_steps(recipe.post_processor, "processors"), [&](int id) { return !token(id).empty(); }),
        trimming(recipe.trimming),
        decoder(recipe.decoder),
        clean_up(recipe.clean_up),
        strips(recipe.strips),
        languages(std::move(recipe.languages)),
        source(std::move(file_name)),
        report(std::move(notes)) {
    report.has_types = post_processor.has_types();
    if (!recipe.types) post_processor.drop_types();
    const auto normalizers = list_steps(recipe.normalizer, "normalizers");
    const auto pre_tokenizers = list_steps(recipe.pre_tokenizer, "pretokenizers");
    check_start_is_known(normalizers, pre_tokenizers);
    if (lowercase) description = "Lowercase, ";
    for (const auto& steps : {normalizers, pre_tokenizers}) {
      for (const io::Json& step : steps) description.append(step["type"].string()).append(", ");
    }
    description.append(model->name());
  }

  std::string_view token(int id) const {
    const auto entry = added.find(id);
    return entry != added.end() ? entry->second.content : model->vocabulary().token(id);
  }

  bool is_special(int id) const {
    const auto entry = added.find(id);
    return entry != added.end() && entry->second.special;
  }

  /// `offsets` may be null.
  std::vector<int> encode(std::string_view text, std::string_view marks, const Barred& barred,
                          std::vector<Span>* offsets) const;
  /// The whole characters of `text` that a token came from.
  Span place(std::string_view text, Piece token, std::string_view spelling, bool is_first) const;

  std::unique_ptr<WordModel> model;
  std::map<int, AddedToken> added;
  Normalizer normalizer;
  TokenFinder raw_tokens, normalized_tokens;
  PreTokenizer pre_tokenizer;
  PostProcessor post_processor;
  Trimming trimming;
  Decoder decoder;
  bool clean_up, strips;
  Languages languages;
  std::string source, description;
  Report report;

  std::once_flag bytes_made;
  std::vector<std::string> bytes;  // by id
};

std::vector<int> Tokenizer::Stages::encode(std::string_view text, std::string_view marks, const Barred& barred,
                                           std::vector<Span>* offsets) const {
  if (const size_t valid = io::valid_utf8_length(text); valid != text.size()) {
    throw std::invalid_argument(fmt::format("the text is not UTF-8 at byte {}", valid + 1));
  }
  const bool keeps_marks = !marks.empty() && normalized_tokens.finds_any_of(barred);
  std::vector<uint32_t> origins;
  if (offsets != nullptr || keeps_marks) {
    if (text.size() > UINT32_MAX) throw std::invalid_argument("the text is over the limit of 4 GiB for offsets");
    origins.resize(text.size());
    std::iota(origins.begin(), origins.end(), 0);
  }
  std::vector<int> ids;
  ids.reserve(text.size() / 4 + 4);
  WordModel::Scratch scratch;
  Rewrite buffer;

  const auto encode_word = [&](std::string_view word, const uint32_t* /*origins*/) {
    model->encode(word, scratch, ids);
  };
  const auto encode_and_place = [&](std::string_view word, const uint32_t* its_origins) {
    const size_t first = ids.size();
    encode_unbarred(*model, word, barred, scratch, ids);
    if (offsets == nullptr) return;
    model->locate(word, std::span(ids).subspan(first), *offsets);
    for (size_t i = first; i < ids.size(); ++i) {
      Span& span = (*offsets)[i];
      span =
          place(text, Piece{word, its_origins}.part(span.start, span.end), model->vocabulary().token(ids[i]), i == 0);
    }
  };
  using Take = PreTokenizer::Take;
  const Take take = barred.empty() && offsets == nullptr ? Take(std::cref(encode_word)) : std::cref(encode_and_place);
  // Takes the added tokens out of a piece, and calls between(part, is_first) for the text around them.
  const auto take_added = [&](const TokenFinder& finder, Piece piece, std::string_view its_marks, const auto& between) {
    const auto found = [&](int id, size_t begin, size_t end) {
      const Piece part = piece.part(begin, end);
      if (id == kNoToken) return between(part, begin == 0);
      if (offsets != nullptr) offsets->push_back(place(text, part, part.text, ids.empty()));
      ids.push_back(id);
    };
    finder.split(piece.text, its_marks, barred, std::cref(found));
  };
  take_added(raw_tokens, {text, origins.empty() ? nullptr : origins.data()}, marks, [&](Piece raw, bool starts_text) {
    const Piece normalized = normalizer.apply(raw, buffer);
    std::string normalized_marks(keeps_marks ? normalized.text.size() : 0, 0);
    for (size_t at = 0; at < normalized_marks.size(); ++at) normalized_marks[at] = marks[normalized.origins[at]];
    take_added(normalized_tokens, normalized, normalized_marks,
               [&](Piece words, bool starts_piece) { pre_tokenizer.split(words, starts_text && starts_piece, take); });
  });
  return ids;
}

Span Tokenizer::Stages::place(std::string_view text, Piece token, std::string_view spelling, bool is_first) const {
  Span span{token.origins[0], token.origins[token.text.size() - 1] + size_t{1}};
  while (is_continuation(text[span.start])) --span.start;
  while (span.end < text.size() && is_continuation(text[span.end])) ++span.end;
  trimming.apply(spelling, is_first, text, span);
  return span;
}

Tokenizer::Tokenizer(std::unique_ptr<Stages> stages) : stages_(std::move(stages)) {}
Tokenizer::~Tokenizer() = default;

std::shared_ptr<const Tokenizer> Tokenizer::load(const io::Repository& repository, bool lowercase) {
  std::optional<Parts> parts = read_parts(repository);
  if (!parts) return nullptr;
  return std::make_shared<Tokenizer>(std::make_unique<Stages>(std::move(parts->recipe), std::move(parts->model),
                                                              lowercase, parts->source, std::move(parts->report)));
}

std::shared_ptr<const Tokenizer> Tokenizer::from_json(const io::Json& file, bool lowercase) {
  auto model = read_model(file["model"]);
  Recipe recipe(file, model->vocabulary());
  return std::make_shared<Tokenizer>(
      std::make_unique<Stages>(std::move(recipe), std::move(model), lowercase, "tokenizer.json"));
}

std::shared_ptr<const Tokenizer> Tokenizer::hashed_words(int vocabulary) {
  const io::Json file = io::Json::parse(R"({"pre_tokenizer": {"type": "BertPreTokenizer"}})", "hashed words");
  return std::make_shared<Tokenizer>(
      std::make_unique<Stages>(Recipe(file, {}), hashed_model(vocabulary), true, "built in"));
}

std::vector<int> Tokenizer::encode(std::string_view text) const { return stages_->encode(text, {}, {}, nullptr); }

std::vector<int> Tokenizer::encode(std::string_view text, std::string_view marks, const Barred& barred) const {
  return stages_->encode(text, marks, barred, nullptr);
}

std::vector<int> Tokenizer::encode(std::string_view text, std::vector<Span>& offsets) const {
  offsets.clear();
  offsets.reserve(text.size() / 4 + 4);
  return stages_->encode(text, {}, {}, &offsets);
}

Encoding Tokenizer::wrap(std::span<const int> first) const { return stages_->post_processor.wrap(first); }

Encoding Tokenizer::wrap(std::span<const int> first, std::span<const int> second) const {
  return stages_->post_processor.wrap(first, second);
}

std::string Tokenizer::decode(std::span<const int> ids, bool skip_special) const {
  Decoder::Tokens tokens;
  for (const int id : ids) {
    if (!token(id).empty() && !(skip_special && stages_->is_special(id))) tokens.emplace_back(token(id));
  }
  std::string text = repaired(stages_->decoder.apply(std::move(tokens)));
  if (stages_->strips) text.erase(text.find_last_not_of(' ') + 1).erase(0, text.find_first_not_of(' '));
  if (stages_->clean_up) clean_up_spaces(text);
  return text;
}

std::string_view Tokenizer::bytes(int id) const {
  std::call_once(stages_->bytes_made, [&] {
    // Decoders treat a text's first token specially, so each is decoded after another.
    const size_t lead = stages_->decoder.apply({"a"}).size();
    stages_->bytes.resize(size());
    for (int each = 0; each < size(); ++each) {
      if (token(each).empty() || stages_->is_special(each)) continue;
      stages_->bytes[each] = stages_->decoder.apply({"a", std::string(token(each))}).erase(0, lead);
    }
  });
  return id >= 0 && id < size() ? stages_->bytes[id] : std::string_view();
}

std::string_view Tokenizer::token(int id) const { return stages_->token(id); }

int Tokenizer::id(std::string_view token) const {
  const int added = find_added(stages_->added, token);
  return added != kNoToken ? added : stages_->model->vocabulary().find(token);
}

std::string_view Tokenizer::subword_prefix() const { return stages_->model->subword_prefix(); }

std::vector<int> Tokenizer::added_ids() const { return {std::from_range, std::views::keys(stages_->added)}; }

bool Tokenizer::is_special(int id) const { return stages_->is_special(id); }

int Tokenizer::size() const {
  return std::max(stages_->model->vocabulary().size(), stages_->added.empty() ? 0 : stages_->added.rbegin()->first + 1);
}

std::string Tokenizer::description() const { return stages_->description; }
std::string Tokenizer::source() const { return stages_->source; }
const Languages& Tokenizer::languages() const { return stages_->languages; }
const Report& Tokenizer::report() const { return stages_->report; }

}  // namespace sextant::tokenizer
