#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

std::string order_page(Call call) {
  call.insert(call.begin(), "order");
  return run_tool(call, "", {.terminal = true}).out;
}

TEST(OrderCommand, ShowsThatEverySchemeButNoneSeparatesTheSentences) {
  std::string specs;
  for (const io::Json& row : run_tool({"order"}).rows()) {
    const std::string spec(row["positional"].string());
    specs += spec + " ";
    EXPECT_EQ(row["same"].boolean(), spec == "none") << spec;
    EXPECT_TRUE(spec == "none" ? row["distance"].number() < 1e-11 : row["distance"].number() > 1e-6) << row.dump();
  }
  EXPECT_EQ(specs, "none integer normalized binary sine sinusoidal learned rope alibi t5 ");
  EXPECT_TRUE(contains(order_page({}), "The weights are random"));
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
  EXPECT_TRUE(contains(order_page({"a cat", "a dog", "-p", "none"}), "not the same bag of tokens"));
  EXPECT_TRUE(contains(run_tool({"order", "a cat", "a dog", "-p", "none"}).err, "not the same bag of tokens"));
  EXPECT_TRUE(contains(order_page({"-m", "random:causal=1", "-p", "none"}), "causal"));
  EXPECT_TRUE(contains(order_page({"--precision", "int8", "-p", "alibi"}), "unclear"));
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
  EXPECT_TRUE(contains(order_page({"--attention", "--head", "3"}), "(layer 0, head 3)"));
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
  EXPECT_TRUE(contains(page, "integer    same")) << page;
  EXPECT_TRUE(contains(page, "native     different"));
  EXPECT_TRUE(contains(page, "LayerNorm subtracts the mean"));
  EXPECT_TRUE(contains(page, "nothing of merit"));
}

}  // namespace
}  // namespace sextant::test
