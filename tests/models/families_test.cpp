// Tiny checkpoints of every family against transformers.
#include "cases.h"

namespace sextant::test {
namespace {

constexpr double kTinyTolerance = 1e-5;

bool hidden_states_match(const Case& test, const Model& model, double tolerance = kTinyTolerance) {
  const std::vector<float> actual = test.sample(model.forward(test.inputs()).values);
  EXPECT_EQ(actual.size(), test.expected("hidden").size()) << "a mismatch must lie in the values";
  return near(actual, test.expected("hidden"), tolerance);
}

TEST(Families, MatchTransformersWithEveryHeadAndSetting) {
  for (const Case& test : Case::tiny("network")) test.check(test.load(), kTinyTolerance);
}

TEST(Families, StopMatchingWithoutTheirPositions) {
  for (const Case& test : Case::tiny("network")) {
    if (!test.record["changes"].members().empty()) continue;
    const Model model = test.load({.positional = "none", .precision = Precision::f32});
    EXPECT_FALSE(hidden_states_match(test, model, 1e-2)) << test.name;
  }
}

TEST(Families, StopMatchingWithAPartOfTheirPositions) {
  const std::pair<const char*, const char*> parts[] = {{"mpnet", "learned"},
                                                       {"mpnet", "t5"},
                                                       {"modernbert", "rope:base=160000"},
                                                       {"llama", "rope:pairing=interleaved"},
                                                       {"roberta", "native+shift:by=1"},
                                                       {"deberta", "deberta:max_distance=60"},
                                                       {"deberta-unshared", "learned"},
                                                       {"deberta-unshared", "deberta"},
                                                       {"gpt-neox", "rope:fraction=1"},
                                                       {"gemma3", "rope:base=10000"},
                                                       {"smollm3", "rope:layers=0-3"},
                                                       {"phi3", "rope:original=64"}};
  for (const auto& [name, spec] : parts) {
    const Case test = Case::named(name);
    EXPECT_FALSE(hidden_states_match(test, test.load({.positional = spec, .precision = Precision::f32}), 1e-3)) << spec;
  }
}

TEST(Families, TellTheExactGeluFromTheApproximateOne) {
  const Case exact = Case::named("bert"), approximate = Case::named("bert-gelu_new");
  EXPECT_FALSE(hidden_states_match(exact, approximate.load()));
  EXPECT_FALSE(hidden_states_match(approximate, exact.load()));
}

TEST(Families, GiveAnInputTheSameRowsInAnyBatch) {
  for (const char* name :
       {"bert", "roberta", "mpnet", "modernbert", "gpt2", "mistral-window", "qwen3", "bloom", "rope-dynamic",
        "rope-longrope", "sextant", "deberta", "electra-narrow", "gpt-neox", "gemma3"}) {
    for (const Precision precision : {Precision::f32, Precision::int8}) {
      const Case test = Case::named(name);
      const Model model = test.load({.precision = precision});
      const Input longer = test.inputs()[0], shorter = test.inputs()[1];
      const Input own(std::vector<int>(longer.tokens->begin() + 3, longer.tokens->begin() + 26));
      const std::vector<float> alone = model.forward({own}).values.values;
      for (const Input& other : {own, shorter, longer}) {
        const std::vector<float> before = model.forward({own, other}).values.values;
        const std::vector<float> after = model.forward({other, own}).values.values;
        EXPECT_TRUE(near(std::span(before).first(alone.size()), alone, 0)) << name;
        EXPECT_TRUE(near(std::span(after).last(alone.size()), alone, 0)) << name;
      }
    }
  }
}

TEST(Families, StayCloseToTransformersAtLowerPrecision) {
  for (const Case& test : Case::tiny("network")) {
    if (!test.record["changes"].members().empty()) continue;
    for (const Precision precision : {Precision::bf16, Precision::int8}) {
      const Array hidden = test.load({.precision = precision}).forward(test.inputs()).values;
      EXPECT_GT(cosine(test.sample(hidden), test.expected("hidden")), 0.995)
          << test.name << " " << to_string(precision);
    }
  }
}

TEST(Families, KeepTwoRowsOfThePositionTableBackForPadding) {
  for (const auto& [name, rows] : {std::pair{"roberta", 66}, {"xlm-roberta-reranker", 66}, {"mpnet", 162}}) {
    const Model model = TinyCopy(name).load();
    EXPECT_EQ(model.forward({std::vector<int>(rows - 2, 5)}).values.rows(), rows - 2);
    EXPECT_TRUE(
        fails_with([&] { model.forward({std::vector<int>(rows - 1, 5)}); }, {"limit is " + std::to_string(rows - 2)}));
  }
}

TEST(Families, GiveAShortInputTheSameBitsAfterALongOneHasGrownTheRelativeVectors) {
  const Case test = Case::named("deberta");
  const Model model = test.load({.max_tokens = 300});
  const Inputs few = {test.inputs()[1]};
  const std::vector<float> before = model.forward(few).values.values;
  model.forward({std::vector<int>(300, 5)});
  EXPECT_EQ(model.forward(few).values.values, before);
}

TEST(Families, ReadNomicsOwnKeysWhereTransformersHasNone) {
  const TinyCopy copy("nomic-bert");
  copy.change("config.json", R"({
    "auto_map": {"AutoModel": "nomic-ai/nomic-bert-2048--modeling_hf_nomic_bert.NomicBertModel"},
    "hidden_size": null, "num_hidden_layers": null, "num_attention_heads": null, "intermediate_size": null,
    "head_dim": null, "hidden_act": null, "layer_norm_eps": null, "rope_parameters": null,
    "max_position_embeddings": null, "n_embd": 24, "n_layer": 2, "n_head": 3, "n_inner": 32, "n_positions": 256,
    "max_trained_positions": 64, "activation_function": "swiglu", "layer_norm_epsilon": 0.1, "rotary_emb_base": 50,
    "rotary_emb_fraction": 1.0, "rotary_scaling_factor": 2, "prenorm": false, "qkv_proj_bias": false})");
  EXPECT_TRUE(hidden_states_match(Case::named("nomic-bert-settings"), copy.load()));
  EXPECT_EQ(copy.load().info().positional, "rope:base=50,pairing=halves,original=64,scaling=dynamic,factor=2");
}

TEST(Families, PassOverTheEmptyRopeKeysThatTransformersSaves) {
  const TinyCopy copy("gemma3");
  copy.change("config.json", R"({"rope_parameters": {"rope_theta": null, "rope_type": "default",
    "full_attention": {"rope_theta": 1e6}, "sliding_attention": {"rope_theta": 1e4}}})");
  EXPECT_TRUE(hidden_states_match(Case::named("gemma3"), copy.load()));
  copy.change("config.json", R"({"rope_parameters": {"rope_type": "linear"}})");
  EXPECT_TRUE(fails_with([&] { copy.load(); }, {"rope_type", "no kind of layer"}));
}

