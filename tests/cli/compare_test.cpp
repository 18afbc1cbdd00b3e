// `compare` and `examples`, on the models that come with the tool.
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

std::filesystem::path shipped(const std::string& name) { return fixture("../../tools/lab/trained") / name; }

Outcome run_compare(const Call& call, const Surroundings& surroundings = {}) {
  return run_tool(with({"compare"}, call), "", surroundings);
}

/// Copies a shipped model into `folder`, with one change to its config.
void copy_changed(const TempFolder& folder, const std::string& model, const std::string& from, const std::string& to) {
  const std::string name = std::to_string(std::distance(std::filesystem::directory_iterator(folder.path()), {}));
  std::filesystem::copy(shipped(model), folder.path() / name);
  std::string config = read_file(shipped(model) / "config.json");
  folder.write(name + "/config.json", config.replace(config.find(from), from.size(), to));
}

TEST(ExamplesCommand, LabelsEachTextWithItsAnswer) {
  const std::string animals = " cat mouse dog fox hen owl goat frog ";
  for (const std::string task : {"first", "next"}) {
    const auto rows = run_tool({"examples", task, "--lengths", "2,9", "--count", "51"}).rows();
    ASSERT_EQ(rows.size(), 102);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::istringstream text{std::string(rows[i]["text"].string())};
      std::vector<std::string> words, answers;
      for (std::string word; text >> word; words.push_back(word)) {
        const bool follows_marker = !words.empty() && words.back() == "behind";
        if (task == "first" ? animals.contains(" " + word + " ") : follows_marker) answers.push_back(word);
      }
      EXPECT_EQ(words.size(), i < 51 ? 2 : 9);
      ASSERT_EQ(answers.size(), task == "first" ? 2 : 1) << rows[i].dump();
      EXPECT_EQ(answers.front(), rows[i]["label"].string());
    }
  }
}

TEST(ExamplesCommand, AnswersEachPrompt) {
  const auto backwards = [](std::string_view text) { return std::string(text.rbegin(), text.rend()); };
  for (const std::string task : {"copy", "reverse", "add"}) {
    const auto rows = run_tool({"examples", task, "--lengths", "5", "--count", "50"}).rows();
    ASSERT_EQ(rows.size(), 50);
    for (const io::Json& row : rows) {
      const std::string_view prompt = row["prompt"].string(), answer = row["answer"].string();
      EXPECT_EQ(answer.size(), task == "add" ? 6 : 5);
      if (task == "add") {
        EXPECT_EQ(std::stoi(backwards(prompt.substr(0, 5))) + std::stoi(backwards(prompt.substr(6))),
                  std::stoi(backwards(answer)));
      } else {
        EXPECT_EQ(task == "copy" ? std::string(prompt) : backwards(prompt), answer);
      }
    }
  }
}

TEST(CompareCommand, FindsThatACausalModelNeedsNoPositions) {
  const auto rows = run_compare({shipped("first-causal/none-seed0"), "--lengths=32", "--no-speed"}).rows();
  EXPECT_GE(rows.at(0)["accuracy"].number(), 0.95);
  EXPECT_EQ(rows.at(0)["chance"].number(), 0.5);
}

TEST(CompareCommand, CallsADifferenceInsideTheSpreadATie) {
  // At 8 words, `none` scores 0.5 and `rope` 1. So "mixed" has 0.83 ±0.29, and lies within its spread of "good".
  const TempFolder folder;
  const std::map<std::string, std::vector<std::string>> seeds = {{"good", {"rope", "rope", "rope"}},
                                                                 {"mixed", {"rope", "rope", "none"}},
                                                                 {"bad", {"none", "none", "none"}},
                                                                 {"few", {"rope", "rope"}}};
  for (const auto& [name, schemes] : seeds) {
    for (const std::string& scheme : schemes) {
      copy_changed(folder, "first/" + scheme + "-seed0", R"("scheme": ")" + scheme, R"("scheme": ")" + name);
    }
  }
  std::map<std::string, std::string> ranks;
  for (const io::Json& row : run_compare({folder.path(), "--lengths=8", "--no-speed"}).rows()) {
    ranks[std::string(row["positional"].string())] = row["rank"] ? row["rank"].dump() : "none";
  }
  EXPECT_EQ(ranks, (decltype(ranks){{"good", "[1,2]"}, {"mixed", "[1,2]"}, {"bad", "[3,3]"}, {"few", "none"}}));
}

