#include "engine/probe.h"

#include "io/json.h"
#include "support/support.h"

namespace sextant::test {
namespace {

TEST(Probe, MakesUpIdsForTextsThatTheTokenizerCannotSpell) {
  const auto tokenizer = tokenizer::Tokenizer::from_json(
      io::Json::parse(R"({"model": {"type": "Unigram", "unk_id": null, "vocab": [["a", -1], ["b", -1], ["c", -1]]}})",
                      "tokenizer.json"));
  ASSERT_THROW(tokenizer->encode("She"), std::runtime_error);
  const engine::Probe probe(tokenizer.get(), 3, positional::Positions("none", "", Geometry{}, {}));
  EXPECT_EQ(probe.fitting_rows().size(), 64);
  EXPECT_EQ(probe.checking_rows().size(), 32);
  for (const auto& text : probe.texts()) {
    EXPECT_EQ(std::ranges::max(text.ids), 2);
  }
}

}  // namespace
}  // namespace sextant::test
