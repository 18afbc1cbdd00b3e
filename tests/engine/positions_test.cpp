// Positions that come with an input, and masks.
#include <cmath>
#include <mutex>
#include <numeric>

#include "engine/generation/sampler.h"
#include "tiny_model.h"

namespace sextant::test {
namespace {

Input at_positions(std::vector<double> values, int axes = 1) {
  Input input = some_ids(static_cast<int>(values.size()) / axes);
  input.positions = {std::move(values), axes};
  return input;
}

Input counting_from(double first, int length) {
  std::vector<double> values(length);
  std::iota(values.begin(), values.end(), first);
  return at_positions(values);
}

// It restarts at each position 0, and sees only its own part. On two axes it also prefers near columns.
struct Packed : Scheme {
  std::vector<KeyRange> visible_keys(const Token& query, const Context& /*context*/) const override {
    return {{query.index - static_cast<int>(query.position), query.index + 1}};
  }
  void pair_bias(const Token& query, const Token& key, std::span<double> heads,
                 const Context& /*context*/) const override {
    std::ranges::fill(heads, -std::abs(query.axis(1) - key.axis(1)) / 4);
  }
};

// Minus infinity for every key but those so far ahead.
struct Only : Scheme {
  explicit Only(const SchemeOptions& options) : ahead(options.number("ahead", 0)), from(options.number("from", 0)) {}
  void pair_bias(const Token& query, const Token& key, std::span<double> heads,
                 const Context& /*context*/) const override {
    if (query.index >= from && key.index != query.index + ahead) heads[1] = -INFINITY;
  }
  double ahead, from;
};

struct Near : Scheme {
  double bias(int /*head*/, double distance, const Context& /*context*/) const override {
    return std::abs(distance) > 4 ? -INFINITY : 0;
  }
};

void register_masks() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_scheme({.name = "packed", .make = make_scheme<Packed>});
    register_scheme({.name = "only", .make = make_scheme<Only>});
    register_scheme({.name = "near", .make = make_scheme<Near>});
  });
}

TEST(GivenPositions, AreWhatAMapWouldHaveMadeAloneOrPacked) {
  const TinyModel tiny;
  for (const std::string spec : {"learned", "rope+t5", "fire:threshold=4", "xpos+shaw+self_extend:window=5"}) {
    const Model model = tiny.load({spec}), shifted = tiny.load({spec + "+shift:by=7.5", Precision::f32});
    EXPECT_TRUE(near(tiny.load({spec, Precision::f32}).forward({counting_from(7.5, 70)}).values.values,
                     shifted.forward({some_ids(70)}).values.values, 0))
        << spec;
    const Inputs inputs{counting_from(3, 40), at_positions({9, 2.5, 30}), some_ids(40), counting_from(0, 40)};
    const Array packed = model.embed(inputs).values;
    for (size_t i = 0; i < inputs.size(); ++i)
      EXPECT_TRUE(near(model.embed({inputs[i]}).values.values, packed.row(i), 0)) << spec;
    EXPECT_TRUE(near(packed.row(2), packed.row(3), 0)) << spec;
  }
}

TEST(GivenPositions, GenerationCountsOnFromTheLastAndSharesNoPrefix) {
  const TinyModel tiny(true);
  const GenerateOptions options{.max_new_tokens = 80, .temperature = 1, .seed = 3};
  for (const std::string spec : {"sinusoidal", "rope:axes=2+rerope:window=9", "fire:threshold=4+shaw"}) {
    const Model model = tiny.load({spec});
    const Input prompt =
        spec.starts_with("rope") ? at_positions({0, 0, 0, 1, 1, 0, 4, 2.5}, 2) : at_positions({5, 0, 11, 20.5});
    model.generate({*prompt.tokens}, options);
    const Generation made = model.generate({prompt}, options)[0];
    EXPECT_EQ(made.cached_tokens, 0);
    Input whole = prompt;
    for (auto& [values, axes] = whole.positions; const int id : made.tokens) {
      whole.tokens->push_back(id);
      for (int axis = 0; axis < axes; ++axis) values.push_back(values[values.size() - axes] + 1);
    }
    Array logits = model.forward({whole}, {.logits = true}).values;
    engine::Sampler sampler(options, TinyModel::kVocabulary, *prompt.tokens);
    for (size_t i = 0; i < made.tokens.size(); ++i)
      EXPECT_EQ(sampler.choose(logits.row(3 + i)), made.tokens[i]) << spec;
  }
}

