// The field "positions" of JSON Lines, against the C++ interface.
#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

const std::string kDecoder = "random:layers=1,width=16,heads=1,feed_forward=16,causal=1,max_tokens=16";

Input placed(Input input, Coordinates positions) {
  input.positions = std::move(positions);
  return input;
}

std::vector<float> embedding_in(const io::Json& row) {
  std::vector<float> values;
  for (const io::Json& value : row["embedding"].items()) values.push_back(value.number());
  return values;
}

TEST(GivenPositions, ReachEmbedWithTextOrTokensOnAnyAxes) {
  const Model model(kTinyModel, {.positional = "rope:axes=2", .precision = Precision::f32});
  const Call call = {"embed", "-m", kTinyModel, "-p", "rope:axes=2", "--precision", "f32"};
  const auto rows = run_tool(with(call, {"--format", "jsonl"}), R"({"text":"a b c","positions":[0,2.5,9]}
{"text":"a b c","positions":[[0,0],[0,1],[4,0]]}
{"text":"a b c","positions":null})")
                        .rows();
  const Array expected =
      model.embed({placed("a b c", {{0, 2.5, 9}}), placed("a b c", {{0, 0, 0, 1, 4, 0}, 2}), "a b c"}).values;
  ASSERT_EQ(rows.size(), 3);
  for (size_t row = 0; row < 3; ++row) EXPECT_TRUE(near(embedding_in(rows[row]), expected.row(row), 1e-6));
  EXPECT_FALSE(near(expected.row(0), expected.row(2), 1e-4));
  EXPECT_FALSE(near(expected.row(1), expected.row(2), 1e-4));

  const std::string texts = R"({"text":"a b c","positions":[[0,0],[0,1],[4,0]]})";
  const std::string ids = run_tool({"tokenize", "-m", kTinyModel, "--format", "jsonl", "--json"}, texts).out;
  EXPECT_TRUE(near(embedding_in(run_tool(with(call, {"--tokens"}), ids).rows().at(0)), expected.row(1), 1e-6));
  const auto ignored = run_tool(with(call, {"--format", "jsonl", "--ignore-positions"}), texts).rows();
  EXPECT_TRUE(near(embedding_in(ignored.at(0)), expected.row(2), 1e-6));
  const auto as_text = run_tool(with(call, {"--field", "positions"}), R"({"positions":"a b c"})").rows();
  EXPECT_TRUE(near(embedding_in(as_text.at(0)), expected.row(2), 1e-6));
}

TEST(GivenPositions, ReachGenerateAndPerplexity) {
  const Model model(kDecoder, {.positional = "sinusoidal", .precision = Precision::f32});
  const Call call = {"-m", kDecoder, "-p", "sinusoidal", "--precision", "f32"};
  const Input input = placed(std::vector{5, 6, 7, 8}, {{3, 40, 41, 900}});
  const std::string row = R"({"tokens":[5,6,7,8],"positions":[3,40,41,900]})";
  const std::vector<int> expected = model.generate({input}).front().tokens;
  EXPECT_NE(expected, model.generate({*input.tokens}).front().tokens);
  for (const Call& source : {Call{"--input", "-"}, Call{}, Call{row}}) {
    const auto rows = run_tool(with(with({"generate", "--tokens", "--json"}, call), source), row).rows();
    std::vector<int> made;
    for (const io::Json& id : rows.at(0)["tokens"].items()) made.push_back(id.integer());
    EXPECT_EQ(made, expected);
  }
  const auto loss = [&](const Call& format, const std::string& file) {
    return run_tool(with(with({"perplexity"}, call), format), file).rows().at(0)["loss"].number();
  };
  EXPECT_NEAR(loss({"--tokens"}, "{\"tokens\":[5,6],\"positions\":[3,40]}\n{\"tokens\":[7,8],\"positions\":[41,900]}"),
              model.perplexity(input).loss, 1e-6);
  EXPECT_NEAR(loss({"--format", "jsonl"}, R"({"text":"a b c","positions":[7,70,700]})"),
              model.perplexity(placed("a b c", {{7, 70, 700}})).loss, 1e-6);
}

TEST(GivenPositions, AFaultNamesItsLineAndNoneIsDroppedSilently) {
  const TempFolder folder;
  const std::string start = R"({"text":"a b","tokens":[1,2],"positions":[0,1]}
{"text":"a b","tokens":[1,2],"positions":)";
  const struct {
    Call call;
    std::string positions, cause;
  } cases[] = {{{"embed"}, "[0,1,2]", "3 positions for 2 tokens"},
               {{"forward", "--tokens"}, "[0]", "1 positions for 2 tokens"},
               {{"embed"}, "[]", "is empty"},
               {{"embed"}, R"(["cook","mate"])", "--ignore-positions"},
               {{"embed"}, "7", "--ignore-positions"},
               {{"embed"}, "[[0,0],[1]]", "each axis"},
               {{"embed"}, "[[0,0],1]", "positions[1]"},
               {{"embed", "-p", "rope"}, "[[0,0],[0,1]]", "2 axes"},
               {{"embed", "-p", "learned"}, "[0,99]", "placed at 99"},
               {{"generate", "-p", "learned", "--input"}, "[0,99]", "placed at 99"},
               {{"perplexity"}, "[0,1]", "only a single one"},
               {{"perplexity", "--tokens"}, "null", "all must have positions"}};
  for (const auto& [call, positions, cause] : cases) {
    const std::string file = folder.write("in.jsonl", start + positions + "}");
    EXPECT_TRUE(refused(run_tool(with(call, {file, "-m", kDecoder})), 1, {"line 2", cause})) << positions;
  }
  const std::string file =
      folder.write("in.jsonl", R"({"text":"a","messages":[{"role":"user","content":"a"}],"positions":[0]})");
  for (const Call& call : {Call{"tokenize"}, Call{"compare"}, Call{"chat", "--input"}}) {
    EXPECT_TRUE(refused(run_tool(with(call, {file, "-m", kDecoder})), 1, {"line 1", "--ignore-positions"}));
  }
}

TEST(GivenPositions, AreCountedBeforeTheWorkAndAreCoveredByAResumedJob) {
  const TempFolder folder;
  std::string rows;
  for (int row = 0; row < 2100; ++row) rows += "{\"text\":\"a b\",\"positions\":[0,5]}\n";
  const auto call_ending_with = [&](const std::string& positions) {
    const std::string file = folder.write("in.jsonl", rows + R"({"text":"a b","positions":)" + positions + "}");
    return Call{"embed", file, "-m", kTinyModel, "--threads", "1"};
  };
  const Outcome miscounted = run_tool(call_ending_with("[0]"));
  EXPECT_TRUE(refused(miscounted, 1, {"line 2101"}));
  EXPECT_EQ(miscounted.out, "");

  const Call output = {"-o", folder.path() / "out.npy"};
  for (const auto& [positions, said] : {std::pair("[0,1]", "resuming after"), std::pair("[0,2]", "starting again")}) {
    run_tool(with(call_ending_with("[0,1]"), output), "", {.file_size_limit = 30'000});
    EXPECT_TRUE(run_tool(with(call_ending_with(positions), output)).err.contains(said));
  }
}

}  // namespace
}  // namespace sextant::test
