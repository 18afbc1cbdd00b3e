#include <atomic>
#include <cmath>
#include <cstdlib>
#include <set>

#include "io/json.h"
#include "tiny_model.h"

namespace {
std::atomic<size_t> allocations = 0;
}

#ifndef __SANITIZE_ADDRESS__  // which has its own
// NOLINTBEGIN(misc-new-delete-overloads)
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(misc-new-delete-overloads)
#endif

namespace sextant::test {
namespace {

TEST(Generate, TheDecodingLoopAllocatesNothing) {
  const Model model("random:causal=1,vocabulary=20", {.threads = 2});
  if (allocations == 0) GTEST_SKIP() << "allocations are not counted under AddressSanitizer";
  for (const bool draft : {false, true}) {
    std::vector<size_t> counts;
    counts.reserve(100);
    model.generate({"a cat", "a mouse ran"}, {.max_new_tokens = 60,
                                              .temperature = 0.8,
                                              .top_k = draft ? 2 : 15,
                                              .top_p = draft ? 0.5 : 0.9,
                                              .repetition_penalty = 1.001,
                                              .seed = 1,
                                              .stop = {"zzz"},
                                              .on_text = [](size_t, std::string_view) { return true; },
                                              .progress =
                                                  [&](size_t done, size_t) {
                                                    if (done == 0) counts.push_back(allocations);
                                                    return true;
                                                  },
                                              .draft = draft});
    ASSERT_EQ(counts.size() < 60, draft);
    EXPECT_EQ(counts.back(), counts[1]);  // the first step starts the streams
  }
}

TEST(Generate, AFullContextEndsWithThatReason) {
  const Model model = TinyModel(true).load({.max_tokens = 10});
  const auto results = model.generate({some_ids(3), some_ids(6), some_ids(7), some_ids(10)}, {.max_new_tokens = 4});
  const std::vector<std::pair<size_t, Finish>> expected{
      {4, Finish::max_new_tokens}, {4, Finish::max_new_tokens}, {3, Finish::context_full}, {0, Finish::context_full}};
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(std::pair(results[i].tokens.size(), results[i].finish), expected[i]);
  }
  EXPECT_TRUE(fails_with([&] { model.generate({some_ids(11)}); }, {"11 tokens", "limit is 10"}));
  EXPECT_TRUE(fails_with([&] { model.generate({some_ids(0)}); }, {"empty"}));
  EXPECT_TRUE(fails_with([&] { model.generate({some_ids(1)}, {.top_p = 0}); }, {"top_p"}));
  EXPECT_TRUE(fails_with([&] { model.generate({some_ids(1)}, {.stop = {"\xAC"}}); }, {"stop string", "UTF-8"}));
}

TEST(Generate, MorePromptsThanRunAtOnceEachGetTheirOwnText) {
  Inputs prompts;
  for (int i = 0; i < 70; ++i) prompts.emplace_back(some_ids(1 + i % 19, i));
  const auto together = TinyModel(true).load({.threads = 2}).generate(prompts, {.max_new_tokens = 5});
  const Model alone = TinyModel(true).load({.threads = 1});
  for (size_t i = 0; i < prompts.size(); ++i) {
    EXPECT_EQ(alone.generate({prompts[i]}, {.max_new_tokens = 5})[0].tokens, together[i].tokens);
  }
}

TEST(Generate, ScalingsThatReadTheLengthEqualTransformersAcrossTheirSwitch) {
  const auto ids_in = [](const io::Json& list) {
    std::vector<int> ids;
    for (const io::Json& id : list.items()) ids.push_back(static_cast<int>(id.integer()));
    return ids;
  };
  const std::vector<io::Json> cases = io::Json::load(fixture("continuations.json")).items();
  ASSERT_EQ(cases.size(), 8);
  for (const io::Json& recorded : cases) {
    const Model model(fixture("models/llama"), {std::string(recorded["spec"].string()), Precision::f32});
    const std::vector<int> expected = ids_in(recorded["tokens"]);
    const GenerateOptions options{
        .max_new_tokens = static_cast<int>(expected.size()), .repetition_penalty = 5, .ignore_end_tokens = true};
    EXPECT_EQ(model.generate({ids_in(recorded["prompt"])}, options)[0].tokens, expected) << model.info().positional;
  }
}

TEST(Generate, SamplingWithNoSeedDrawsOneThatGivesTheTextAgain) {
  const Model model = TinyModel(true).load({});
  std::set<std::vector<int>> texts;
  for (int i = 0; i < 3; ++i) {
    const Generation made = model.generate({some_ids(3)}, {.max_new_tokens = 30, .temperature = 2})[0];
    texts.insert(made.tokens);
    const Generation again =
        model.generate({some_ids(3)}, {.max_new_tokens = 30, .temperature = 2, .seed = made.seed})[0];
    EXPECT_EQ(again.tokens, made.tokens);
  }
  EXPECT_EQ(texts.size(), 3);
  EXPECT_EQ(model.generate({some_ids(3)})[0].seed, std::nullopt);
}

TEST(Generate, APromptThatHasTheStartTokenGetsNoSecond) {
  const TempFolder folder(fixture("models/llama"));
  std::string tokenizer = io::Json::load(folder.path() / "tokenizer.json").dump();
  const auto replace = [&](std::string_view old, std::string_view with) {
    tokenizer.replace(tokenizer.find(old), old.size(), with);
  };
  replace(R"("single":[)", R"("single":[{"SpecialToken":{"id":"<|endoftext|>","type_id":0}},)");
  replace(R"("special_tokens":{)",
          R"("special_tokens":{"<|endoftext|>":{"id":"<|endoftext|>","ids":[0],"tokens":["<|endoftext|>"]})");
  folder.write("tokenizer.json", tokenizer);
  const Model model(folder.path(), {.max_tokens = 3});
  for (const Generation& made : model.generate({"ab", "<|endoftext|>ab"})) EXPECT_EQ(made.prompt_tokens, 3);
  EXPECT_EQ(model.generate({std::vector{0, 0, 5}})[0].prompt_tokens, 3);
}

TEST(Generate, AStopStringMayHoldASpecialToken) {
  const TempFolder folder(fixture("models/llama"));
  folder.write("generation_config.json", R"({"sequence_bias": [[[70], 100], [[70, 0], 200]]})");
  const Model model(folder.path());
  const std::string word = model.tokenizer().decode(std::vector{70});
  const auto until = [&](const std::string& stop) {
    const Generation made =
        model.generate({"xyz"}, {.max_new_tokens = 6, .stop = {stop}, .ignore_end_tokens = true})[0];
    return std::pair(made.text, made.tokens.size());
  };
  using Outcome = std::pair<std::string, size_t>;
  EXPECT_EQ(until("<|endoftext|>"), Outcome(word, 2));
  EXPECT_EQ(until(word + "<|endoftext|>"), Outcome("", 2));
  EXPECT_EQ(until("<|endoftext|>" + word), Outcome(word, 3));
  EXPECT_EQ(until("<|end"), Outcome(word, 2));
  EXPECT_EQ(until("<|endoftext|>!"), Outcome(word + word + word, 6));
}

TEST(Generate, ARefusedKeyBlocksNothingElse) {
  for (const auto& [key, value] :
       {std::pair("num_beam_groups", "3"), {"forced_eos_token_id", "9999"}, {"suppress_tokens", "\"a\""}}) {
    const TempFolder folder(fixture("models/gpt2"));
    folder.write("generation_config.json", std::string("{\"") + key + "\": " + value + "}");
    const Model model(folder.path());
    EXPECT_TRUE(fails_with([&] { model.generate({"a"}); }, {"generation_config.json", key}));
    EXPECT_EQ(model.perplexity("a cat").loss, Model(fixture("models/gpt2")).perplexity("a cat").loss);
  }
}

TEST(RealGenerate, StreamsItsTextAndEndsAtAStopStringOrTheEndToken) {
  std::optional<Model> model;
  SKIP_UNLESS_FETCHED(model.emplace("HuggingFaceTB/SmolLM2-135M-Instruct"));
  std::string streamed;
  const auto counted = model->generate(
      {"1, 2, 3, 4,"},
      {.stop = {", 8"}, .on_text = [&](size_t, std::string_view text) { return streamed += text, true; }})[0];
  EXPECT_EQ(counted.text, " 5, 6, 7");
  EXPECT_EQ(streamed, counted.text);
  EXPECT_EQ(counted.finish, Finish::stop_string);
  const auto answer = model->generate(
      {"<|im_start|>user\nWhat is the capital of France? Answer in one word.<|im_end|>\n<|im_start|>assistant\n"})[0];
  EXPECT_TRUE(answer.text.contains("Paris"));
  EXPECT_EQ(answer.finish, Finish::end_token);
  EXPECT_THROW(model->generate({"Once"}, {.on_text = [](size_t, std::string_view) { return false; }}), Cancelled);
}

TEST(Perplexity, IsTheMeanLossOfTheLogitsInEachWindow) {
  const Model model("random:causal=1,vocabulary=50", {.precision = Precision::f32, .max_tokens = 4});
  const std::string text = "a b c d e f g h i j";
  const std::vector<int> ids = model.tokenize({text})[0];
  std::vector<double> sums(3);
  for (size_t at = 0; at + 1 < ids.size(); ++at) {
    if (at % 4 == 3) continue;
    const Array logits = model.forward({std::vector(&ids[at / 4 * 4], &ids[at + 1])}, {.logits = true}).values;
    double total = 0;
    for (const float logit : logits.row(at % 4)) total += std::exp(logit);
    sums[at % 4] += std::log(total) - logits.row(at % 4)[ids[at + 1]];
  }
  const Perplexity result = model.perplexity(text);
  EXPECT_EQ(result.tokens, 7);
  EXPECT_NEAR(std::log(result.perplexity), (sums[0] + sums[1] + sums[2]) / 7, 1e-5);
  ASSERT_EQ(result.loss_by_position.size(), 3);
  for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(result.loss_by_position[i], sums[i] / (i == 0 ? 3 : 2), 1e-5);
}

}  // namespace
}  // namespace sextant::test
