#include "engine/calibration/sample.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace sextant::engine {
namespace {

// They differ in subject, style and script, so that what they share is the model's own. Each is cut to kMaxTokens.
constexpr std::array<std::string_view, kSampleTexts> kTexts{
    "She didn't like the soup, but my brother ate three bowls of it and asked for more.",
    "Shares fell 4.2% on Friday (see Table 3), as the government cut its forecast.",
    "How do cells turn sugar into energy? Enzymes break glucose down in several steps.",
    "x = f(y); 大 и der Zug fährt um acht",
    "In 1731, two sailors on opposite sides of the ocean built the same instrument.",
    "\"Please reset my password,\" he wrote. The app still crashes when I log in!",
};

// It is empty if the tokenizer cannot spell the text, as one with no unknown token may not.
std::vector<int> ids_of(std::string_view text, const tokenizer::Tokenizer& tokenizer) try {
  const size_t specials = std::min(kMaxTokens, tokenizer.wrap({}).ids.size());
  std::vector<int> words = tokenizer.encode(text);
  words.resize(std::min(words.size(), kMaxTokens - specials));
  return words.empty() ? words : tokenizer.wrap(words).ids;
} catch (const std::runtime_error&) {
  return {};
}

// A model with no tokenizer gets ids from all over its vocabulary.
std::vector<std::vector<int>> calibration_ids(const tokenizer::Tokenizer* tokenizer, int vocabulary, int longest) {
  std::vector<std::vector<int>> all;
  size_t rows = 0;
  for (const std::string_view text : kTexts) {
    std::vector<int>& ids = all.emplace_back(tokenizer != nullptr ? ids_of(text, *tokenizer) : std::vector<int>());
    if (ids.empty()) {
      for (size_t i = 0; i < kMaxTokens; ++i) ids.push_back(static_cast<int>(((rows + i) * 7919 + 5) % vocabulary));
    }
    ids.resize(std::min<size_t>(ids.size(), longest));
    rows += ids.size();
  }
  return all;
}

}  // namespace

Sample::Sample(const models::Checkpoint& checkpoint, const SidePositions& positions)
    : sources(calibration_ids(checkpoint.tokenizer.get(), checkpoint.architecture.vocabulary(),
                              std::min(positions.source.longest(), positions.target.longest()))),
      targets(sources) {
  const auto& decoder = checkpoint.architecture.decoder;
  if (!decoder) return;
  for (std::vector<int>& ids : targets) {
    for (int& id : ids) id %= decoder->vocabulary();
    ids = decoder->shifted_right(ids);
  }
}

}  // namespace sextant::engine
