// The tool's results are the library's, and the library is checked against the references elsewhere.
#include <algorithm>
#include <cmath>

#include "io/npy.h"
#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

const std::string kEmbedder = fixture("models/embedder"), kReranker = fixture("models/bert-reranker"),
                  kClassifier = fixture("models/distilbert"), kWriter = fixture("models/gpt2");

std::vector<float> floats_of(const io::Json& list) {
  std::vector<float> values;
  for (const io::Json& item : list.items()) {
    const std::vector<float> inner = item.is_array() ? floats_of(item) : std::vector{static_cast<float>(item.number())};
    values.insert(values.end(), inner.begin(), inner.end());
  }
  return values;
}

std::vector<float> floats_under(const Outcome& outcome, const std::string& key) {
  std::string lists;
  for (const io::Json& row : outcome.rows()) lists += (lists.empty() ? "" : ",") + row[key].dump();
  return floats_of(io::Json::parse("[" + lists + "]", key));
}

TEST(EmbedCommand, GivesTheLibrarysBitsInJsonAndInAnArray) {
  const TempFolder folder;
  const std::string file = folder.write("my téxts.CSV", "ID;Text\r\n7;the sea\r\n8;\r\n9;a calm wind\r\n");
  const Array expected =
      Model(kEmbedder).embed({"the sea", "", "a calm wind"}, {.prompt_name = "query", .dimensions = 4}).values;
  Call call = {"embed", file, "-m", kEmbedder, "--prompt-name", "query", "--dimensions", "4"};
  const Outcome json = run_tool(call);
  EXPECT_EQ(floats_under(json, "embedding"), expected.values);
  EXPECT_EQ(json.rows()[2]["id"].string(), "9");
  for (const char* part : {"3 inputs with the prefix \"query: \"", "int8 with", "1 input blank", "(line 3)"}) {
    EXPECT_TRUE(json.err.contains(part)) << json.err;
  }

  call.insert(call.end(), {"-o", folder.path() / "out.NPY"});
  EXPECT_EQ(run_tool(call).out, "");
  EXPECT_EQ(io::read_npy(folder.path() / "out.NPY").shape, expected.shape);
  EXPECT_EQ(io::read_npy(folder.path() / "out.NPY").values, expected.values);
  EXPECT_TRUE(read_file(folder.path() / "out.ids.jsonl").starts_with(R"({"id":"7",)"));

  call[1] = folder.write("empty.txt", "");
  EXPECT_EQ(run_tool(call).status, 0);
  EXPECT_EQ(io::read_npy(folder.path() / "out.NPY").shape, (std::vector<size_t>{0, 4}));
  EXPECT_FALSE(exists(folder.path() / "out.ids.jsonl"));
}

TEST(EmbedCommand, SaysWhatWasCutOrRefusesOrChunks) {
  const std::string text = "a\na b c d e f\nb\na b c d e\n";
  const auto run = [&](const char* policy) {
    return run_tool({"embed", "-m", kTinyModel, "--max-tokens", "4", "--long", policy}, text);
  };
  const Outcome cut = run("truncate");
  EXPECT_TRUE(cut.err.contains("2 inputs truncated at 4 tokens, losing 3 tokens (lines 2, 4)")) << cut.err;
  EXPECT_FALSE(cut.rows()[0]["truncated"].boolean());
  EXPECT_EQ(cut.rows()[1]["dropped_tokens"].integer(), 2);
  EXPECT_EQ(run("chunk").rows()[1]["input_tokens"].integer(), 6);

  const Outcome strict = run("error");
  EXPECT_TRUE(refused(strict, 1, {"standard input, line 2", "6 tokens"}));
  EXPECT_EQ(strict.out, cut.out.substr(0, cut.out.find('\n') + 1));
}

TEST(EmbedCommand, OddTextLeavesItsNeighboursAlone) {
  const TempFolder folder;
  const std::string odd = std::string("x\0y\n", 4) + "\u0301\n😀\n" + std::string(1'000'000, 'a') + "\n";
  const auto rows =
      run_tool({"embed", folder.write("odd.txt", "the sea\n" + odd + "the sea\n"), "-m", kEmbedder}).rows();
  ASSERT_EQ(rows.size(), 6);
  for (const io::Json& row : rows) EXPECT_GT(cosine(floats_of(row["embedding"]), floats_of(row["embedding"])), 0.99);
  for (const int row : {0, 5})
    EXPECT_EQ(floats_of(rows[row]["embedding"]), Model(kEmbedder).embed({"the sea"}).values.values);
}

