#include "engine/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace sextant::engine {
namespace {

std::vector<int> encode_argument(const tokenizer::Tokenizer& tokenizer, std::string_view name, std::string_view text) {
  try {
    return tokenizer.encode(text);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", name, error.what()));
  }
}

// Tokenizes a text or a pair, fits it into the limit, and puts the special tokens around it.
class TextReader {
 public:
  TextReader(const tokenizer::Tokenizer& tokenizer, InputOptions options);

  // One sequence, unless the text is chunked. Throws std::invalid_argument.
  std::vector<Sequence> read(const Input& input) const;

 private:
  using Ids = std::vector<int>;

  size_t room_for(size_t tokens, size_t specials) const;
  int cut(Ids& ids, size_t room) const;
  Sequence read_pair(Ids first, Ids second) const;
  std::vector<Sequence> chunk(const Ids& ids, size_t room) const;
  Sequence finish(tokenizer::Encoding encoding, int dropped) const;

  const tokenizer::Tokenizer& tokenizer_;
  InputOptions options_;
  size_t specials_;  // around a single text
  Ids prefix_, query_;
  int unpooled_ = 0;
};

TextReader::TextReader(const tokenizer::Tokenizer& tokenizer, InputOptions options)
    : tokenizer_(tokenizer), options_(std::move(options)), specials_(tokenizer.wrap({}).ids.size()) {
  if (!options_.prefix.empty()) prefix_ = encode_argument(tokenizer, "the prefix", options_.prefix);
  if (options_.query != nullptr) query_ = encode_argument(tokenizer, "the query", options_.prefix + *options_.query);
  if (!options_.pool_prefix && !options_.prefix.empty()) {
    // As sentence-transformers counts: the prefix with its special tokens, but for a closing one.
    const Ids wrapped = tokenizer.wrap(prefix_).ids;
    const bool is_closed = !wrapped.empty() && (prefix_.empty() || wrapped.back() != prefix_.back());
    unpooled_ = static_cast<int>(wrapped.size()) - (is_closed ? 1 : 0);
  }
}

std::vector<Sequence> TextReader::read(const Input& input) const {
  std::vector<Sequence> whole(1);
  const bool takes_prefix = options_.query == nullptr && !options_.prefix.empty();
  Ids ids = takes_prefix ? tokenizer_.encode(options_.prefix + input.text) : tokenizer_.encode(input.text);
  if (options_.one_start_token && !ids.empty() && tokenizer_.wrap(Ids{-1}).ids.front() == ids.front()) {
    ids.erase(ids.begin());
  }
  if (options_.query != nullptr) {
    whole[0] = read_pair(query_, std::move(ids));
  } else if (input.pair) {
    whole[0] = read_pair(std::move(ids), tokenizer_.encode(*input.pair));
  } else {
    const size_t room = room_for(ids.size(), specials_);
    if (ids.size() > room && options_.long_inputs == Long::chunk) return chunk(ids, room);
    const int dropped = cut(ids, room);
    whole[0] = finish(tokenizer_.wrap(ids), dropped);
  }
  return whole;
}

// How many ordinary tokens fit beside the special ones.
size_t TextReader::room_for(size_t tokens, size_t specials) const {
  const size_t limit = options_.limit;
  if (tokens + specials > limit && (options_.long_inputs == Long::error || specials >= limit)) {
    options_.refuse(tokens + specials);
  }
  return limit - specials;
}

// Returns how many ids went.
int TextReader::cut(Ids& ids, size_t room) const {
  const size_t excess = ids.size() - std::min(ids.size(), room);
  const auto first = options_.truncate_start ? ids.begin() : ids.end() - excess;
  ids.erase(first, first + excess);
  return static_cast<int>(excess);
}

// The shorter text keeps up to half of the room, and the longer one gets the rest.
Sequence TextReader::read_pair(Ids first, Ids second) const {
  const size_t room = room_for(first.size() + second.size(), tokenizer_.wrap({}, {}).ids.size());
  int dropped = 0;
  if (first.size() + second.size() > room) {
    if (options_.long_inputs == Long::chunk) {
      throw std::invalid_argument("a pair of texts that is too long cannot be chunked");
    }
    const bool first_is_longer = first.size() > second.size();
    Ids& shorter = first_is_longer ? second : first;
    Ids& longer = first_is_longer ? first : second;
    dropped += cut(shorter, room / 2);
    dropped += cut(longer, room - shorter.size());
  }
  return finish(tokenizer_.wrap(first, second), dropped);
}

// Parts of equal length, each with the prefix and the special tokens.
std::vector<Sequence> TextReader::chunk(const Ids& ids, size_t room) const {
  const auto body = std::ranges::mismatch(ids, prefix_).in1;
  const size_t prefix = body - ids.begin(), length = ids.size() - prefix;
  if (prefix >= room) {
    throw std::invalid_argument(fmt::format("the prefix alone fills the limit of {} tokens", options_.limit));
  }
  std::vector<Sequence> parts(kernels::divide_up(length, room - prefix));
  for (size_t i = 0; i < parts.size(); ++i) {
    Ids part(ids.begin(), body);
    part.insert(part.end(), body + length * i / parts.size(), body + length * (i + 1) / parts.size());
    parts[i] = finish(tokenizer_.wrap(part), /*dropped=*/0);
    parts[i].ends_input = i + 1 == parts.size();
  }
  return parts;
}

Sequence TextReader::finish(tokenizer::Encoding encoding, int dropped) const {
  Sequence sequence{std::move(encoding)};
  sequence.dropped = dropped;
  sequence.unpooled = std::min(unpooled_, std::max(sequence.size() - 1, 0));
  return sequence;
}

Sequence read_ids(const std::vector<int>& ids, const InputOptions& options) {
  if (std::ssize(ids) > options.limit) options.refuse(ids.size());
  return {{ids, {}}};
}

void check_against_embedding(const ModelState& model, const Sequence& sequence) {
  for (const int id : sequence.ids) {
    if (id < model.info.vocabulary || !model.checkpoint.tokenizer || model.tokenizer().token(id).empty()) continue;
    throw std::invalid_argument(fmt::format("it has the token {}, with the id {}, but the model's ids go from 0 to {}",
                                            io::excerpt(model.tokenizer().token(id)), id, model.info.vocabulary - 1));
  }
  check_ids(sequence.ids, model.info.vocabulary);
  const int types = model.network.transformer.embedding.token_types();
  if (types > 0 && std::ranges::any_of(sequence.types, [&](int type) { return type < 0 || type >= types; })) {
    throw std::invalid_argument(
        fmt::format("the tokenizer gives it a token type that is not among the model's {}", types));
  }
}

}  // namespace

