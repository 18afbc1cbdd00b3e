// The public Tokenizer.
#include "engine/inputs.h"
#include "engine/text/units.h"

namespace sextant {
namespace {

// `layout` has the special tokens' ids, with -1 for the text and -2 for a pair's second.
Tokens read_tokens(const tokenizer::Tokenizer& tokenizer, const Input& input, std::span<const int> layout,
                   const TokenOptions& options) {
  Tokens tokens;
  std::vector<Span> offsets;
  for (const int item : layout) {
    if (item >= 0 && !options.special) continue;
    if (item >= 0) {
      tokens.ids.push_back(item);
    } else {
      const std::string& text = item == -1 ? input.text : *input.pair;
      const std::vector<int> ids = options.offsets ? tokenizer.encode(text, offsets) : tokenizer.encode(text);
      tokens.ids.reserve(tokens.ids.size() + ids.size() + layout.size());
      tokens.ids.append_range(ids);
      if (!options.offsets) continue;
      tokens.offsets.reserve(tokens.ids.capacity());
      engine::UnitCounter in_units(text, options.unit);
      for (const Span& span : offsets) tokens.offsets.push_back(in_units(span));
    }
    if (!options.offsets) continue;
    tokens.offsets.resize(tokens.ids.size());
    tokens.texts.resize(tokens.ids.size(), item >= 0 ? -1 : -1 - item);
  }
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& name, const Options& options)
    : state_(new State{models::read_tokenizer(name, engine::hub_options(options)),
                       std::make_shared<engine::ThreadBudget>(engine::thread_count(options), options.threads == 0)}) {}

Tokenizer Model::tokenizer() const {
  // Both are parts of the model, and keep it alive.
  const Tokenizer::State shared{{state_, &state_->tokenizer()}, {state_, &state_->budget}};
  return Tokenizer(std::make_shared<const Tokenizer::State>(shared));
}

std::vector<std::vector<int>> Tokenizer::encode(const Inputs& inputs) const {
  std::vector<std::vector<int>> ids;
  ids.reserve(inputs.size());
  for (Tokens& each : tokens(inputs, {.offsets = false})) ids.push_back(std::move(each.ids));
  return ids;
}

std::vector<Tokens> Tokenizer::tokens(const Inputs& inputs, const TokenOptions& options) const {
  const tokenizer::Tokenizer& tokenizer = *state_->tokenizer;
  const std::vector<int> first{-1}, second{-2};
  const std::vector<int> single = tokenizer.wrap(first).ids, pair = tokenizer.wrap(first, second).ids;
  std::vector<Tokens> all(inputs.size());
  engine::for_each_input(inputs, *state_->budget, [&](const Input& input, size_t index) {
    if (input.tokens && options.offsets) throw std::invalid_argument("it is token ids, which have no offsets");
    all[index] =
        input.tokens ? Tokens{*input.tokens} : read_tokens(tokenizer, input, input.pair ? pair : single, options);
  });
  return all;
}

std::string Tokenizer::decode(std::span<const int> ids, bool skip_special) const {
  engine::check_ids(ids, state_->tokenizer->size());
  return state_->tokenizer->decode(ids, skip_special);
}

std::string Tokenizer::token(int id) const { return std::string(state_->tokenizer->token(id)); }

std::optional<int> Tokenizer::id(std::string_view token) const {
  const int found = state_->tokenizer->id(token);
  return found >= 0 ? std::optional(found) : std::nullopt;
}

std::string Tokenizer::named_token(const std::string& role) const {
  const auto& named = state_->tokenizer->report().named_tokens;
  return named.contains(role) ? named.at(role) : "";
}

int Tokenizer::size() const { return state_->tokenizer->size(); }

std::string Tokenizer::subword_prefix() const { return std::string(state_->tokenizer->subword_prefix()); }

}  // namespace sextant
