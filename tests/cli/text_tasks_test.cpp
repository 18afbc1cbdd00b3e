// Offsets, split, entities and --labels. The library's results are checked against the references elsewhere.
#include "sextant/text.h"
#include "tool.h"

namespace sextant::test {
namespace {

const std::string kTinyBert = fixture("models/bert");

// The tiny BERT with another of its heads.
struct BertWith : TempFolder {
  explicit BertWith(const std::string& task) : TempFolder(kTinyBert) {
    const std::string changes = io::Json::load(fixture("text-tasks.json"))[task].items().back()["config"].dump();
    const std::string config = read_file(path() / "config.json");
    write("config.json", config.substr(0, config.rfind('}')) + "," + changes.substr(1));  // the later key counts
  }
};

TEST(TokenizeCommand, GivesOffsetsInCharactersAndCanLeaveOutSpecialTokens) {
  const Call call{"tokenize", "-m", kTinyBert};
  EXPECT_EQ(run_tool(with(call, {"--offsets"}), "É北 sea\n").rows()[0]["offsets"].dump(),
            "[[0,0],[0,1],[1,2],[3,6],[0,0]]");
  EXPECT_EQ(run_tool(with(call, {"--no-special"}), "the sea\n").out, "5 9\n");
  const Call pairs = with(call, {"--offsets", "--no-special", "--pair-field", "b"});
  EXPECT_EQ(run_tool(pairs, R"({"text": "the", "b": " sea"})").out,
            R"({"tokens":[5,9],"offsets":[[0,3],[1,4]],"texts":[0,1]})"
            "\n");
  EXPECT_TRUE(refused(run_tool(with(call, {"--offsets", "--prefix", "a"})), 2, {"--offsets", "--prefix"}));
}

TEST(SplitCommand, NamesEachPartsDocumentAndPipesIntoEmbed) {
  const Call call{"split", "-m", kTinyBert, "--max-tokens", "5"};
  const Outcome parts = run_tool(with(call, {"--field", "body"}), R"({"id": "x", "body": "é sea. The star"})");
  EXPECT_EQ(parts.out, R"({"id":"x","start":0,"end":6,"input_tokens":5,"text":"é sea."}
{"id":"x","start":7,"end":15,"input_tokens":4,"text":"The star"}
)");
  const auto vectors = run_tool({"embed", "-m", kTinyBert}, parts.out).rows();
  ASSERT_EQ(vectors.size(), 2U);
  EXPECT_EQ(vectors[1]["id"].string(), "x");
  EXPECT_EQ(vectors[1]["input_tokens"].integer(), 4);
  EXPECT_EQ(run_tool(call, "a\n\nsea\n").rows().at(1)["id"].integer(), 3);
  EXPECT_TRUE(run_tool(call, "a\n\nsea\n").err.contains("1 input blank, with no part (line 2)"));

  const TempFolder folder;
  const std::string file = folder.write("notes.md", "the sea\n\nthe star\n");
  const auto whole = run_tool(with(call, {"--whole", folder.path()})).rows();
  EXPECT_EQ(whole.at(1)["id"].string(), file);
  EXPECT_EQ(whole.at(1)["start"].integer(), 9);
  EXPECT_TRUE(refused(run_tool(with(call, {"--overlap", "3"})), 2, {"overlap"}));
}

TEST(ClassifyCommand, GivesATokenClassifiersEntities) {
  const BertWith tagger("entities");
  std::string text;
  for (int i = 0; i < 4; ++i) text += "Where is the north star? Fog, fog: a café off Øresund (北海)... ";
  const auto expected = find_entities(Model(tagger.path()), {text}, {.unit = Unit::characters})[0].entities;
  const Call call{"classify", "-m", tagger.path()};
  const auto entities = run_tool(call, text).rows().at(0)["entities"].items();
  ASSERT_EQ(entities.size(), expected.size());
  EXPECT_EQ(entities.at(1)["label"].string(), expected[1].label);
  EXPECT_EQ(entities.at(1)["text"].string(), expected[1].text);
  EXPECT_EQ(static_cast<float>(entities.at(1)["score"].number()), expected[1].score);
  EXPECT_EQ(Span(entities.back()["start"].integer(), entities.back()["end"].integer()), expected.back().span);
  EXPECT_TRUE(refused(run_tool(with(call, {"--logits"}), "a"), 2, {"--logits", "forward"}));
  EXPECT_TRUE(refused(run_tool(with(call, {"-o", tagger.path() / "out.npy"}), "a"), 2, {".jsonl"}));
}

TEST(ClassifyCommand, ChoosesAmongGivenLabels) {
  const BertWith model("zero_shot");
  const Result expected = zero_shot(Model(model.path()), {"the ship"}, {"a star", "sea"}, {"is {}", true});
  const Call call{"classify", "-m", model.path(), "--labels", "a star, sea", "--hypothesis", "is {}", "--multi-label"};
  const io::Json scores = run_tool(call, "the ship").rows().at(0)["probabilities"];
  EXPECT_EQ(static_cast<float>(scores["a star"].number()), expected.of(0)[0]);
  EXPECT_EQ(static_cast<float>(scores["sea"].number()), expected.of(0)[1]);
  EXPECT_TRUE(refused(run_tool({"classify", "--multi-label"}), 2, {"--labels"}));
}

}  // namespace
}  // namespace sextant::test