TEST(CompareCommand, TestsAModelUnderAnotherSchemeAndOnAFile) {
  const TempFolder folder;
  const std::string file = folder.write("pair.jsonl", R"({"text": "a cat ran behind a mouse", "label": "cat"})"
                                                      "\n"
                                                      R"({"text": "a mouse ran behind a cat", "label": "mouse"})");
  const Call call = {shipped("first/rope-seed0"), "--no-speed", "--data", file};
  const auto rows = run_compare(with(call, {"--test-with", "native", "--test-with", "none"})).rows();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0]["accuracy"].number(), 1);
  EXPECT_EQ(rows[0]["shows"].string(), "merit");
  EXPECT_LE(rows[1]["accuracy"].number(), 0.5);
  EXPECT_EQ(rows[1]["shows"].string(), "damage");
  EXPECT_TRUE(refused(run_compare(with(call, {"--test-with", "t5"})), 2, {"rope-seed0", "t5"}));
  EXPECT_TRUE(refused(run_compare(with(call, {"-o", file})), 2, {"may not be the input"}));
  folder.write("pair.jsonl", "\n" + std::string(R"({"text": "a cat", "label": "wolf"})"));
  EXPECT_TRUE(refused(run_compare(call), 2, {"no label \"wolf\"", "pair.jsonl, line 2"}));
  folder.write("pair.jsonl", R"({"prompt": "a", "answer": "b"})");
  EXPECT_TRUE(refused(run_compare(call), 2, {"not trained on prompts"}));
}

TEST(CompareCommand, FindsABagOfWordsAtChance) {
  const auto rows =
      run_compare({shipped("first"), "-p", "none", "--lengths=8", "--examples=4000", "--no-speed"}).rows();
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["answers"].integer(), 4000);
  EXPECT_NEAR(rows[0]["accuracy"].number(), 0.5, 0.03);
  EXPECT_NEAR(rows[0]["loss"].number(), std::log(2), 0.03);
  EXPECT_EQ(rows[0]["shows"].string(), "merit");
}

TEST(CompareCommand, FindsThatTheUsualSchemesSolveBothTasksAtTrainedLengths) {
  const auto rows =
      run_compare({"-p", "sinusoidal", "-p", "learned", "-p", "rope", "--lengths=4,32", "--examples=200", "--no-speed"})
          .rows();
  ASSERT_EQ(rows.size(), 16);
  for (const io::Json& row : rows) EXPECT_GE(row["accuracy"].number(), 0.98) << row.dump();
}

TEST(CompareCommand, GivesNoScorePastAStoredTable) {
  const auto rows =
      run_compare({shipped("next/learned-seed0"), "--lengths=256,257", "--examples=2", "--no-speed"}).rows();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_TRUE(rows[0]["loss"]);
  EXPECT_TRUE(rows[1].has("loss") && !rows[1]["loss"]);
}

TEST(CompareCommand, PoolsSeedsButNeverModelsWithDifferentRecipes) {
  // Two "seeds" that score 0.5 and 1: their mean is 0.75, and their standard deviation 0.5 / sqrt(2).
  const TempFolder folder;
  copy_changed(folder, "first/none-seed0", R"("scheme": "none")", R"("scheme": "mine")");
  copy_changed(folder, "first/rope-seed0", R"("scheme": "rope")", R"("scheme": "mine")");
  copy_changed(folder, "first/t5-seed0", R"("steps": )", R"("steps": 7)");
  const std::string page = run_compare({folder.path(), "--lengths=8", "--no-speed"}, {.terminal = true}).out;
  EXPECT_TRUE(page.contains("0.75 ±0.35")) << page;
  EXPECT_NE(page.find("Task first"), page.rfind("Task first")) << page;
  EXPECT_TRUE(page.contains("This shows merit"));
}

TEST(CompareCommand, MeasuresTheDamageToACheckpoint) {
  const TempFolder folder;
  const std::string text = "one two three four five six seven", file = folder.write("texts.txt", "\n" + text + "\n");
  const auto rows = run_compare({"-m", "random:seed=1", file, "-p", "none", "-p", "native+shift:by=0"}).rows();
  ASSERT_EQ(rows.size(), 3);
  const auto vector = [&](const std::string& spec) {
    return Model("random:seed=1", {.positional = spec, .precision = Precision::f32}).embed({text}).values.values;
  };
  EXPECT_GT(rows[0]["shuffle_distance"].number(), 1e-6);
  EXPECT_NEAR(rows[1]["distance"].number(), 1 - cosine(vector("native"), vector("none")), 1e-6);
  EXPECT_LT(rows[1]["shuffle_distance"].number(), 1e-10);
  EXPECT_LT(rows[2]["distance"].number(), 1e-10);
  EXPECT_EQ(rows[2]["shows"].string(), "damage");
  EXPECT_TRUE(run_compare({"-m", "random:seed=1", file}, {.terminal = true}).out.contains("damage, not merit"));
  EXPECT_TRUE(run_compare({"-m", "random:max_tokens=5", file}).err.contains("cut 1 text to 5 tokens"));
}

