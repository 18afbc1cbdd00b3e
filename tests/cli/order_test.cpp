#include <map>

#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

std::string order_page(const Call& call) { return run_tool(with({"order"}, call), "", {.terminal = true}).out; }

TEST(OrderCommand, ShowsThatEverySchemeButNoneSeparatesTheSentences) {
  std::string specs;
  for (const io::Json& row : run_tool({"order"}).rows()) {
    const std::string spec(row["positional"].string());
    specs += spec + " ";
    EXPECT_EQ(row["same"].boolean(), spec == "none") << spec;
    EXPECT_TRUE(spec == "none" ? row["distance"].number() < 1e-11 : row["distance"].number() > 1e-6) << row.dump();
  }
  EXPECT_EQ(specs, "none integer normalized binary sine sinusoidal learned rope alibi t5 ");
  EXPECT_TRUE(order_page({}).contains("The weights are random"));
}

TEST(OrderCommand, MeasuresOneMinusTheCosine) {
  const Model model("random:seed=3", {.positional = "rope:base=50", .precision = Precision::f32});
  const Array vectors = model.embed({"up and down", "down and up"}).values;
  const auto rows =
      run_tool({"order", "up and down", "down and up", "-m", "random:seed=3", "-p", "rope:base=50"}).rows();
  ASSERT_EQ(rows.size(), 1);
  EXPECT_NEAR(rows[0]["distance"].number() / (1 - cosine(vectors.row(0), vectors.row(1))), 1, 1e-4);
}

TEST(OrderCommand, ExplainsADifferenceThatPositionsDidNotMake) {
  EXPECT_TRUE(order_page({"a cat", "a dog", "-p", "none"}).contains("not the same bag of tokens"));
  EXPECT_TRUE(run_tool({"order", "a cat", "a dog", "-p", "none"}).err.contains("not the same bag of tokens"));
  EXPECT_TRUE(order_page({"-m", "random:causal=1", "-p", "none"}).contains("causal"));
  EXPECT_TRUE(order_page({"--precision", "int8", "-p", "alibi"}).contains("unclear"));
}

TEST(OrderCommand, AttentionWithoutPositionsOnlySwapsRowsAndColumns) {
  const auto rows = run_tool({"order", "--attention"}).rows();
  ASSERT_EQ(rows.size(), 2);
  const auto weights = [](const io::Json& map, const std::vector<size_t>& order) {
    std::vector<float> values;
    for (const size_t query : order) {
      for (const size_t key : order) values.push_back(map["weights"].items().at(query).items().at(key).number());
    }
    return values;
  };
  for (const io::Json& row : rows) {
    const auto maps = row["attention"].items();
    EXPECT_EQ(maps.at(1)["tokens"].dump(), R"(["a","mouse","ran","behind","a","cat"])");
    const bool swapped = near(weights(maps.at(0), {0, 1, 2, 3, 4, 5}), weights(maps.at(1), {0, 5, 2, 3, 4, 1}), 1e-6);
    EXPECT_EQ(swapped, row["positional"].string() == "none");
  }
  EXPECT_TRUE(order_page({"--attention", "--head", "3"}).contains("(layer 0, head 3)"));
}

TEST(OrderCommand, GivesTheTrainedModelsAnswers) {
  std::map<std::string, std::vector<io::Json>> answers;
  for (const io::Json& row : run_tool({"order"}).rows()) {
    answers[std::string(row["positional"].string())] = row["who_is_behind"].items();
  }
  for (const auto& [scheme, pair] : answers) ASSERT_EQ(pair.size(), 2) << scheme;
  EXPECT_EQ(answers.at("none")[0].string(), answers.at("none")[1].string());
  EXPECT_EQ(answers.at("sinusoidal")[0].string(), "cat");
  EXPECT_EQ(answers.at("sinusoidal")[1].string(), "mouse");
}

TEST(OrderCommand, LeavesTheAnswersOutWhereTheModelsHaveNone) {
  const auto asks = [](const std::string& text) {
    return order_page({"-p", "none", "a fox hid behind the hen", text}).contains("behind?");
  };
  EXPECT_TRUE(asks("The hen hid behind a fox"));
  EXPECT_FALSE(asks("The hen hid behind a wolf"));
  EXPECT_FALSE(asks("The old ran behind the young"));
}

TEST(OrderCommand, RefusesAWrongCall) {
  const std::pair<Call, std::string> cases[] = {{{"order", "one text"}, "two texts"},
                                                {{"order", "a", ""}, "text 2 has no tokens"},
                                                {{"order", "-p", "rop"}, "no scheme"},
                                                {{"order", "--head", "1"}, "need --attention"},
                                                {{"order", "--attention", "--layer", "2"}, "from 0 to 1"}};
  for (const auto& [call, reason] : cases) EXPECT_TRUE(refused(run_tool(call), 2, {reason}));
}

TEST(RealOrderCommand, SaysWhyLayerNormErasesTwoSchemes) {
  const std::string name = "sentence-transformers/all-MiniLM-L6-v2";
  SKIP_UNLESS_FETCHED(const Tokenizer tokenizer(name));
  const std::string page = order_page({"-m", name, "-p", "integer", "-p", "native"});
  EXPECT_TRUE(page.contains("integer    same")) << page;
  EXPECT_TRUE(page.contains("native     different"));
  EXPECT_TRUE(page.contains("LayerNorm subtracts the mean"));
  EXPECT_TRUE(page.contains("nothing of merit"));
}

}  // namespace
}  // namespace sextant::test