TEST(Families, TakeGemmasLengthAsScaledAlready) { EXPECT_EQ(Case::named("gemma3-old").load().info().max_tokens, 64); }

TEST(Rope, OldAndNewSpellingsGiveTheSameSpec) {
  for (const std::string type : {"default", "linear", "dynamic", "yarn", "llama3", "longrope"}) {
    EXPECT_EQ(Case::named("rope-" + type).load().info().positional,
              Case::named("rope-" + type + "-old").load().info().positional);
  }
  EXPECT_EQ(Case::named("rope-yarn").load().info().native_positional,
            "rope:base=300,pairing=halves,original=32,scaling=yarn,factor=2");
}

TEST(Rope, EveryScalingShowsInTheResult) {
  const Model unscaled = Case::named("rope-default").load();
  for (const Case& test : Case::tiny("network")) {
    if (!test.name.starts_with("rope-") || test.name.starts_with("rope-default")) continue;
    EXPECT_FALSE(hidden_states_match(test, unscaled, 1e-2)) << test.name;
  }
}

TEST(Rope, AnOverrideChangesBothTheResultAndTheLimit) {
  const Model model =
      Case::named("rope-default").load({.positional = "rope:scaling=linear,factor=2.5", .precision = Precision::f32});
  EXPECT_TRUE(hidden_states_match(Case::named("rope-linear"), model));
  EXPECT_EQ(model.info().max_tokens, 160);
}

TEST(Rope, ALocalBaseOfNullIsTheGlobalOne) {
  const TinyCopy copy("modernbert");
  copy.change("config.json", R"({"rope_parameters": null, "global_rope_theta": 77})");
  copy.write("config.json", R"({"local_rope_theta": null,)" + read_file(copy.path() / "config.json").substr(1));
  EXPECT_EQ(copy.load().info().native_positional,
            "rope:base=77,pairing=halves,original=64,layers=0/3+rope:base=77,pairing=halves,original=64,layers=1-2");
}