TEST(CompareCommand, ShufflesTextThatHasNoSpaces) {
  const TempFolder folder;
  const std::string file = folder.write("texts.txt", "猫在老鼠后面跑\n");
  const auto rows = run_compare({"-m", fixture("models/gpt2"), file, "-p", "none"}).rows();
  EXPECT_GT(rows.at(0)["shuffle_distance"].number(), 1e-6);
}

TEST(CompareCommand, PasskeyFillsEachLengthPastTheLimitAndReusesTheFiller) {
  const Call call = {"-m",        "random:causal=1,max_tokens=100",
                     "--task",    "passkey",
                     "--lengths", "400,100",
                     "--depths",  "0.5,1,0",
                     "--trials",  "2"};
  const auto rows = run_compare(with(call, {"-p", "rope", "-p", "learned"})).rows();
  ASSERT_EQ(rows.size(), 12);
  for (size_t at = 0; at < 6; ++at) {
    const int length = at < 3 ? 100 : 400;
    EXPECT_EQ(rows[at]["length"].integer(), length);
    EXPECT_EQ(rows[at]["depth"].number(), at % 3 / 2.0);
    EXPECT_EQ(rows[at]["accuracy"].number(), 0) << "the weights are random";
    EXPECT_EQ(rows[at]["answers"].integer(), 2);
    const io::Json trial = rows[at]["trials"].items().at(0);
    EXPECT_NEAR(trial["prompt_tokens"].integer(), length - 10, 2);
    EXPECT_EQ(bool(rows[at + 6]["accuracy"]), length == 100) << "the table has 100 rows";
    if (length == 100) EXPECT_EQ(rows[at + 6]["trials"].items().at(0)["key"].dump(), trial["key"].dump());
  }
  EXPECT_GT(rows[4]["trials"].items().at(0)["cached_tokens"].integer(), 160);
  const auto reseeded = run_compare(with(call, {"--seed", "1"})).rows();
  EXPECT_NE(reseeded.at(0)["trials"].items().at(0)["key"].dump(), rows[0]["trials"].items().at(0)["key"].dump());
  // Wilson's interval for 0 of 6 ends at 1.96^2 / (6 + 1.96^2).
  EXPECT_TRUE(run_compare(call, {.terminal = true}).out.contains("0.00 (0.00 to 0.39)"));

  EXPECT_TRUE(refused(run_compare({"--task", "passkey"}), 2, {"needs a --model"}));
  EXPECT_TRUE(refused(run_compare({"--trials", "2"}), 2, {"--trials needs --task passkey"}));
  EXPECT_TRUE(refused(run_compare(with(call, {"--lengths", "20"})), 2, {"20 is too short"}));
  EXPECT_TRUE(refused(run_compare(with(call, {"--examples", "20"})), 2, {"--examples has no use"}));
}

TEST(RealCompareCommand, SmolLmFindsAPasskeyUnlessAMaskHidesIt) {
  const std::string name = "HuggingFaceTB/SmolLM2-135M-Instruct";
  SKIP_UNLESS_FETCHED(const Tokenizer tokenizer(name));
  const auto rows = run_compare({"-m", name, "--task", "passkey", "--lengths", "200", "--depths", "0.1", "--trials",
                                 "2", "-p", "native", "-p", "native+sinks:window=32"})
                        .rows();
  EXPECT_EQ(rows.at(0)["accuracy"].number(), 1);
  EXPECT_EQ(rows.at(1)["accuracy"].number(), 0);
}

TEST(CompareCommand, SaysWhatIsWrong) {
  const TempFolder folder;
  const std::string empty = folder.write("empty.txt", "\n");
  EXPECT_TRUE(refused(run_compare({folder.path()}), 1, {folder.path(), "holds no model"}));
  EXPECT_TRUE(refused(run_compare({empty}), 1, {"not a folder", "--model"}));
  EXPECT_TRUE(refused(run_compare({"-m", "random:seed=1", empty}), 1, {"holds no text"}));
  EXPECT_TRUE(refused(run_compare({"-p", "rope:base=7"}), 2, {"rope:base=7", "train"}));
  EXPECT_TRUE(refused(run_compare({"--task", "text"}), 2, {"task text"}));
}

TEST(CompareCommand, RefusesABadOutputBeforeTheWork) {
  const TempFolder folder;
  const std::string row = "{\"text\":\"a cat\"}\n", texts = folder.write("texts.jsonl", row);
  const Call call = {"-m", kTinyModel, "--field", "text", "-o", texts};
  EXPECT_TRUE(refused(run_compare(call, {.input_file = texts}), 2, {"may not be the input"}));
  EXPECT_EQ(read_file(texts), row);
  EXPECT_TRUE(refused(run_compare({folder.path(), "-o", folder.path() / "missing/out.jsonl"}), 1, {"cannot write"}));
}

}  // namespace
}  // namespace sextant::test