void InputOptions::refuse(size_t tokens) const {
  throw std::invalid_argument(fmt::format("it has {} tokens, and the limit is {}", tokens, limit));
}

InputOptions input_options(const ModelState& model, const CallOptions& options, std::string_view call) {
  const bool embeds = call == "embed";
  const auto refuse = [&](bool unused, std::string_view name) {
    if (unused) throw std::invalid_argument(fmt::format("{} has no use for the option {}", call, name));
  };
  refuse(!embeds && options.dimensions != 0, "dimensions");
  refuse(!embeds && options.truncate_dim, "truncate_dim");
  refuse(!embeds && options.normalize, "normalize");
  refuse(call != "forward" && options.layer, "layer");
  refuse(embeds && options.logits, "logits");
  if (options.long_inputs == Long::chunk && !embeds) throw std::invalid_argument("only embed can chunk long inputs");
  InputOptions chosen{.prefix = options.prefix.value_or(embeds ? model.info.default_prefix : ""),
                      .long_inputs = options.long_inputs,
                      .limit = model.info.max_tokens,
                      .truncate_start = model.checkpoint.truncate_start,
                      .pool_prefix = model.checkpoint.embedding.pool_prefix};
  if (options.prompt_name.empty()) return chosen;

  if (options.prefix) throw std::invalid_argument("give a prefix or the name of a prompt, not both");
  std::string names;
  for (const auto& [name, prefix] : model.info.prompts) {
    if (name == options.prompt_name) {
      chosen.prefix = prefix;
      return chosen;
    }
    names += " " + name;
  }
  if (options.prompt_name == "query" || options.prompt_name == "document") {
    chosen.prefix.clear();  // sentence-transformers gives every model these two, empty
    return chosen;
  }
  throw std::invalid_argument(fmt::format("{} has no prompt named \"{}\"; it has{}", model.info.name,
                                          options.prompt_name, names.empty() ? " none" : names));
}

Sequences read_inputs(const ModelState& model, const Inputs& inputs, const InputOptions& options) {
  Sequences sequences{.lengths = std::vector<Length>(inputs.size()), .prefix = options.prefix};
  std::vector<std::vector<Sequence>> parts(inputs.size());
  std::optional<TextReader> texts;  // token ids need no tokenizer
  if (options.query != nullptr || std::ranges::any_of(inputs, [](const Input& input) { return !input.tokens; })) {
    texts.emplace(model.tokenizer(), options);
  }
  for_each_input(inputs, model.budget, [&](const Input& input, size_t index) {
    if (options.query != nullptr) check_document(input);
    parts[index] = input.tokens ? std::vector{read_ids(*input.tokens, options)} : texts->read(input);
    for (const Sequence& sequence : parts[index]) check_against_embedding(model, sequence);
    if (input.positions.values.empty()) return;
    Sequence& whole = parts[index].front();
    if (whole.dropped > 0 || parts[index].size() > 1) {
      throw std::invalid_argument(
          fmt::format("it is over the limit of {} tokens, and an input with positions is never cut", options.limit));
    }
    positional::Positions::check(whole.positions = input.positions, whole.ids.size());
  });

  sequences.all.reserve(inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (Sequence& sequence : parts[input]) {
      sequence.input = input;
      sequences.lengths[input].tokens += sequence.size();
      sequences.lengths[input].dropped += sequence.dropped;
      sequences.all.push_back(std::move(sequence));
    }
  }
  return sequences;
}

Result one_row_each(Array values, Sequences sequences) {
  std::vector<size_t> first_rows(values.rows() + 1);
  std::ranges::iota(first_rows, 0uz);
  return {std::move(values), std::move(sequences.lengths), std::move(first_rows), std::move(sequences.prefix)};
}

void for_each_input(const Inputs& inputs, ThreadBudget& budget, const std::function<void(const Input&, size_t)>& work) {
  const ThreadBudget::Lease lease(budget, inputs.size() > 1 ? budget.threads() : 1, inputs.size());
  const int threads = lease.threads();
  parallel_for(lease, inputs.size(), std::clamp<size_t>(inputs.size() / threads / 8, 1, 64), [&](size_t index) {
    try {
      work(inputs[index], index);
    } catch (const std::invalid_argument& error) {
      throw InputError(index, error.what());
    }
  });
}

void check_document(const Input& input) {
  if (input.tokens || input.pair) throw std::invalid_argument("a document should be one text");
}

void check_ids(std::span<const int> ids, int vocabulary) {
  const auto bad = std::ranges::find_if(ids, [&](int id) { return id < 0 || id >= vocabulary; });
  if (bad == ids.end()) return;
  throw std::invalid_argument(
      fmt::format("token {} has the id {}, but ids go from 0 to {}", bad - ids.begin() + 1, *bad, vocabulary - 1));
}

}  // namespace sextant::engine