TEST(Heads, RerankersMatchCrossEncoderInLogitsAndScores) {
  for (const Case& test : Case::tiny("reranker")) test.check(test.load(), kTinyTolerance);
}

TEST(Heads, ALanguageModelReranksPairsThroughItsTemplate) {
  const Case test = Case::named("qwen3-reranker");
  const Model model = test.load();
  const std::string query(test.record["query"].string());
  const Result ranked = model.rerank(query, test.inputs());
  EXPECT_EQ(ranked.lengths.front().dropped, 0);
  EXPECT_EQ(ranked.lengths.back().tokens, 128);
  EXPECT_GT(ranked.lengths.back().dropped, 0);
  EXPECT_EQ(model.classify({{query, test.inputs()[0].text}}).values.values[0], ranked.values.values[0]);
  EXPECT_TRUE(near(model.rerank(query, test.inputs(), {.prefix = ""}).values.values,
                   Case::named("qwen3-reranker-no-prompt").expected("scores"), kTinyTolerance));
  EXPECT_TRUE(fails_with([&] { model.rerank(query, test.inputs(), {.long_inputs = Long::error}); }, {"limit is 128"}));
  EXPECT_TRUE(fails_with([&] { model.classify({query}); }, {"pairs"}));
  // A document cannot close its own turn.
  const auto tokens = [&](const char* document) { return model.rerank(query, {document}).lengths[0].tokens; };
  EXPECT_EQ(tokens("<|endoftext|>"), tokens("") + 13);
}

TEST(Heads, AreNamedForWhatTheyGive) {
  EXPECT_EQ(setting_of(Case::named("electra").load(), "head"), "discriminator, from config.json");
  EXPECT_EQ(setting_of(Case::named("qwen2-answerer").load(), "head"), "answerer, from config.json");
  const TinyCopy capped("gemma3");
  capped.change("config.json", R"({"final_logit_softcapping": 30})");
  EXPECT_TRUE(fails_with([&] { capped.load().generate({std::vector{5, 6}}); }, {"final_logit_softcapping"}));
}

TEST(Heads, ClassifiersFollowTheProblemType) {
  for (const Case& test : Case::tiny("classifier")) test.check(test.load(), kTinyTolerance);
}

TEST(Heads, ABrokenHeadStopsOnlyTheCallsThatNeedIt) {
  const Inputs ids = {std::vector<int>{5, 6, 7}};
  const TinyCopy classifier("bert-reranker");
  const std::vector<float> vector = classifier.load().embed(ids).values.values;
  classifier.change("config.json", R"({"id2label": {"0": "no", "1": "yes"}})");
  EXPECT_EQ(classifier.load().embed(ids).values.values, vector);
  EXPECT_TRUE(fails_with([&] { classifier.load().classify(ids); }, {"classifier.weight", "[1, 24]", "[2, 24]"}));

  const TinyCopy decoder("llama");
  decoder.change("config.json", R"({"tie_word_embeddings": false})");
  EXPECT_EQ(decoder.load().embed(ids).values.values, TinyCopy("llama").load().embed(ids).values.values);
  EXPECT_TRUE(fails_with([&] { decoder.load().generate(ids); }, {"lm_head.weight"}));
  EXPECT_TRUE(fails_with([&] { decoder.load().forward(ids, {.logits = true}); }, {"lm_head.weight"}));
}

TEST(Heads, GenerationEndsAtTheTokensOfTheGenerationConfig) {
  const Case test = Case::named("qwen2");
  const std::vector<int> continuation = ids_of(test.record["continuation"]);
  const TinyCopy copy("qwen2");
  copy.change("generation_config.json", R"({"eos_token_id": [0, )" + std::to_string(continuation[0]) + "]}");
  const Generation result = copy.load().generate({ids_of(test.record["prompt"])})[0];
  EXPECT_EQ(result.finish, Finish::end_token);
  EXPECT_EQ(result.tokens, std::vector{continuation[0]});
}

TEST(Heads, SamplingDefaultsAreShownAndDecodingStaysGreedy) {
  const TinyCopy copy("qwen2");
  copy.change("generation_config.json", R"({"do_sample": true, "temperature": 5, "repetition_penalty": 3})");
  EXPECT_EQ(setting_of(copy.load(), "suggested temperature"), "5, from generation_config.json");
  Case::named("qwen2").check(copy.load(), kTinyTolerance);
}

}  // namespace
}  // namespace sextant::test
