#include "engine/sequences.h"

#include <fmt/format.h>

#include <algorithm>

namespace sextant::engine {
namespace {

using Ids = std::vector<int>;

// Reads one input into its sequences, and counts what truncation drops.
class InputReader {
 public:
  InputReader(const Loaded& model, const Reading& reading) : model_(model), reading_(reading) {
    try {
      if (reading.query != nullptr) query_ = model.tokenizer().encode(reading.prefix + *reading.query);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("the query: {}", error.what()));
    }
  }

  std::vector<Sequence> read(const Input& input, int& dropped) const {
    if (reading_.query != nullptr && (input.tokens || input.pair))
      throw std::invalid_argument("a document should be one text");
    if (input.tokens) {
      check_ids(*input.tokens, model_.info.vocabulary);
      if (std::ssize(*input.tokens) > reading_.limit) refuse(input.tokens->size());
      return {{{*input.tokens, {}}}};
    }
    const tokenizer::Tokenizer& steps = model_.tokenizer();
    if (reading_.query != nullptr) return {read_pair(query_, steps.encode(input.text), dropped)};
    Ids first = reading_.prefix.empty() ? steps.encode(input.text) : steps.encode(reading_.prefix + input.text);
    if (input.pair) return {read_pair(std::move(first), steps.encode(*input.pair), dropped)};
    const size_t room = room_for(first.size(), steps.wrap({}).ids.size());
    if (first.size() > room && reading_.long_inputs == Long::chunk) return chunk(first, room);
    dropped = cut(first, room);
    return {finish(steps.wrap(first))};
  }

 private:
  [[noreturn]] void refuse(size_t tokens) const {
    throw std::invalid_argument(fmt::format("it has {} tokens, and the limit is {}", tokens, reading_.limit));
  }

  // How many ordinary tokens fit beside the special ones.
  size_t room_for(size_t tokens, size_t specials) const {
    const size_t limit = reading_.limit;
    if (tokens + specials > limit && (reading_.long_inputs == Long::error || specials >= limit))
      refuse(tokens + specials);
    return limit - specials;
  }

  int cut(Ids& ids, size_t room) const {
    const size_t excess = ids.size() - std::min(ids.size(), room);
    const auto first = model_.checkpoint.truncate_start ? ids.begin() : ids.end() - excess;
    ids.erase(first, first + excess);
    return static_cast<int>(excess);
  }

  // The shorter text keeps up to half of the room, and the longer one gets the rest.
  Sequence read_pair(Ids first, Ids second, int& dropped) const {
    const tokenizer::Tokenizer& steps = model_.tokenizer();
    const size_t room = room_for(first.size() + second.size(), steps.wrap({}, {}).ids.size());
    if (first.size() + second.size() > room) {
      if (reading_.long_inputs == Long::chunk)
        throw std::invalid_argument("a pair of texts that is too long cannot be chunked");
      const bool first_is_longer = first.size() > second.size();
      Ids &shorter = first_is_longer ? second : first, &longer = first_is_longer ? first : second;
      dropped = cut(shorter, room / 2);
      dropped += cut(longer, room - shorter.size());
    }
    return finish(steps.wrap(first, second));
  }

  // Parts of equal length, each with the prefix and the special tokens.
  std::vector<Sequence> chunk(const Ids& ids, size_t room) const {
    const tokenizer::Tokenizer& steps = model_.tokenizer();
    const auto body = std::ranges::mismatch(ids, steps.encode(reading_.prefix)).in1;
    const size_t prefix = body - ids.begin(), length = ids.size() - prefix;
    if (prefix >= room)
      throw std::invalid_argument(fmt::format("the prefix alone fills the limit of {} tokens", reading_.limit));
    std::vector<Sequence> parts(kernels::divide_up(length, room - prefix));
    for (size_t i = 0; i < parts.size(); ++i) {
      Ids part(ids.begin(), body);
      part.insert(part.end(), body + length * i / parts.size(), body + length * (i + 1) / parts.size());
      parts[i] = finish(steps.wrap(part));
      parts[i].ends_input = i + 1 == parts.size();
    }
    return parts;
  }

