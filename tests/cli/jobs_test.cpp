#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "tool.h"

namespace sextant::test {
namespace {

std::string numbered_lines(int count, const std::string& before = "line ", const std::string& after = "") {
  std::string text;
  for (int line = 0; line < count; ++line) text.append(before).append(std::to_string(line)).append(after) += '\n';
  return text;
}

void wait_until(const std::function<bool()>& holds) {
  for (int tries = 0; !holds(); ++tries) {
    if (tries == 60'000) throw std::runtime_error("the tool never got that far");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

uintmax_t size_of(const std::string& file) {
  std::error_code missing;
  const uintmax_t size = std::filesystem::file_size(file, missing);
  return missing ? 0 : size;
}

class LongJob : public testing::Test {
 protected:
  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) names.insert(entry.path().filename());
    return names;
  }

  std::string unbroken(Call other) const {
    const TempFolder elsewhere;
    std::string& name = *(std::ranges::find(other, "-o") + 1);
    name = elsewhere.path() / std::filesystem::path(name).filename();
    EXPECT_EQ(run_tool(other).status, 0);
    return read_file(name);
  }

  // Holding the tool still makes a checkpoint fall due, however fast the machine is.
  void kill_after_checkpoint(const std::function<bool()>& has_begun) const {
    Tool tool(call);
    wait_until(has_begun);
    tool.signal(SIGSTOP);
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    tool.signal(SIGCONT);
    wait_until([&] { return size_of(output + ".checkpoint.partial") > 1; });
    tool.signal(SIGKILL);
    EXPECT_EQ(tool.finish().status, 128 + SIGKILL);
  }

  TempFolder folder;
  std::string input = folder.write("in.jsonl", numbered_lines(1000, R"({"id":"k","text":"line )", R"("})"));
  std::string output = folder.path() / "out.npy";
  Call call = {"embed", input, "-m", kTinyModel, "--threads", "1", "-o", output};
  Surroundings small_disk{.file_size_limit = 30'000};
};

TEST_F(LongJob, GoesOnAfterAFullDiskAtEveryPrecision) {
  for (const char* precision : {"int8", "bf16", "f32"}) {
    const Call exact = with(call, {"--precision", precision});
    folder.write("out.npy", "older");
    EXPECT_TRUE(refused(run_tool(exact, "", small_disk), 1, {"cannot write", "out."}));
    EXPECT_EQ(read_file(output), "older");

    EXPECT_TRUE(run_tool(exact).err.contains("resuming after"));
    EXPECT_TRUE(read_file(output) == unbroken(exact));
    EXPECT_EQ(std::ranges::count(read_file(folder.path() / "out.ids.jsonl"), '\n'), 1000);
    EXPECT_EQ(files(), (std::set<std::string>{"in.jsonl", "out.ids.jsonl", "out.npy"}));
  }
}

TEST_F(LongJob, RerankKeepsItsBestRowsOverABreak) {
  output = folder.path() / "out.jsonl";
  folder.write("in.jsonl", numbered_lines(20'000, R"({"text":")", R"("})"));
  call = {"rerank", "a", input, "-m", fixture("models/bert-reranker"), "--top", "3", "--threads", "1", "-o", output};
  kill_after_checkpoint([&] { return size_of(output + ".checkpoint.partial") > 0; });
  EXPECT_TRUE(run_tool(call).err.contains("resuming after"));
  EXPECT_EQ(read_file(output), unbroken(call));
}

TEST_F(LongJob, StartsAgainIfAnythingHasChanged) {
  Call other_model = call;
  other_model[3] += ",seed=1";
  Call other_input = call;
  other_input[1] = folder.write("other.jsonl", read_file(input) + R"({"text":"one more"})");
  const std::vector<std::pair<Call, std::string>> changes = {
      {other_input, "the input has"}, {other_model, "the model"}, {with(call, {"--prefix", "x"}), "the options have"}};
  for (const auto& [changed, cause] : changes) {
    run_tool(call, "", small_disk);
    const std::string said = run_tool(changed).err;
    EXPECT_TRUE(said.contains(cause) && said.contains("starting again")) << said;
    EXPECT_TRUE(read_file(output) == unbroken(changed));
  }
}

TEST_F(LongJob, GoesOnUnderOptionsThatCannotChangeTheResult) {
  run_tool(with(call, {"--quiet"}), "", small_disk);
  call[5] = "2";
  EXPECT_TRUE(run_tool(with(call, {"--verbose", "--offline", "--precision", "int8"})).err.contains("resuming after"));
}

TEST_F(LongJob, AnEmptyPrefixIsNotTheDefaultOne) {
  const std::filesystem::path model = folder.path() / "model";
  std::filesystem::copy(fixture("models/embedder"), model, std::filesystem::copy_options::recursive);
  folder.write("model/config_sentence_transformers.json", R"({"prompts":{"q":"query: "},"default_prompt_name":"q"})");
  call[3] = model;
  run_tool(call, "", small_disk);
  EXPECT_TRUE(run_tool(with(call, {"--prefix", ""})).err.contains("the options have changed"));
}

TEST_F(LongJob, GoesOnAfterAKillOrCtrlC) {
  call[1] = folder.write("in.txt", numbered_lines(60'000));
  const std::string expected = unbroken(call);
  const auto has_begun = [&] { return size_of(output + ".partial") > 50'000; };
  const auto expect_to_resume = [&] {
    EXPECT_FALSE(std::filesystem::exists(output));
    EXPECT_TRUE(run_tool(call).err.contains("resuming after"));
    EXPECT_TRUE(read_file(output) == expected);
    std::filesystem::remove(output);
  };
  kill_after_checkpoint(has_begun);
  expect_to_resume();

  Tool tool(call);
  wait_until(has_begun);
  tool.signal(SIGINT);
  EXPECT_EQ(tool.finish().status, 128 + SIGINT);
  expect_to_resume();
}

TEST_F(LongJob, TwoRunsCannotWriteOneOutput) {
  Call piped = call;
  piped[1] = "-";
  Tool first(piped);
  first.send("a cat\n");
  wait_until([&] { return size_of(output + ".partial") > 0; });
  EXPECT_TRUE(refused(run_tool(call), 1, {"another run is writing"}));
  EXPECT_EQ(first.finish().status, 0);
  EXPECT_TRUE(read_file(output).contains("(1, 16)"));
}

TEST_F(LongJob, TheOutputMayNotBeTheInput) {
  const std::string before = read_file(input);
  std::filesystem::create_symlink(input, folder.path() / "link.jsonl");
  std::filesystem::create_hard_link(input, folder.path() / "out.ids.jsonl");
  for (const char* name : {"in.jsonl", "link.jsonl", "out.npy"}) {
    call.back() = folder.path() / name;
    EXPECT_TRUE(refused(run_tool(call), 2, {"may not be the input"}));
  }
  EXPECT_EQ(read_file(input), before);
}

TEST_F(LongJob, TheUsersOwnIdsFileIsNeitherRemovedNorReplaced) {
  Call without_ids = call;
  without_ids[1] = folder.write("in.txt", "a cat\n");
  for (const std::string own :
       {"{\"id\":\"mine\"}\n", "notes\n", "{\"input_tokens\":1,\"truncated\":false,\"ok\":1}\n"}) {
    const std::filesystem::path ids = folder.write("out.ids.jsonl", own);
    EXPECT_EQ(run_tool(without_ids).status, 0);  // from the second time on, over an older array
    EXPECT_TRUE(refused(run_tool(call), 1, {"out.ids.jsonl is in the way"}));
    EXPECT_EQ(read_file(ids), own);
    EXPECT_TRUE(read_file(output).contains("(1, 16)"));
  }
  std::filesystem::remove(folder.path() / "out.ids.jsonl");
  for (const Call& next : {call, call, without_ids}) EXPECT_EQ(run_tool(next).status, 0);
  EXPECT_EQ(files(), (std::set<std::string>{"in.jsonl", "in.txt", "out.npy"}));
}

TEST_F(LongJob, TheUsersOwnPartialFilesStay) {
  const std::vector<std::pair<Call, std::string>> cases = {
      {call, "out.npy.partial"},
      {call, "out.ids.jsonl.partial"},
      {call, "out.npy.checkpoint.partial"},
      {{"examples", "-o", folder.path() / "out.jsonl"}, "out.jsonl.partial"},
      {{"positions", "sinusoidal+alibi", "-o", output}, "out.add.npy"}};
  for (const auto& [writer, name] : cases) {
    const std::filesystem::path own = folder.write(name, "mine");
    EXPECT_TRUE(refused(run_tool(writer), 1, {name + " is in the way"}));
    EXPECT_EQ(read_file(own), "mine");
    EXPECT_EQ(files(), (std::set<std::string>{"in.jsonl", name}));
    std::filesystem::remove(own);
  }
}

TEST_F(LongJob, StartsAgainIfAPluginIsRebuilt) {
  const std::string plugin = read_file(SEXTANT_PLUGIN);
  call = with(call, {"--plugin", folder.write("mine.so", plugin)});
  run_tool(call, "", small_disk);
  EXPECT_TRUE(run_tool(call).err.contains("resuming after"));
  run_tool(call, "", small_disk);
  folder.write("mine.so", plugin + "another build");
  EXPECT_TRUE(run_tool(call).err.contains("a plug-in, the CPU or this program has changed: starting again"));
}

TEST_F(LongJob, SamplesWithOneFreshSeedAndKeepsItOverABreak) {
  output = folder.path() / "out.jsonl";
  const Call sample = {"generate",      "-m", fixture("models/llama"), "--tokens",
                       "--temperature", "1",  "--max-new-tokens",      "4"};
  std::string prompts;
  for (int line = 0; line < 600; ++line) prompts += "1 2 3\n";
  call = with(sample, {"--input", folder.write("in.txt", prompts), "-o", output});
  EXPECT_EQ(run_tool(call, "", small_disk).status, 1);
  EXPECT_TRUE(run_tool(with(call, {"--no-draft", "--prefix-cache-bytes", "0"})).err.contains("resuming after"));
  const std::string seed = Outcome{.out = read_file(output)}.rows().front()["seed"].dump();
  EXPECT_TRUE(read_file(output) == unbroken(with(call, {"--seed", seed})));
  EXPECT_FALSE(unbroken(call).contains(seed));

  const Outcome plain = run_tool(with(sample, {"1 2 3"}));
  const size_t said = plain.err.find("--seed ");
  ASSERT_NE(said, std::string::npos);
  const std::string again = std::to_string(std::stoull(plain.err.substr(said + 7)));
  EXPECT_EQ(run_tool(with(sample, {"1 2 3", "--seed", again})).out, plain.out);
}

TEST_F(LongJob, APrivateOutputStaysPrivate) {
  using std::filesystem::perms;
  permissions(folder.write("out.npy", "older"), perms::owner_read | perms::owner_write);
  EXPECT_EQ(run_tool(call).status, 0);
  EXPECT_EQ(std::filesystem::status(output).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(LongJob, ABadFileIsRefusedBeforeTheModelIsLoaded) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {numbered_lines(9000) + "\xE2\x80\n", "line 9001"},
      {"101 7592 102\n[101, 102]\n", "add --tokens"},
      {R"({"text": "x"})", "--format jsonl"},
  };
  for (const auto& [text, cause] : cases) {
    const std::string file = folder.write("bad.txt", text);
    EXPECT_TRUE(refused(run_tool({"embed", file, "-m", "./no/such/model", "-o", output}), 1, {"bad.txt", cause}));
  }
  EXPECT_EQ(files(), (std::set<std::string>{"bad.txt", "in.jsonl"}));
}

TEST_F(LongJob, WhatTheModelWouldRefuseIsFoundBeforeTheWork) {
  const std::vector<std::pair<Call, std::string>> cases = {
      {{"--tokens"}, "99999"}, {{"--tokens"}, "1 2 3 4"}, {{"--long", "error"}, "a b c d"}};
  for (const auto& [options, last] : cases) {
    const std::string file = folder.write("late.txt", numbered_lines(5000, "") + last);
    const Outcome outcome = run_tool(with({"embed", file, "-m", kTinyModel, "--max-tokens", "3"}, options));
    EXPECT_TRUE(refused(outcome, 1, {"late.txt, line 5001"}));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(Pipes, EachInputIsAnsweredWithoutWaitingForTheNext) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> conversations = {
      {"text", {"a\n", "\n", "b\r", "\nc\nhalf a"}},
      {"jsonl", {"{\"text\":\"a\"}\n\n", "{\"text\":\"b\"}\n"}},
      {"tsv", {"id\ttext\n1\t\"No.\"\n", "2\t\"We leave\n"}},
      {"csv", {"id,text\n1,a\n2,\"b\n", "c\"\n"}},
  };
  for (const auto& [format, turns] : conversations) {
    Tool tool({"embed", "-m", kTinyModel, "--format", format});
    for (const std::string& turn : turns) {
      tool.send(turn);
      EXPECT_TRUE(tool.receive().contains("embedding"));
    }
    EXPECT_EQ(tool.finish().status, 0);
  }
}

TEST(Pipes, AClosedOneEndsTheToolQuietly) {
  Tool tool({"embed", "-m", kTinyModel});
  tool.close_output();
  tool.send("a cat\n");
  const Outcome outcome = tool.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST(Pipes, TheLinesBeforeABadOneGetTheirResults) {
  const Outcome outcome = run_tool({"embed", "-m", kTinyModel}, "a\nb\n\xFF\n");
  EXPECT_TRUE(refused(outcome, 1, {"line 3", "UTF-8"}));
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 2);
}

}  // namespace
}  // namespace sextant::test