TEST(EmbedCommand, UsersTextCannotSteerATerminal) {
  const std::string row = R"({"id":{"k":"\u009b1m"},"text":"\u001b[2J\u202eevil"})";
  Call call = {"embed", "-m", kTinyModel, "--format", "jsonl"};
  EXPECT_TRUE(run_tool(call, row, {.terminal = true}).out.contains(R"(\x1b[2J\u202eevil)"));
  call.emplace_back("--json");
  EXPECT_TRUE(run_tool(call, row, {.terminal = true}).out.starts_with(R"({"id":{"k":"\u009b1m"},"embedding":[)"));
  EXPECT_TRUE(refused(run_tool({"embed", "no\x1b[2J\nfile"}), 1, {R"(no\x1b[2J\nfile)"}));
}

TEST(ForwardCommand, GivesRowsEndToEndAtF32) {
  const TempFolder folder;
  const Inputs inputs = {std::vector{5, 6}, std::vector<int>(), std::vector{7}};
  const Model model(kWriter, {.precision = Precision::f32});
  const Call call = {"forward", "-m", kWriter, "--tokens", folder.write("ids", "5 6\n[]\n7\n")};
  const Outcome hidden = run_tool(with(call, {"--layer", "1"}));
  EXPECT_EQ(floats_under(hidden, "hidden"), model.forward(inputs, {.layer = 1}).values.values);
  EXPECT_EQ(hidden.rows()[0]["hidden"].items().size(), 2);

  run_tool(with(call, {"--output", "logits", "-o", folder.path() / "out.npy"}));
  EXPECT_EQ(io::read_npy(folder.path() / "out.npy").values, model.forward(inputs, {.logits = true}).values.values);
  const Outcome labels = run_tool({"forward", "-m", kClassifier, "--output", "logits"}, "the sea\na wind\n");
  EXPECT_EQ(floats_of(labels.rows()[1]["logits"]).size(), 3);
}

TEST(RerankCommand, KeepsInputOrderUnlessAskedForTheTop) {
  const std::string text = "the sea\na calm wind\nsalt\nthe north star\nwaves\n";
  std::vector<float> scores =
      Model(kReranker).rerank("wind", {"the sea", "a calm wind", "salt", "the north star", "waves"}).values.values;
  EXPECT_EQ(floats_under(run_tool({"rerank", "wind", "-m", kReranker}, text), "score"), scores);

  const Outcome top = run_tool({"rerank", "wind", "-m", kReranker, "--top", "2"}, text);
  EXPECT_EQ(top.rows()[0]["index"].integer(), std::ranges::max_element(scores) - scores.begin());
  std::ranges::sort(scores, std::greater());
  EXPECT_EQ(floats_under(top, "score"), (std::vector{scores[0], scores[1]}));
}

TEST(ClassifyCommand, TakesPairs) {
  const Array expected = Model(kClassifier).classify({{std::string("the sea"), std::string("a wind")}}).values;
  const io::Json row =
      run_tool({"classify", "-m", kClassifier, "--pair-field", "b"}, R"({"text":"the sea","b":"a wind"})").rows().at(0);
  EXPECT_EQ(static_cast<float>(row["probabilities"]["gale"].number()), expected.values[2]);
  EXPECT_EQ(static_cast<float>(row["probabilities"][row["label"].string()].number()),
            std::ranges::max(expected.values));
}

TEST(TokenizeCommand, WritesATokenFileThatDecodes) {
  const std::string text = "Café au lait\n\nthe sea\n";
  const Outcome ids = run_tool({"tokenize", "-m", kWriter}, text);
  EXPECT_TRUE(ids.out.contains("\n[]\n"));
  for (const std::string& file : {ids.out, run_tool({"tokenize", "-m", kWriter, "--json"}, text).out}) {
    EXPECT_EQ(run_tool({"tokenize", "-m", kWriter, "--decode"}, file).out, text);
  }
  EXPECT_TRUE(refused(run_tool({"tokenize", "-m", kWriter, "--decode"}, "5\n9999\n"), 1, {"line 2", "9999"}));
}

TEST(GenerateCommand, StreamsOnePromptAndGivesRowsForMany) {
  const GenerateOptions options{.max_new_tokens = 6, .temperature = 1, .seed = 3, .ignore_end_tokens = true};
  const Generation expected = Model(kWriter).generate({"the"}, options).front();
  const Call call = {"generate", "-m",     kWriter, "--max-new-tokens",   "6", "--temperature",
                     "1",        "--seed", "3",     "--ignore-end-tokens"};
  EXPECT_EQ(run_tool(with(call, {"the"})).out, expected.text + "\n");
  EXPECT_EQ(run_tool(with(call, {"--json"}), "the\n").rows().at(0)["text"].string(), expected.text);

  const auto rows = run_tool(with(call, {"--input", "-"}), "sea\n\nthe\n").rows();
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[1]["finish"].string(), "empty_prompt");
  EXPECT_EQ(floats_of(rows[2]["tokens"]), std::vector<float>(expected.tokens.begin(), expected.tokens.end()));

  for (const Call& prompt : {Call{"5 6"}, Call{"--input", "-"}}) {
    const Outcome full = run_tool(with(with(call, prompt), {"--tokens", "--json", "--max-tokens", "5"}), "5 6");
    EXPECT_EQ(full.rows().at(0)["finish"].string(), "context_full");
    EXPECT_TRUE(full.err.contains("the context of 5 tokens is full")) << full.err;
  }
}

TEST(PerplexityCommand, ReadsTheFileAsOneText) {
  const Perplexity expected = Model(kWriter, {.max_tokens = 8}).perplexity("the sea\n\nis calm today\n");
  const Call call = {"perplexity", "-m", kWriter, "--max-tokens", "8", "--by-position"};
  const io::Json row = run_tool(call, "\xEF\xBB\xBFthe sea\r\n\r\nis calm today").rows().at(0);
  EXPECT_EQ(row["perplexity"].number(), expected.perplexity);
  EXPECT_EQ(row["loss_by_position"].items().at(6).number(), expected.loss_by_position.at(6));
  EXPECT_TRUE(refused(run_tool(call), 1, {"too short"}));
}

TEST(FetchCommand, CopiesAModelThatInspectsAlike) {
  const TempFolder folder;
  EXPECT_EQ(run_tool({"fetch", "-m", kEmbedder, "-o", folder.path() / "copy"}).status, 0);
  const Call inspect = {"inspect", "-m", folder.path() / "copy"};
  EXPECT_EQ(run_tool(inspect).rows().at(0)["fingerprint"].string(), Model(kEmbedder).fingerprint());
  EXPECT_TRUE(run_tool(inspect, "", {.terminal = true}).out.contains("1_Pooling/config.json"));
}

}  // namespace
}  // namespace sextant::test
