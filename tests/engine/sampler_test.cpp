// From logits to a token, and from tokens to text, with no model.
#include "engine/generation/sampler.h"

#include <cmath>

#include "engine/generation/text_stream.h"
#include "support/support.h"

namespace sextant::test {
namespace {

TEST(TextStream, HoldsBackPartsOfCharactersAndOfStopStrings) {
  const std::vector<std::string> stops{"END"};
  engine::TextStream stream(nullptr, stops);
  EXPECT_EQ(stream.add("a\xE2\x82", false), "a");
  EXPECT_EQ(stream.add("\xAC EN", false), "€ ");
  EXPECT_EQ(stream.add("E", false), "EN");
  EXPECT_EQ(stream.add("ND more", false), "");
  EXPECT_TRUE(stream.stopped());
  EXPECT_EQ(stream.text(), "a€ EN");
  EXPECT_TRUE(engine::TextStream(nullptr, stops).add("EN\xE2", true) == "EN\uFFFD");
}

TEST(Sampler, DrawsWithTheProbabilitiesThatTheOptionsGive) {
  const std::vector<float> logits{std::log(0.1f), std::log(0.4f), std::log(0.2f), std::log(0.3f)};
  const std::vector<std::pair<GenerateOptions, std::vector<float>>> cases{
      {{}, {0, 1, 0, 0}},
      {{.temperature = 1}, {0.1f, 0.4f, 0.2f, 0.3f}},
      {{.temperature = 0.5}, {1 / 30.f, 16 / 30.f, 4 / 30.f, 9 / 30.f}},
      {{.temperature = 1, .top_k = 2}, {0, 4 / 7.f, 0, 3 / 7.f}},
      {{.temperature = 1, .top_p = 0.75}, {0, 4 / 9.f, 2 / 9.f, 3 / 9.f}},
      {{.temperature = 1, .top_k = 2, .top_p = 0.55}, {0, 1, 0, 0}}};
  for (const auto& [options, expected] : cases) {
    engine::Sampler sampler(options, 4, {});
    std::vector<float> shares(4), copy = logits;
    for (int i = 0; i < 20000; ++i) shares[sampler.choose(copy)] += 1 / 20000.f;
    EXPECT_TRUE(near(shares, expected, 0.012));
  }
}

TEST(Sampler, PenalisesEachSeenTokenOnce) {
  const GenerateOptions options{.repetition_penalty = 2};
  std::vector<float> logits{3, -1, 2};
  EXPECT_EQ(engine::Sampler(options, 3, std::vector{0, 1, 0}).choose(logits), 2);
  EXPECT_EQ(logits, (std::vector<float>{1.5, -2, 2}));
}

}  // namespace
}  // namespace sextant::test