TEST(GivenPositions, GenerationEndsWhereAStoredTableDoes) {
  const Generation made = TinyModel(true).load({"learned"}).generate({at_positions({0, 395})})[0];
  EXPECT_EQ(made.tokens.size(), 4);
  EXPECT_EQ(made.finish, Finish::context_full);
}

TEST(GivenPositions, ReachPerplexityWindowByWindow) {
  const TinyModel tiny(true);
  Input input = some_ids(20);
  for (int i = 0; i < 20; ++i) input.positions.values.push_back(100 + i % 10);
  EXPECT_EQ(tiny.load({.positional = "learned", .precision = Precision::f32, .max_tokens = 10}).perplexity(input).loss,
            tiny.load({.positional = "learned+shift:by=100", .precision = Precision::f32, .max_tokens = 10})
                .perplexity(*input.tokens)
                .loss);
}

TEST(GivenPositions, MistakesNameTheInput) {
  const auto embed = [](const std::string& spec, const Input& input) {
    return [=] { TinyModel().load({spec}).embed({counting_from(0, 3), input}); };
  };
  Input few = at_positions({1, 2, 3});
  few.tokens->push_back(0);
  EXPECT_TRUE(fails_with(embed("rope", few), {"input 1", "3 positions for 4 tokens"}));
  EXPECT_TRUE(fails_with(embed("rope", at_positions({0, NAN})), {"input 1", "token 2 is nan"}));
  EXPECT_TRUE(fails_with(embed("learned", at_positions({0, 400})), {"input 1", "placed at 400"}));
  EXPECT_TRUE(fails_with(embed("rope+sinks", at_positions({0, 0, 1, 1}, 2)), {"input 1", "2 axes, but it reads 1"}));
  EXPECT_TRUE(fails_with(embed("rope:axes=4", at_positions({0, 0, 1, 1}, 2)), {"reads 4 axes"}));
  EXPECT_TRUE(fails_with([&] { TinyModel(true).load({"learned"}).generate({some_ids(3), at_positions({0, 400})}); },
                         {"input 1", "placed at 400"}));
  EXPECT_TRUE(fails_with(embed("randomized", at_positions({0, 0.5})), {"whole positions below 2"}));
}

TEST(Masks, PackedTextsSeeOnlyThemselves) {
  register_masks();
  const Model model = TinyModel(true).load({"rope+packed", Precision::f32});
  Input both = counting_from(0, 50);
  const Input second = counting_from(0, 45);
  std::ranges::copy(*second.tokens, std::back_inserter(*both.tokens));
  both.positions.values.append_range(second.positions.values);
  const Array apart = model.forward({*counting_from(0, 50).tokens, *second.tokens}).values;
  EXPECT_TRUE(near(model.forward({both}).values.values, apart.values, 1e-5));
}

TEST(Masks, AxesReachRotationsAndPairBiases) {
  register_masks();
  const TinyModel tiny(true);
  Input grid = some_ids(35);
  grid.positions.axes = 2;
  for (int i = 0; i < 35; ++i) grid.positions.values.insert(grid.positions.values.end(), {double(i), i % 7 * 1.5});
  struct Axial : Scheme {
    Rotation rotate(const Context& /*context*/) const override {
      return {.frequencies = {1, 0.1, 0.01, 0.001, 1, 0.1, 0.01, 0.001}, .axes = {0, 0, 0, 0, 1, 1, 1, 1}};
    }
  };
  std::vector<std::unique_ptr<Scheme>> made;
  made.push_back(std::make_unique<Axial>());
  made.push_back(std::make_unique<Packed>());
  EXPECT_TRUE(near(tiny.load({"rope:axes=2+packed", Precision::f32}).forward({grid}).values.values,
                   tiny.reference(*grid.tokens, made, grid.positions), 1e-5));
}