  Sequence finish(tokenizer::Encoding encoding) const {
    Sequence sequence{std::move(encoding)};
    check_ids(sequence.ids, model_.info.vocabulary);
    const int types = model_.network.transformer().embedding().token_types();
    if (types > 0 && std::ranges::any_of(sequence.types, [&](int type) { return type < 0 || type >= types; })) {
      throw std::invalid_argument(
          fmt::format("the tokenizer gives it a token type that is not among the model's {}", types));
    }
    if (!reading_.pool_prefix &&
        !reading_.prefix.empty()) {  // as sentence-transformers counts: all but a closing special
      const Ids prefix = model_.tokenizer().encode(reading_.prefix), wrapped = model_.tokenizer().wrap(prefix).ids;
      const bool closed = !wrapped.empty() && (prefix.empty() || wrapped.back() != prefix.back());
      sequence.unpooled = std::min(static_cast<int>(wrapped.size()) - closed, std::max(sequence.size() - 1, 0));
    }
    return sequence;
  }

  const Loaded& model_;
  const Reading& reading_;
  Ids query_;
};

}  // namespace

Reading reading_for(const Loaded& model, const CallOptions& options, bool may_chunk,
                    const std::string& default_prefix) {
  if (options.long_inputs == Long::chunk && !may_chunk) throw std::invalid_argument("only embed can chunk long inputs");
  Reading reading{options.prefix.value_or(default_prefix), options.long_inputs, model.info.max_tokens,
                  model.checkpoint.embedding.pool_prefix};
  if (options.prompt_name.empty()) return reading;

  if (options.prefix) throw std::invalid_argument("give a prefix or the name of a prompt, not both");
  std::string names;
  for (const auto& [name, prefix] : model.info.prompts) {
    if (name == options.prompt_name) return reading.prefix = prefix, reading;
    names += " " + name;
  }
  throw std::invalid_argument(fmt::format("{} has no prompt named \"{}\"; it has{}", model.info.name,
                                          options.prompt_name, names.empty() ? " none" : names));
}

Sequences read_inputs(const Loaded& model, const Inputs& inputs, const Reading& reading) {
  Sequences sequences{.lengths = std::vector<Length>(inputs.size())};
  std::vector<std::vector<Sequence>> parts(inputs.size());
  const InputReader reader(model, reading);
  for_each_input(inputs, model.budget, [&](const Input& input, size_t index) {
    parts[index] = reader.read(input, sequences.lengths[index].dropped);
  });

  sequences.all.reserve(inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (Sequence& sequence : parts[input]) {
      sequence.input = input;
      sequences.lengths[input].tokens += sequence.size();
      sequences.all.push_back(std::move(sequence));
    }
  }
  return sequences;
}

void for_each_input(const Inputs& inputs, ThreadBudget& budget, const std::function<void(const Input&, size_t)>& work) {
  const ThreadBudget::Lease lease(budget, inputs.size() > 1 ? budget.threads() : 1);
  const int threads = lease.threads();
  parallel_for(threads, inputs.size(), std::clamp<size_t>(inputs.size() / threads / 8, 1, 64), [&](size_t index) {
    try {
      work(inputs[index], index);
    } catch (const std::invalid_argument& error) {
      throw InputError(index, error.what());
    }
  });
}

void check_ids(std::span<const int> ids, int vocabulary) {
  const auto bad = std::ranges::find_if(ids, [&](int id) { return id < 0 || id >= vocabulary; });
  if (bad == ids.end()) return;
  throw std::invalid_argument(
      fmt::format("token {} has the id {}, but ids go from 0 to {}", bad - ids.begin() + 1, *bad, vocabulary - 1));
}

}  // namespace sextant::engine
