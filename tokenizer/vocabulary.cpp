#include "tokenizer/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "io/file.h"

namespace sextant::tokenizer {

int read_id(const io::Json& id) {
  const int64_t value = id.integer();
  if (value < 0 || value >= kMaxVocabulary)
    id.fail(fmt::format("should be from 0 to {}, not {}", kMaxVocabulary - 1, value));
  return static_cast<int>(value);
}

Vocabulary::Vocabulary(const std::vector<std::string_view>& tokens)
    : slots_(std::bit_ceil(tokens.size() * 3 / 2 + 64)),
      hints_(slots_.size() * 4),
      slot_shift_(64 - std::countr_zero(slots_.size())),
      hint_shift_(64 - std::countr_zero(hints_.size())) {
  starts_.reserve(tokens.size() + 1);
  starts_.push_back(0);
  for (const std::string_view spelling : tokens) {
    const int id = size();
    spellings_.append(spelling);
    starts_.push_back(static_cast<uint32_t>(spellings_.size()));
    if (spelling.empty()) continue;

    uint64_t hash = 0;
    for (size_t at = 0; at < spelling.size(); ++at) {
      hash = extend(hash, spelling[at]);
      hints_[hash >> hint_shift_] |= (at + 1 < spelling.size() ? kPrefix : kToken) << hint_bit(hash);
    }
    Slot& slot = slots_[slot_of(spelling, hash)];
    count_ += slot.id == kNoToken;
    slot = {static_cast<uint32_t>(hash), id};
    longest_ = std::max(longest_, spelling.size());
  }
}

Vocabulary Vocabulary::read(const io::Json& object) {
  const auto members = object.members();
  if (members.empty()) object.fail("has no tokens");
  std::vector<std::string_view> tokens(members.size());
  for (const auto& [spelling, value] : members) {
    const size_t id = read_id(value);
    if (id >= tokens.size()) tokens.resize(id + 1);
    if (!tokens[id].empty()) value.fail(fmt::format("has the id {}, as does {}", id, io::json_string(tokens[id])));
    tokens[id] = spelling;
  }
  return Vocabulary(tokens);
}

Vocabulary read_vocab_txt(const std::filesystem::path& file) {
  const std::string contents = io::File(file).contents(size_t{256} << 20);  // the limit of a JSON file too
  if (contents.empty()) throw std::runtime_error(file.string() + " is empty");
  std::string_view rest = contents;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::vector<std::string_view> tokens;
  while (!rest.empty()) {
    const std::string_view line(rest.begin(),
                                std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }));
    tokens.push_back(line);
    if (!io::is_utf8(line)) {
      throw std::runtime_error(fmt::format("{}: line {} is not UTF-8", file.string(), tokens.size()));
    }
    if (tokens.size() > kMaxVocabulary) {
      throw std::runtime_error(fmt::format("{} has more than {} tokens", file.string(), kMaxVocabulary));
    }
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
  }
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  return Vocabulary(tokens);
}

}  // namespace sextant::tokenizer
