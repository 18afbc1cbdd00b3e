#include "engine/pair_messages.h"

#include <algorithm>
#include <utility>

namespace sextant::engine {

Sequences read_pair_messages(const ModelState& model, const Inputs& inputs, InputOptions options) {
  const auto& chat = model.checkpoint.chat_template;
  if (!chat) throw std::runtime_error(model.info.name + " reads pairs through a chat template, but has none");
  const auto ids_of = [&](const std::string& query, const std::string& document) {
    Messages messages{{"query", query}, {"document", document}};
    if (!options.prefix.empty()) messages.insert(messages.begin(), {"system", options.prefix});
    return chat->ids(messages, {.variables = R"({"add_generation_prompt": false})"});
  };
  // The template's end is what two different pairs have in common there.
  const std::vector<int> one = ids_of("0", "0"), other = ids_of("1 2 3 4", "1 2 3 4");
  const ptrdiff_t ending = std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend()).first - one.rbegin();
  const std::string* query = std::exchange(options.query, nullptr);
  if (query != nullptr) ids_of(*query, "");  // so that a fault in it is not laid on a document

  // Gives the input its ids, and returns how many were cut.
  const auto write = [&](Input& input) {
    if (query != nullptr) check_document(input);
    if (input.tokens) return 0;
    if (query == nullptr && !input.pair) throw std::invalid_argument("this model scores only pairs of texts");
    std::vector<int>& ids =
        input.tokens.emplace(query != nullptr ? ids_of(*query, input.text) : ids_of(input.text, *input.pair));
    const int excess = static_cast<int>(ids.size()) - options.limit;
    const bool may_cut = options.long_inputs != Long::error && options.limit > ending && input.positions.values.empty();
    if (excess <= 0 || !may_cut) return 0;
    const auto first = options.truncate_start ? ids.begin() : ids.end() - ending - excess;
    ids.erase(first, first + excess);
    return excess;
  };
  Inputs prompts = inputs;
  std::vector<int> dropped(inputs.size());
  for_each_input(inputs, model.budget, [&](const Input&, size_t index) { dropped[index] = write(prompts[index]); });
  Sequences sequences = read_inputs(model, prompts, options);
  for (size_t index = 0; index < inputs.size(); ++index) sequences.lengths[index].dropped = dropped[index];
  return sequences;
}

}  // namespace sextant::engine
