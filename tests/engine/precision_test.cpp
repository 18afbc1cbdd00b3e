#include <algorithm>
#include <cmath>

#include "engine/calibration/calibration.h"
#include "tiny_model.h"

namespace sextant::test {
namespace {

// What a linear moves to from int8: int16, or f32 on a CPU where that is as quick.
Precision wide() { return engine::runs_as(Precision::int16); }
std::vector<std::string> only_wide(const std::string& linear) {
  return {linear + " in " + std::string(to_string(wide()))};
}

std::vector<std::string> fallbacks(const Model& model) {
  std::vector<std::string> names;
  for (const LinearReport& linear : model.linears()) {
    if (linear.precision == model.info().precision) continue;
    names.push_back(linear.name + " in " + std::string(to_string(linear.precision)));
  }
  return names;
}

double cosine_to_f32(const TinyModel& tiny, const Model& model, const Inputs& inputs) {
  return cosine(model.forward(inputs).values.values,
                tiny.load({.precision = Precision::f32}).forward(inputs).values.values);
}

TEST(LoadTimeCheck, AnOutlierThatEveryTokenHasCostsNoPrecision) {
  // One hidden unit is always huge, and the next layer's bias cancels it, so that it only swamps the others' rounding.
  TinyModel tiny;
  tiny.tensors["blocks.1.up.bias"].values[3] = 500;
  for (int output = 0; output < TinyModel::kWidth; ++output) {
    tiny.tensors["blocks.1.down.bias"].values[output] -= 500 * tiny.tensors["blocks.1.down.weight"].row(output)[3];
  }
  const Model model = tiny.load({});
  EXPECT_EQ(fallbacks(model), std::vector<std::string>{});
  EXPECT_GT(cosine_to_f32(tiny, model, {some_ids(40), some_ids(100, 1)}), 0.9995);

  // bf16 does not centre its inputs, so there the check must step in.
  const Model halved = tiny.load({.precision = Precision::bf16});
  if (halved.info().precision != Precision::bf16) return;
  EXPECT_EQ(fallbacks(halved), only_wide("blocks.1.down"));
  EXPECT_GT(cosine_to_f32(tiny, halved, {some_ids(40), some_ids(100, 1)}), 0.9995);
}

TEST(LoadTimeCheck, KeysTooLargeForBf16GetF32Attention) {
  TinyModel tiny;
  for (int i = 0; i < TinyModel::kWidth; i += 4)
    tiny.tensors["blocks.1.key.bias"].values[i] += 2000;  // softmax ignores it
  for (const Precision precision : {Precision::int8, Precision::bf16}) {
    EXPECT_GT(cosine_to_f32(tiny, tiny.load({.precision = precision}), {some_ids(40), some_ids(100, 1)}), 0.9995);
  }
}

TEST(LoadTimeCheck, QueriesAndKeysThatGiveHugeScoresAreMadeInInt16) {
  TinyModel tiny;
  for (float& bias : tiny.tensors["blocks.1.key.bias"].values) bias += 2000;
  for (const LinearReport& linear : tiny.load({}).linears()) {
    EXPECT_EQ(linear.precision == wide(), linear.name == "blocks.1.query_key_value") << linear.name;
  }
}

TEST(LoadTimeCheck, AHeadWhoseRowsAreMostlyAlikeRunsInInt16) {
  TinyModel tiny(true);
  EXPECT_EQ(tiny.load({}).linears().back().precision, Precision::int8);
  Array& head = tiny.tensors["head.weight"];
  const std::vector<float> common(head.row(0).begin(), head.row(0).end());
  for (size_t at = 0; at < head.values.size(); ++at) head.values[at] += 3 * common[at % common.size()];
  EXPECT_EQ(tiny.load({}).linears().back().precision, wide());
}

TEST(LoadTimeCheck, NamesTheLinearThatANanReaches) {
  TinyModel tiny;
  tiny.tensors["blocks.1.up.bias"].values[0] = 1e30f;
  EXPECT_TRUE(fails_with([&] { tiny.load({}); }, {"before blocks.1.down", "NaN or infinity"}));
}

TEST(LoadTimeCheck, ASchemeThatDrownsTheWordsStaysInInt8) {
  for (const char* spec : {"none", "integer", "sinusoidal"}) {
    EXPECT_EQ(fallbacks(Model("random:layers=3,width=128,heads=4", {spec})), std::vector<std::string>{}) << spec;
  }
}

TEST(LoadTimeCheck, MovesALayerWithPlantedOutliersUp) {
  TinyModel tiny;
  EXPECT_EQ(fallbacks(tiny.load({})), std::vector<std::string>{});

  // Two hidden units are huge and equal, and the next layer takes one from the other.
  Array &up = tiny.tensors["blocks.1.up.weight"], &down = tiny.tensors["blocks.1.down.weight"];
  for (int input = 0; input < TinyModel::kWidth; ++input) up.row(4)[input] = up.row(3)[input] *= 500;
  tiny.tensors["blocks.1.up.bias"].values[4] = tiny.tensors["blocks.1.up.bias"].values[3];
  for (int output = 0; output < TinyModel::kWidth; ++output) down.row(output)[4] = -down.row(output)[3];
  std::string logged;
  const Model model = tiny.load({.log = [&](std::string_view message) { logged = message; }});
  EXPECT_EQ(fallbacks(model), only_wide("blocks.1.down"));
  EXPECT_TRUE(logged.contains("blocks.1.down"));

  const Inputs inputs{some_ids(40), some_ids(100, 1)};
  EXPECT_GT(cosine_to_f32(tiny, model, inputs), 0.9995);
  const Array states = model.forward(inputs).values;
  EXPECT_TRUE(
      near(model.forward({inputs[0]}).values.values, std::span(states.values).first(40 * TinyModel::kWidth), 0));
}

TEST(LoadTimeCheck, GoesOnToF32WhereSixteenBitsAreTooFew) {
  TinyModel tiny;
  Array &up = tiny.tensors["blocks.1.up.weight"], &down = tiny.tensors["blocks.1.down.weight"];
  for (int input = 0; input < TinyModel::kWidth; ++input) up.row(4)[input] = up.row(3)[input] *= 50000;
  tiny.tensors["blocks.1.up.bias"].values[4] = tiny.tensors["blocks.1.up.bias"].values[3];
  for (int output = 0; output < TinyModel::kWidth; ++output) down.row(output)[4] = -down.row(output)[3];
  for (const Precision precision : {Precision::int4, Precision::int7, Precision::int8}) {
    EXPECT_EQ(fallbacks(tiny.load({.precision = precision})).back(), "blocks.1.down in f32");
  }
}

TEST(LoadTimeCheck, BlocksUpToOneThatMakesAFewStatesHugeRunInInt16) {
  // One hidden unit of the first block fires only for the tokens that point far along its weights.
  TinyModel tiny;
  for (float& weight : tiny.tensors["blocks.0.up.weight"].row(3)) weight *= 1000;
  tiny.tensors["blocks.0.up.bias"].values[3] = -1000;
  tiny.tensors["blocks.0.down.weight"].row(5)[3] = 2;
  const Model model = tiny.load({});
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(model.linears()[i].precision, wide()) << i;
  EXPECT_EQ(model.linears().back().precision, Precision::int8);
  const auto attention = std::ranges::find(model.info().settings, "attention", &Setting::name);
  EXPECT_EQ(attention->value + " by " + attention->source, "f32 by calibration");
  EXPECT_GT(cosine_to_f32(tiny, model, {some_ids(40), some_ids(100, 1)}), 0.99999);
  EXPECT_NE(model.fingerprint(), tiny.load({.precision = Precision::f32}).fingerprint());
  EXPECT_EQ(tiny.load({.precision = Precision::int4}).linears()[0].precision, wide());
}

TEST(LoadTimeCheck, ANetworkThatMagnifiesRoundingRunsInInt16) {
  // In int8, each of its linears is within 1%, but the median token's logits are 9% off.
  const Model model(fixture("encoder-decoders/mt5"));
  EXPECT_EQ(fallbacks(model).size(), model.linears().size() - 1);  // all but the head
  const Model exact(fixture("encoder-decoders/mt5"), {.precision = Precision::f32});
  const Inputs ids{std::vector{4, 20, 7, 4, 7, 4, 18, 8, 7, 27, 26, 23, 17, 10, 1}};
  EXPECT_GT(
      cosine(model.forward(ids, {.logits = true}).values.values, exact.forward(ids, {.logits = true}).values.values),
      0.9999);
}

TEST(LoadTimeCheck, ANetworkThatLosesItsStatesToANudgeRunsInF32) {
  // One value of each state is the small difference of two huge ones.
  TinyModel tiny;
  for (int id = 0; id < TinyModel::kVocabulary; ++id) tiny.tensors["embedding.weight"].row(id)[5] += 10000;
  tiny.tensors["blocks.0.down.bias"].values[5] -= 10000;
  const Model model = tiny.load({});
  for (const LinearReport& linear : model.linears()) EXPECT_EQ(linear.precision, Precision::f32) << linear.name;
  EXPECT_GT(cosine_to_f32(tiny, model, {some_ids(40), some_ids(100, 1)}), 0.99999);
}

TEST(LoadTimeCheck, AHugeStateInEveryTextIsASinkAndCostsNoPrecision) {
  TinyModel tiny;
  tiny.tensors["positional.learned"].row(1)[5] = 1000;
  EXPECT_EQ(fallbacks(tiny.load({"learned"})), std::vector<std::string>{});
}

TEST(Precision, EachIsAsNearToF32AsItsBitsAllow) {
  const TinyModel tiny;
  for (const auto& [precision, least] :
       {std::pair(Precision::int4, 0.98), {Precision::int7, 0.999}, {Precision::int16, 0.999999}}) {
    const double found = cosine_to_f32(tiny, tiny.load({.precision = precision}), {some_ids(40), some_ids(100, 1)});
    EXPECT_GT(found, least) << to_string(precision);
    EXPECT_EQ(found > 0.999, engine::runs_as(precision) != Precision::int4);
    EXPECT_EQ(found > 0.999, tiny.load({.precision = precision}).fingerprint() == tiny.load({}).fingerprint());
  }
}

TEST(Precision, Int4LeavesADecodersHeadInInt8) {
  const std::vector<LinearReport> linears = TinyModel(true).load({.precision = Precision::int4}).linears();
  EXPECT_EQ(linears.front().precision, engine::runs_as(Precision::int4));
  EXPECT_EQ(linears.back().precision, Precision::int8);
}

TEST(Precision, RunsAsAMoreExactOneOnlyWithANotice) {
  const TinyModel tiny;
  std::vector<std::pair<std::vector<float>, Precision>> more_exact;
  for (const Precision precision :
       {Precision::f32, Precision::int16, Precision::bf16, Precision::int8, Precision::int7, Precision::int4}) {
    std::string logged;
    const Model model = tiny.load({.precision = precision, .log = [&](std::string_view line) { logged += line; }});
    more_exact.emplace_back(model.embed({some_ids(9)}).values.values, precision);
    const Precision used =
        std::ranges::find_if(more_exact, [&](const auto& run) { return run.first == more_exact.back().first; })->second;
    EXPECT_EQ(model.info().precision, used) << to_string(precision);
    EXPECT_EQ(logged.contains("runs as " + std::string(to_string(used))), used != precision) << logged;
  }
}

TEST(RealLoadTimeCheck, ModernBertsSingleWordsMatchF32) {
  std::optional<Model> model, exact;
  SKIP_UNLESS_FETCHED(model.emplace("answerdotai/ModernBERT-base"));
  exact.emplace("answerdotai/ModernBERT-base", Options{.precision = Precision::f32});
  Inputs words;
  for (int id = 3000; id < 3200; ++id) words.emplace_back(model->tokenizer().decode(std::vector{id}));
  const Array vectors = model->embed(words).values, expected = exact->embed(words).values;
  for (size_t i = 0; i < words.size(); ++i) EXPECT_GT(cosine(vectors.row(i), expected.row(i)), 0.997) << words[i].text;
}

TEST(RealLoadTimeCheck, MiniLmAndGpt2AreAllInt8) {
  std::optional<Model> model;
  SKIP_UNLESS_FETCHED(model.emplace("sentence-transformers/all-MiniLM-L6-v2"));
  EXPECT_EQ(model->linears().size(), 24);
  EXPECT_EQ(fallbacks(*model), std::vector<std::string>{});
  SKIP_UNLESS_FETCHED(model.emplace("openai-community/gpt2"));
  EXPECT_EQ(model->linears().back().name, "head");
  EXPECT_EQ(fallbacks(*model), std::vector<std::string>{});
}

TEST(Precision, F32MeansF32AndTheModelSaysWhatItUses) {
  const TinyModel tiny;
  const auto expected = tiny.reference(some_ids(20), {});
  for (const Precision precision : {Precision::f32, Precision::bf16, Precision::int8}) {
    const Model model = tiny.load({"none", precision});
    EXPECT_EQ(model.info().precision, engine::runs_as(precision));
    EXPECT_FALSE(model.info().instruction_set.empty());
    EXPECT_EQ(bool{near(model.forward({some_ids(20)}).values.values, expected, 1e-5)},
              model.info().precision == Precision::f32);
  }
}

TEST(Precision, WeightsThatGiveNanOrInfinityAreAnErrorAtEveryPrecision) {
  const std::pair<const char*, float> kDamage[] = {{"embedding.weight", NAN},
                                                   {"embedding.weight", 1e30f},
                                                   {"blocks.0.key.weight", NAN},
                                                   {"blocks.0.up.bias", INFINITY},
                                                   {"blocks.1.down.weight", INFINITY},
                                                   {"blocks.1.value.weight", 1e38f},
                                                   {"blocks.0.feed_forward_norm.weight", NAN},
                                                   {"final_norm.weight", NAN}};
  for (const auto& [name, value] : kDamage) {
    TinyModel tiny(true);
    tiny.tensors.at(name).values[0] = value;
    for (const Precision precision : kAllPrecisions) {
      const Input ids = std::vector{3, 0, 4};
      EXPECT_TRUE(fails_with([&] { tiny.load({.precision = precision}).embed({ids}); }, {"NaN or infinity"})) << name;
      EXPECT_TRUE(fails_with([&] { tiny.load({.precision = precision}).generate({ids}); }, {"NaN or infinity"}))
          << name;
    }
  }
}

TEST(LoadTimeCheck, WorksWithATokenizerThatCannotSpellItsTexts) {
  const TempFolder folder(fixture("models/sextant"));
  folder.write("tokenizer.json", R"({"model": {"type": "Unigram", "unk_id": null, "vocab": [["a", -1], ["b", -1]]}})");
  const Model model(folder.path()), exact(folder.path(), {.precision = Precision::f32});
  EXPECT_THROW(model.tokenize({"She"}), std::exception);
  EXPECT_GT(cosine(model.forward({"abba"}).values.values, exact.forward({"abba"}).values.values), 0.999);
}

}  // namespace
}  // namespace sextant::test
