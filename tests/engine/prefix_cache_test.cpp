#include <cmath>
#include <thread>

#include "tiny_model.h"

namespace sextant::test {
namespace {

using Ids = std::vector<int>;

Ids joined(Ids first, const Ids& second) {
  first.append_range(second);
  return first;
}

// Prompts with different numbers share no first token.
Ids prompt(int number, int size = 100) { return joined({number}, some_ids(size - 1, number)); }

class Prefixes : public testing::Test {
 protected:
  /// Runs a prompt, checks it against a cold start, and returns how many of its tokens were reused.
  int reused(const Ids& ids) {
    const Generation made = model.generate({ids}, options)[0], expected = cold.generate({ids}, options)[0];
    EXPECT_EQ(made.tokens, expected.tokens);
    EXPECT_EQ(expected.cached_tokens, 0);
    return made.cached_tokens;
  }

  TinyModel tiny{true};
  Model model = tiny.load({.threads = 2}), cold = tiny.load({.prefix_cache_bytes = 0});
  const GenerateOptions options{.max_new_tokens = 10, .temperature = 1, .seed = 1};
};

TEST_F(Prefixes, AShortSharedStartIsCopiedAndLeavesTheOriginal) {
  EXPECT_EQ(reused(prompt(1)), 0);
  EXPECT_EQ(reused(joined(prompt(1, 33), Ids(40, 49))), 33);
  EXPECT_EQ(reused(prompt(1)), 99);
  EXPECT_EQ(reused(prompt(1, 1)), 0);
}

TEST_F(Prefixes, UnrelatedPromptsDisplaceEachOtherButNoConversation) {
  reused(prompt(0));
  EXPECT_EQ(reused(prompt(0, 120)), 100);
  for (int number = 1; number <= 20; ++number) EXPECT_EQ(reused(prompt(number)), 0);
  EXPECT_EQ(reused(prompt(17)), 99);
  EXPECT_EQ(reused(prompt(16)), 0);
  EXPECT_EQ(reused(prompt(0, 140)), 120);
}

TEST_F(Prefixes, TheBoundHolds) {
  const size_t token_bytes = 2 * TinyModel::kLayers * TinyModel::kWidth * sizeof(float);
  model = tiny.load({.precision = Precision::f32, .prefix_cache_bytes = 100 * token_bytes});
  cold = tiny.load({.precision = Precision::f32, .prefix_cache_bytes = 0});
  for (int turn = 0; turn < 2; ++turn) EXPECT_EQ(reused(prompt(0)), 0);

  model = tiny.load({.precision = Precision::f32, .prefix_cache_bytes = 1100 * token_bytes});
  for (int number = 0; number < 12; ++number) {
    reused(prompt(number));
    EXPECT_EQ(reused(prompt(number)), 99);
  }
  EXPECT_EQ(reused(prompt(10)), 99);
  EXPECT_EQ(reused(prompt(0)), 0);
}

TEST_F(Prefixes, EveryPromptOfABatchGetsTheKnownStart) {
  reused(prompt(1));
  const Inputs prompts{joined(prompt(1), {1, 2}), joined(prompt(1), {2, 2}), joined(prompt(1), {3, 2})};
  const auto made = model.generate(prompts, options), expected = cold.generate(prompts, options);
  for (size_t i = 0; i < prompts.size(); ++i) {
    EXPECT_EQ(made[i].tokens, expected[i].tokens);
    EXPECT_GE(made[i].cached_tokens, 100);
  }
}

TEST_F(Prefixes, AFailedPromptSpoilsNoLaterOne) {
  tiny.tensors["embedding.weight"].row(49)[0] = NAN;
  tiny.tensors["head.bias"].values[49] = -1e4;
  model = tiny.load({.precision = Precision::f32});
  cold = tiny.load({.precision = Precision::f32, .prefix_cache_bytes = 0});
  EXPECT_TRUE(fails_with([&] { model.generate({joined(Ids(21, 3), {49})}); }, {"NaN"}));
  EXPECT_EQ(reused(Ids(22, 3)), 0);
}

TEST_F(Prefixes, ThreadsShareThem) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < 30; ++turn) reused(prompt(turn % 3, 10 + 5 * turn));
    });
  }
}

TEST_F(Prefixes, ASchemeThatReadsTheLengthLateKeepsOnlyTheTokensBefore) {
  struct Late : Scheme {
    explicit Late(const SchemeOptions& options) : from(options.number("from", 1e9)) {}
    double from;
    double place(double position, const Context& context) const override {
      return position < from ? position : position + context.length();
    }
  };
  register_scheme({.name = "stretching", .make = make_scheme<Late>});
  model = tiny.load({"rope+stretching:from=64"});
  cold = tiny.load({.positional = "rope+stretching:from=64", .prefix_cache_bytes = 0});
  const Ids whole = joined(prompt(1, 60), model.generate({prompt(1, 60)}, options)[0].tokens);
  EXPECT_EQ(reused(whole), 0);
  EXPECT_EQ(reused({whole.begin(), whole.begin() + 64}), 63);
}

}  // namespace
}  // namespace sextant::test
