// The sentence-transformers modules.
#include "cases.h"

namespace sextant::test {
namespace {

TEST(Embedders, MatchSentenceTransformersWithEveryPoolingAndModule) {
  for (const Case& test : Case::tiny("embedder")) test.check(test.load(), 1e-5);
}

TEST(Embedders, NameTheFileThatEachSettingCameFrom) {
  const Model model = Case::named("embedder-default-prompt").load();
  EXPECT_EQ(setting_of(model, "pooling"), "mean+cls, from 1_Pooling/config.json");
  EXPECT_EQ(setting_of(model, "dense"), "48 to 20, from 2_Dense/config.json");
  EXPECT_EQ(setting_of(model, "normalize"), "true, from modules.json");
  EXPECT_EQ(setting_of(model, "default_prompt"), "query, from config_sentence_transformers.json");
  EXPECT_EQ(setting_of(model, "positional"), "learned, from config.json");
  EXPECT_EQ(setting_of(model, "hidden_act"), "gelu, from config.json");
  EXPECT_EQ(model.info().default_prefix, "query: ");
  EXPECT_EQ(model.info().dimensions, 12);
  EXPECT_EQ(setting_of(TinyCopy("bert").load(), "pooling"), "mean, from default");
  EXPECT_EQ(setting_of(TinyCopy("gpt2").load(), "pooling"), "last, from default");
}

TEST(Embedders, TakeTheLengthLimitFromTheFileThatWins) {
  const TinyCopy copy("embedder");
  const auto limit = [&] { return setting_of(copy.load(), "max_tokens"); };
  copy.change("tokenizer.json",
              R"({"truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}})");
  EXPECT_EQ(limit(), "48, from tokenizer_config.json");
  copy.change("tokenizer_config.json", R"({"model_max_length": 1e30})");
  EXPECT_EQ(limit(), "64, from config.json");
  copy.change("tokenizer_config.json", R"({"model_max_length": 20})");
  copy.change("sentence_bert_config.json", R"({"max_seq_length": 30})");
  EXPECT_EQ(limit(), "30, from sentence_bert_config.json");
  copy.change("sentence_bert_config.json", R"({"max_seq_length": 65})");
  EXPECT_EQ(limit(), "64, from config.json");

  copy.remove("sentence_bert_config.json");
  copy.write("sentence_roberta_config.json", R"({"max_seq_length": 10})");
  EXPECT_EQ(limit(), "10, from sentence_roberta_config.json");
}

TEST(Embedders, LowercaseAlsoWhenOnlyTheTokenizerIsLoaded) {
  const TinyCopy copy("embedder");
  const auto ids = [&](const char* text) { return Tokenizer(copy.path()).encode({text}); };
  EXPECT_NE(ids("Sea"), ids("sea"));
  copy.change("sentence_bert_config.json", R"({"do_lower_case": true})");
  copy.remove("model.safetensors");
  EXPECT_EQ(ids("Sea"), ids("sea"));
}

}  // namespace
}  // namespace sextant::test
