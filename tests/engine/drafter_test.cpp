#include "engine/generation/drafter.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "tiny_model.h"

namespace sextant::test {
namespace {

using Ids = std::vector<int>;

Ids draft_after(Ids tokens, const Ids& written, int limit = 100, int streams = 1) {
  engine::Drafter drafter(tokens, 1000);
  for (const int id : written) {
    tokens.push_back(id);
    drafter.advance(tokens);
  }
  const std::span<const int> rows = drafter.draft(tokens, limit, streams);
  return {rows.begin() + 1, rows.end()};
}

Ids counting(int first, int count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

TEST(Drafter, CopiesFromAfterTheLongestMatchAndGoesRoundACycle) {
  EXPECT_EQ(draft_after({1, 2, 3, 4, 5, 6, 9, 4, 7, 8}, {1, 2, 3, 4}, 2), (Ids{5, 6}));
  EXPECT_EQ(draft_after({1, 2, 1, 2, 1, 2, 1, 2}, {1, 2, 1, 2}, 5), (Ids{1, 2, 1, 2, 1}));
  EXPECT_EQ(draft_after({1, 2, 3}, {4}), Ids());
}

TEST(Drafter, ShortensDraftsAfterMissesAndAmongManyStreams) {
  const Ids prompt = counting(0, 400);
  EXPECT_EQ(draft_after(prompt, counting(0, 50)), counting(50, engine::Drafter::kMaxDraft));
  EXPECT_LT(draft_after(prompt, counting(0, 10), 100, 32).size(), draft_after(prompt, counting(0, 10)).size() / 2);

  Ids fragments;  // each copy stops after three tokens
  for (int first = 0; first < 300; first += 10) fragments.insert(fragments.end(), {first, first + 1, first + 2});
  EXPECT_FALSE(draft_after(prompt, counting(0, 3)).empty());
  EXPECT_EQ(draft_after(prompt, fragments), Ids());
}

TEST(Drafts, KeepTheRulesAndEveryWayToEnd) {
  const TempFolder folder(fixture("models/llama"));
  // The model counts from 70 to 99, as the prompt does, until something ends it.
  std::string biases = "[[70], 20]";
  for (int id = 70; id < 99; ++id) biases += fmt::format(", [[{}, {}], 100]", id, id + 1);
  Ids prompt = counting(70, 30);
  prompt.push_back(70);
  const auto check = [&](const std::string& rules, GenerateOptions options, int limit, size_t count, Finish finish) {
    folder.write("generation_config.json", fmt::format(R"({{"sequence_bias": [{}]{}}})", biases, rules));
    const Model model(folder.path(), {.threads = 1, .max_tokens = limit});
    const auto [drafted, steps] = generate_counting_steps(model, prompt, options);
    options.draft = false;
    const Generation plain = model.generate({prompt}, options)[0];
    EXPECT_EQ(std::tie(drafted.tokens, drafted.text, drafted.finish), std::tie(plain.tokens, plain.text, finish));
    EXPECT_EQ(drafted.tokens.size(), count) << rules;
    EXPECT_LT(steps, count) << rules;
  };
  for (int count = 8; count < 20; ++count) {  // so that the end falls on every row of a draft
    const std::string stop = Tokenizer(folder.path()).decode(counting(69 + count, 2));
    check("", {.max_new_tokens = count, .repetition_penalty = 1.3}, 64, count, Finish::max_new_tokens);
    check("", {}, 31 + count, count, Finish::context_full);
    check("", {.stop = {stop}}, 64, count, Finish::stop_string);
    check(fmt::format(R"(, "eos_token_id": {})", 70 + count), {}, 64, count, Finish::end_token);
    check(R"(, "eos_token_id": 5, "forced_eos_token_id": 5)", {.max_new_tokens = count}, 64, count, Finish::end_token);
    check(fmt::format(R"(, "no_repeat_ngram_size": {})", count), {.max_new_tokens = 25, .ignore_end_tokens = true}, 64,
          25, Finish::max_new_tokens);
  }
}

TEST(Drafts, ANanAtARowThatIsNeverReachedEndsNothing) {
  // Token 49 is never chosen, but follows a run of 7s in the prompt, too far back for the window to see.
  TinyModel tiny(true, 2);
  tiny.tensors["embedding.weight"].row(49)[0] = NAN;
  tiny.tensors["head.bias"].values[7] = 1e4;
  Ids prompt{7, 7, 7, 7, 7, 7, 49};
  prompt.append_range(Ids(200, 1));
  const auto [made, steps] =
      generate_counting_steps(tiny.load({"rope", Precision::f32, 1}), prompt, {.max_new_tokens = 20});
  EXPECT_EQ(made.tokens, Ids(20, 7));
  EXPECT_EQ(steps, 21);  // the step that drafted it was taken again
}

TEST(Drafts, AskASchemeForNoLengthThatIsNeverReached) {
  struct Brittle : Scheme {
    explicit Brittle(const SchemeOptions& options) : from(options.number("from", 1e9)) {}
    double from;
    double place(double position, const Context& /*context*/) const override {
      return position < from ? position : NAN;
    }
  };
  register_scheme({.name = "brittle", .make = make_scheme<Brittle>});
  const TempFolder folder(fixture("models/llama"));
  folder.write("generation_config.json", R"({"sequence_bias": [[[70], 100]]})");
  const Model model(folder.path(), {.positional = "rope+brittle:from=70", .threads = 1, .max_tokens = 100});
  const std::string stop = model.tokenizer().decode(Ids(51, 70));
  const auto [made, steps] = generate_counting_steps(model, Ids(20, 70), {.stop = {stop}});
  EXPECT_EQ(made.tokens, Ids(51, 70));
  EXPECT_LT(steps, 51);
  EXPECT_TRUE(fails_with([&] { model.generate({Ids(20, 70)}); }, {"brittle", "70"}));
}

}  // namespace
}  // namespace sextant::test
