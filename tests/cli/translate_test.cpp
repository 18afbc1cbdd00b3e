// `generate` on translators, against what tests/reference/make_encoder_decoders.py got from transformers.
#include "tool.h"

namespace sextant::test {
namespace {

Call translator(const std::string& name) {
  return {"generate", "-m", fixture("encoder-decoders/" + name + "-languages"), "--precision", "f32", "--json"};
}

TEST(Translate, NamesTheLanguagesAsEachFamilyDoes) {
  const io::Json cases = io::Json::load(fixture("encoder-decoders/cases.json"));
  for (const std::string name : {"nllb", "m2m100", "mbart", "mbart50", "marian"}) {
    const io::Json test = cases[name + "-languages"];
    std::string lines;
    for (const io::Json& text : test["inputs"].items()) lines.append(text.string()).append("\n\n");
    const Call languages{"--source-language", std::string(test["source"].string()),
                         "--target-language", std::string(test["target"].string()),
                         "--input",           "-"};
    const std::vector<io::Json> rows = run_tool(with(translator(name), languages), lines).rows();
    ASSERT_EQ(rows.size(), 3) << name;
    EXPECT_EQ(rows[1]["finish"].string(), "empty_prompt");
    for (size_t at = 0; at < 2; ++at) {
      EXPECT_EQ(rows[2 * at]["tokens"].dump(), test["tokens"].items()[at].dump()) << name;
      EXPECT_EQ(rows[2 * at]["text"].string(), test["texts"].items()[at].string()) << name;
    }
  }
}

TEST(Translate, RefusesAnUnknownLanguageAndReportsWhatItCuts) {
  EXPECT_TRUE(refused(run_tool(with(translator("nllb"), {"--target-language", "de", "x"})), 2, {"de", "deu_Latn"}));
  const Call brief = with(translator("nllb"), {"--max-tokens", "4", "--input", "-"});
  EXPECT_TRUE(refused(run_tool(brief, "The north star.\n"), 1, {"line 1", "limit is 4"}));
  const Outcome cut = run_tool(with(brief, {"--long", "truncate"}), "The north star.\n");
  EXPECT_EQ(cut.rows().at(0)["input_tokens"].integer(), 4);
  EXPECT_GT(cut.rows().at(0)["dropped_tokens"].integer(), 0);
  EXPECT_TRUE(cut.err.contains("truncated"));
}

}  // namespace
}  // namespace sextant::test
