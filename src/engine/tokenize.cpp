// The public Tokenizer.
#include "engine/sequences.h"

namespace sextant {

Tokenizer::Tokenizer(const std::string& name, const Options& options)
    : Tokenizer(
          std::make_shared<const State>(State{models::read_tokenizer(name, engine::hub_options(options)),
                                              std::make_shared<engine::ThreadBudget>(engine::thread_count(options))})) {
}

Tokenizer Model::tokenizer() const {
  state_->tokenizer();
  return Tokenizer(std::make_shared<const Tokenizer::State>(
      Tokenizer::State{state_->checkpoint.tokenizer, {state_, &state_->budget}}));
}

std::vector<std::vector<int>> Tokenizer::encode(const Inputs& inputs) const {
  const tokenizer::Tokenizer& steps = *state_->tokenizer;
  std::vector<std::vector<int>> ids(inputs.size());
  engine::for_each_input(inputs, *state_->budget, [&](const Input& input, size_t index) {
    if (input.tokens) {
      ids[index] = *input.tokens;
    } else {
      const std::vector<int> first = steps.encode(input.text);
      ids[index] = (input.pair ? steps.wrap(first, steps.encode(*input.pair)) : steps.wrap(first)).ids;
    }
  });
  return ids;
}

std::string Tokenizer::decode(std::span<const int> ids, bool skip_special) const {
  engine::check_ids(ids, state_->tokenizer->size());
  return state_->tokenizer->decode(ids, skip_special);
}

std::string Tokenizer::token(int id) const { return std::string(state_->tokenizer->token(id)); }

}  // namespace sextant