TEST(Masks, MinusInfinityHidesAKeyAsAWindowDoes) {
  register_masks();
  for (const Precision precision : {Precision::f32, Precision::int8}) {
    const auto states = [&](const TinyModel& tiny, const std::string& spec) {
      return tiny.load({spec, precision}).forward({some_ids(150)}).values.values;
    };
    const std::vector<float> windowed = states(TinyModel(false, 4), "alibi");
    EXPECT_TRUE(near(states(TinyModel(), "near:scale=0+alibi"), windowed, 0));
    EXPECT_TRUE(near(states(TinyModel(), "alibi+sinks:first=0,window=5"), windowed, 0));
  }
}

TEST(Masks, AQueryThatSeesNoKeyIsAnError) {
  register_masks();
  const Model encoder = TinyModel().load({"only:ahead=1,from=20"});
  EXPECT_EQ(encoder.embed({some_ids(20)}).lengths[0].tokens, 20);
  EXPECT_TRUE(fails_with([&] { encoder.embed({some_ids(3), some_ids(30)}); }, {"input 1", "token 30 sees no key"}));
  const Model decoder = TinyModel(true).load({"only:ahead=1,from=20"});
  EXPECT_EQ(decoder.generate({some_ids(10)}, {.max_new_tokens = 11})[0].tokens.size(), 11);
  EXPECT_TRUE(fails_with([&] { decoder.generate({some_ids(10)}, {.max_new_tokens = 12}); }, {"token 21 sees no key"}));
  // No prefix cache hides it the second time.
  const Model behind = TinyModel(true).load({"only:ahead=-1"});
  for (int time = 0; time < 2; ++time)
    EXPECT_TRUE(fails_with([&] { behind.generate({some_ids(40)}); }, {"token 1 sees no key"}));
}

TEST(Masks, TheModelsOwnWindowCountsAndCalibrationsShortTextsDoNot) {
  struct Late : Scheme {
    std::vector<KeyRange> visible_keys(const Token& /*query*/, const Context& /*context*/) const override {
      return {{30, 32}};
    }
  };
  register_scheme({.name = "late", .make = make_scheme<Late>});
  const auto vector = [](Precision precision) {
    return TinyModel().load({"late", precision}).embed({some_ids(40)}).values.values;
  };
  EXPECT_GT(cosine(vector(Precision::int8), vector(Precision::f32)), 0.999);
  EXPECT_TRUE(fails_with([] { TinyModel(false, 4).load({"late"}).attention(some_ids(40)); }, {"token 1 sees no key"}));
}

TEST(Masks, AttentionWeightsShowThem) {
  const Array weights = TinyModel(true).load({"rope+sinks:first=2,window=3+rerope:window=2"}).attention(some_ids(60));
  for (size_t at = 0; at < weights.values.size(); ++at) {
    const size_t query = at / 60 % 60, key = at % 60;
    ASSERT_EQ(weights.values[at] > 0, key <= query && (key < 2 || query - key < 3)) << query << " " << key;
  }
}

TEST(FarPositions, RaiseTheLimitAndNeedARotation) {
  const auto limit = [](const std::string& spec) {
    return Model("random:max_tokens=100,positional=rope", {spec}).info().max_tokens;
  };
  EXPECT_EQ(limit("native+self_extend:group=4,window=20"), 340);
  EXPECT_EQ(limit("native+rerope:window=20,factor=2"), 180);
  EXPECT_EQ(limit("native+rerope:window=20"), 1 << 20);
  EXPECT_EQ(limit("native+rerope:window=100"), 100);
  EXPECT_TRUE(fails_with([&] { limit("alibi+rerope"); }, {"rope+rerope"}));
  EXPECT_TRUE(fails_with([&] { limit("rope+rerope+self_extend"); }, {"both give far positions"}));
}

}  // namespace
}  // namespace sextant::test
