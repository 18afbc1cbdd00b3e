// Encoder-decoders and beams, against what tests/reference/make_encoder_decoders.py got from transformers.
#include "cases.h"
#include "io/weights.h"

namespace sextant::test {
namespace {

class TwoStacks {
 public:
  explicit TwoStacks(std::string name)
      : name_(std::move(name)), record_(io::Json::load(fixture("encoder-decoders/cases.json"))[name_]) {}

  std::filesystem::path folder() const { return fixture(std::string(record_["folder"].string())); }
  Model load(const Options& options = {.precision = Precision::f32}) const { return Model(folder(), options); }
  Inputs inputs() const {
    Inputs all;
    for (const io::Json& ids : record_["inputs"].items()) all.emplace_back(ids_of(ids));
    return all;
  }
  std::vector<float> expected(const std::string& output) const {
    const io::Tensors all = io::read_safetensors(fixture("encoder-decoders/expected.safetensors"));
    return all.contains(name_ + output) ? all.at(name_ + output).floats() : std::vector<float>();
  }
  std::vector<io::Json> generations() const { return record_["generations"].items(); }

 private:
  std::string name_;
  io::Json record_;
};

GenerateOptions search_options(const io::Json& given) {
  const auto number = [&](const char* key) { return given[key] ? std::optional(given[key].number()) : std::nullopt; };
  return {.max_new_tokens = number("max_new_tokens"),
          .repetition_penalty = number("repetition_penalty"),
          .beams = number("num_beams"),
          .length_penalty = number("length_penalty"),
          .no_repeat_ngram_size = number("no_repeat_ngram_size"),
          .min_new_tokens = number("min_new_tokens")};
}

std::vector<std::vector<int>> new_tokens(const std::vector<Generation>& made) {
  std::vector<std::vector<int>> tokens;
  std::ranges::transform(made, std::back_inserter(tokens), &Generation::tokens);
  return tokens;
}

class EncoderDecoder : public testing::TestWithParam<const char*> {};

TEST_P(EncoderDecoder, MatchesTransformersOnlyWithItsPositions) {
  const TwoStacks test(GetParam());
  for (const std::string spec : {"native", "none"}) {
    const Model model = test.load({.positional = spec, .precision = Precision::f32});
    const bool should_match = spec == "native";
    const double tolerance = should_match ? 1e-4 : 1e-2;
    EXPECT_EQ(near(model.forward(test.inputs()).values.values, test.expected(".states"), tolerance), should_match);
    if (model.info().decoder_layers == 0) continue;
    const Result logits = model.forward(test.inputs(), {.logits = true});
    EXPECT_EQ(near(logits.values.values, test.expected(".logits"), tolerance), should_match) << spec;
  }
}

TEST_P(EncoderDecoder, IsNearAtTheDefaultAndTheSameInAnyBatch) {
  const TwoStacks test(GetParam());
  const Model model = test.load({.threads = 3}), alone = test.load({.threads = 1});
  const CallOptions options{.logits = model.info().decoder_layers > 0};
  const Inputs inputs = test.inputs();
  Inputs many;  // enough for several packs
  for (size_t at = 0; at < 150; ++at) many.push_back(inputs[at % inputs.size()]);
  const Result together = model.forward(many, options);
  EXPECT_GT(cosine(model.forward(inputs, options).values.values, test.expected(options.logits ? ".logits" : ".states")),
            0.99);
  for (size_t at = many.size() - inputs.size(); at < many.size(); ++at) {
    EXPECT_TRUE(near(together.of(at), alone.forward({many[at]}, options).values.values, 0));
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, EncoderDecoder,
                         testing::Values("t5", "flan-t5", "mt5", "t5-encoder", "bart", "bart-classifier", "mbart",
                                         "mbart-classifier", "marian", "marian-trained", "m2m100"));

class Search : public testing::TestWithParam<const char*> {};

TEST_P(Search, GivesTheTokensOfTransformers) {
  const TwoStacks test(GetParam());
  const Model model = test.load();
  ASSERT_FALSE(test.generations().empty());
  for (const io::Json& generation : test.generations()) {
    std::vector<std::vector<int>> expected;
    std::ranges::transform(generation["tokens"].items(), std::back_inserter(expected), ids_of);
    EXPECT_EQ(new_tokens(model.generate(test.inputs(), search_options(generation["options"]))), expected)
        << generation["options"].dump();
  }
}

TEST_P(Search, DependsOnNoNeighbourThreadOrDraft) {
  const TwoStacks test(GetParam());
  const Model model = test.load({.threads = 3}), alone = test.load({.threads = 1});
  const Inputs inputs = test.inputs();
  Inputs many;  // more than run at once
  for (size_t at = 0; at < 39; ++at) many.push_back(inputs[at % inputs.size()]);
  for (const int beams : {1, 3}) {
    const auto together = new_tokens(model.generate(many, {.max_new_tokens = 36, .beams = beams}));
    for (size_t at = 0; at < inputs.size(); ++at) {
      const Generation own = alone.generate({inputs[at]}, {.max_new_tokens = 36, .draft = false, .beams = beams})[0];
      EXPECT_EQ(together[at], own.tokens);
      EXPECT_EQ(together[many.size() - inputs.size() + at], own.tokens);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Tiny, Search,
                         testing::Values("t5", "flan-t5", "mt5", "bart", "mbart", "marian", "m2m100", "gpt2", "llama"));

TEST(EncoderDecoder, TellsMariansStoredSinusoidsFromATrainedTable) {
  EXPECT_TRUE(TwoStacks("marian").load().info().positional.starts_with("sinusoidal"));
  EXPECT_EQ(TwoStacks("marian-trained").load().info().positional, "learned");
}

TEST(EncoderDecoder, ForcesTheStartTokenOfAnOlderBart) {
  const TwoStacks test("bart");
  const TinyCopy older("../encoder-decoders/bart");
  older.remove("generation_config.json");
  older.change("config.json", R"({"force_bos_token_to_be_generated": true, "num_beams": 4, "length_penalty": 2,
    "min_length": 6, "max_length": 20, "no_repeat_ngram_size": 3, "early_stopping": true})");
  EXPECT_EQ(older.load().generate(test.inputs())[0].tokens, ids_of(test.generations()[0]["tokens"].items()[0]));
}

TEST(EncoderDecoder, NamesAClassThatItCannotRun) {
  const TinyCopy decoder("../encoder-decoders/bart"), tagger("../encoder-decoders/t5-encoder");
  decoder.change("config.json", R"({"architectures": ["BartForCausalLM"]})");
  EXPECT_TRUE(fails_with([&] { decoder.load(); }, {"architectures", "decoder alone"}));
  tagger.change("config.json", R"({"architectures": ["T5ForTokenClassification"]})");
  EXPECT_TRUE(fails_with([&] { tagger.load().forward({std::vector{5}}, {.logits = true}); }, {"architectures"}));
}

TEST(EncoderDecoder, GivesBothStacksAnotherScheme) {
  const TwoStacks test("bart");
  const Inputs inputs{std::vector{5, 6, 7, 2}, std::vector{7, 6, 5, 2}};
  const Result bag = test.load({.positional = "none", .precision = Precision::f32}).forward(inputs, {.logits = true});
  EXPECT_TRUE(near(bag.values.row(0), bag.values.row(4), 1e-5));  // the encoder knows no order

  // Of a source of one token, only the decoder can tell one spec from the other.
  const auto continuation = [&](const char* spec) {
    const GenerateOptions options{.max_new_tokens = 30, .ignore_end_tokens = true, .beams = 1};
    return test.load({.positional = spec, .precision = Precision::f32}).generate({std::vector{2}}, options)[0].tokens;
  };
  EXPECT_NE(continuation("none"), continuation("rope"));
  for (const char* spec : {"rope+self_extend:window=4", "rope:scaling=dynamic,factor=2,original=8", "alibi"}) {
    const Model model = test.load({.positional = spec});
    const GenerateOptions options{.max_new_tokens = 30, .min_new_tokens = 30};
    EXPECT_EQ(model.generate(inputs, options)[1].tokens, model.generate({inputs[1]}, options)[0].tokens) << spec;
  }
}

TEST(EncoderDecoder, RefusesWhatItCannotDo) {
  const Model model = TwoStacks("bart").load(), decoder = TwoStacks("llama").load();
  const Inputs input{std::vector{5, 2}};
  EXPECT_TRUE(fails_with([&] { model.generate({std::vector<int>()}); }, {"input 0", "no tokens"}));
  EXPECT_TRUE(fails_with([&] { model.generate({input[0], std::vector(65, 5)}); }, {"input 1", "limit is 64"}));
  EXPECT_TRUE(fails_with([&] { model.generate(input, {.beams = 33}); }, {"beams is 33"}));
  EXPECT_TRUE(fails_with([&] { model.generate(input, {.temperature = 1, .beams = 2}); }, {"beams", "temperature"}));
  EXPECT_TRUE(fails_with([&] { model.perplexity(input[0]); }, {"encoder-decoder"}));
  EXPECT_TRUE(fails_with([&] { decoder.generate(input, {.target_language = "de"}); }, {"takes no language"}));
  EXPECT_TRUE(fails_with([&] { decoder.generate(input, {.long_inputs = Long::truncate}); }, {"truncated"}));
  EXPECT_TRUE(fails_with([&] { TwoStacks("bart-classifier").load().classify({std::vector{5, 6}}); }, {"end token"}));
  EXPECT_TRUE(fails_with([&] { TwoStacks("t5-encoder").load().generate(input); }, {"cannot predict"}));
}

TEST(EncoderDecoder, SamplesWithoutTheCheckpointsBeams) {
  const Model model = TwoStacks("bart").load();
  const auto sample = [&](uint64_t seed) {
    return model.generate({std::vector{5, 2}}, {.temperature = 2, .seed = seed})[0].tokens;
  };
  EXPECT_EQ(sample(1), sample(1));
  EXPECT_NE(sample(1), sample(2));
}

TEST(EncoderDecoder, EndsOnlyTheStreamWhoseSourceIsAtFault) {
  const Model model = TwoStacks("bart").load();
  Input far(std::vector{5, 2});
  far.positions = {{0, 1000}};
  Decoder decoder(model);
  decoder.add(far);
  decoder.add(std::vector{5, 2});
  std::vector<Decoder::Event> ends;
  while (decoder.size() > 0) std::ranges::copy(decoder.step(), std::back_inserter(ends));
  ASSERT_EQ(ends.size(), 2);
  EXPECT_TRUE(fails_with([&] { std::rethrow_exception(ends[0].error); }, {"input 0"}));
  EXPECT_EQ(ends[1].result.value_or(Generation()).tokens, model.generate({std::vector{5, 2}})[0].tokens);
}

// The expected texts are transformers' at f32.
TEST(RealEncoderDecoder, TranslatesWithT5) {
  const std::string name = "google-t5/t5-small";
  SKIP_UNLESS_FETCHED(io::read_weights(io::Repository(name)));
  const Model model(name);
  for (const int beams : {1, 4}) {
    std::string streamed;
    const auto on_text = [&](size_t, std::string_view text) { return streamed += text, true; };
    const GenerateOptions options{.on_text = on_text, .beams = beams, .prefix = "translate English to German: "};
    EXPECT_EQ(model.generate({"The house is wonderful."}, options)[0].text, "Das Haus ist wunderbar.");
    EXPECT_EQ(streamed, "Das Haus ist wunderbar.");
  }
  const Model brief(name, {.max_tokens = 12});
  const Generation cut = brief.generate({"translate English to German: The house is wonderful. It has a roof."},
                                        {.long_inputs = Long::truncate})[0];
  EXPECT_EQ(cut.prompt_tokens, 12);
  EXPECT_EQ(cut.dropped_tokens, 5);
}

}  // namespace
}  // namespace sextant::test
