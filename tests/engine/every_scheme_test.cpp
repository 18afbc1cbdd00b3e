// The suite that every registered scheme must pass. A new scheme joins it with its default options.
#include <fmt/format.h>

#include <algorithm>

#include "engine/generation/sampler.h"
#include "tiny_model.h"

namespace sextant::test {
namespace {

// One term of a spec, which can also make its scheme with no help from the parser.
class Term : public SchemeOptions {
 public:
  Term(std::string name, std::map<std::string, std::string, std::less<>> values = {})
      : name_(std::move(name)), values_(std::move(values)) {}

  std::string spec() const {
    std::string spec = name_;
    for (const auto& [key, value] : values_) spec += fmt::format("{}{}={}", spec == name_ ? ':' : ',', key, value);
    return spec;
  }
  std::unique_ptr<Scheme> make(const TinyModel& model) {
    model_ = &model, geometry_ = model.geometry();
    const std::vector<SchemeInfo> all = schemes();
    return std::ranges::find(all, name_, &SchemeInfo::name)->make(*this);
  }

  bool has(std::string_view key) const override { return values_.contains(key); }
  std::string text(std::string_view key, std::string_view fallback) const override {
    return has(key) ? values_.find(key)->second : std::string(fallback);
  }
  double number(std::string_view key, double fallback) const override {
    return has(key) ? std::stod(text(key, "")) : fallback;
  }
  std::vector<double> numbers(std::string_view /*key*/) const override { return {}; }
  std::string choice(std::string_view key, std::initializer_list<std::string_view> choices) const override {
    return text(key, *choices.begin());
  }
  Array array(const std::string& name) const override { return model_->tensors.at("positional." + name); }
  const Geometry& geometry() const override { return geometry_; }

 private:
  std::string name_;
  std::map<std::string, std::string, std::less<>> values_;
  const TinyModel* model_ = nullptr;
  Geometry geometry_;
};

using Terms = std::vector<Term>;

std::string spec_of(const Terms& terms) {
  std::string spec;
  for (const Term& term : terms) spec += (spec.empty() ? "" : "+") + term.spec();
  return spec;
}

std::vector<Terms> every_scheme() {
  // A map shows only through other schemes, so it gets one of each kind.
  const auto mapped = [](const Term& map) { return Terms{{"learned"}, {"rope"}, {"t5"}, map}; };
  const std::multimap<std::string, Terms> examples{
      {"rope", {{"rope"}}},
      {"rope", {{"rope", {{"pairing", "interleaved"}, {"fraction", "0.5"}}}}},
      {"rope", {{"rope", {{"scaling", "dynamic"}, {"factor", "4"}, {"original", "16"}}}}},
      {"rope", {{"rope", {{"scaling", "yarn"}, {"factor", "4"}, {"original", "16"}}}}},
      {"shift", mapped({"shift", {{"by", "7"}}})},
      {"interpolate", mapped({"interpolate", {{"factor", "2.5"}}})},
      {"group", mapped({"group", {{"size", "3"}}})},
      {"wrap", mapped({"wrap", {{"every", "11"}}})},
      {"randomized", mapped({"randomized", {{"range", "400"}, {"seed", "3"}}})},
      {"randomized", {{"shaw"}, {"alibi"}, {"randomized", {{"range", "999"}, {"tokens", "400"}}}}},
      {"shaw", {{"shaw"}}},
      {"shaw", {{"shaw"}, {"interpolate", {{"factor", "2.5"}}}}},
      {"deberta", {{"deberta", {{"max_distance", "30"}}}}},
      {"fire", {{"fire", {{"threshold", "9"}}}}},
      {"xpos", {{"xpos", {{"span", "256"}}}}},
      {"logn", {{"rope"}, {"logn", {{"original", "8"}}}}},
      {"sinks", {{"sinks", {{"first", "2"}, {"window", "6"}}}}},
      {"self_extend", {{"rope"}, {"self_extend", {{"group", "3"}, {"window", "4"}}}}},
      {"rerope", {{"xpos"}, {"rerope", {{"window", "3"}}}, {"sinks", {{"window", "9"}}}, {"t5"}, {"shaw"}}},
      {"table",
       {{"table", {{"array", "by_head"}, {"kind", "query_vectors"}}},
        {"table", {{"array", "shaw"}, {"kind", "key_vectors"}}}}},
      {"table", {{"table", {{"array", "by_head"}, {"kind", "key_vectors"}}}, {"wrap", {{"every", "23"}}}}},
      {"table", {{"table", {{"array", "by_head"}, {"kind", "key_vectors"}}}}},
      {"table", {{"table", {{"array", "learned"}, {"kind", "add"}}}}}};
  std::vector<Terms> cases;
  for (const SchemeInfo& scheme : schemes()) {
    const auto [first, last] = examples.equal_range(scheme.name);
    if (first == last) cases.push_back({{scheme.name}});
    std::for_each(first, last, [&](const auto& example) { cases.push_back(example.second); });
  }
  return cases;
}

bool reads_length(const Terms& terms) {
  const std::string spec = spec_of(terms);
  return spec == "normalized" || spec.contains("dynamic") || spec.contains("randomized:range=400");
}

// A decoder that is apt to count from 0 to 9 again and again, so that some drafts hit and some miss.
TinyModel counting_model() {
  TinyModel tiny(true);
  for (int id = 0; id < TinyModel::kVocabulary; ++id) {
    for (int k = 0; k < TinyModel::kWidth; ++k) {
      tiny.tensors["head.weight"].row((id + 1) % 10)[k] +=
          id < 10 ? 0.1f * tiny.tensors["embedding.weight"].row(id)[k] : 0;
    }
  }
  return tiny;
}

TEST(EveryScheme, KernelsEqualTheSchemesOwnAnswersUnderEveryMask) {
  const std::vector<int> ids = some_ids(37);
  for (const TinyModel& tiny : {TinyModel(false), TinyModel(true), TinyModel(false, 4), TinyModel(true, 4)}) {
    for (Terms& terms : every_scheme()) {
      std::vector<std::unique_ptr<Scheme>> made;
      for (Term& term : terms) made.push_back(term.make(tiny));
      const Model model = tiny.load({.positional = spec_of(terms), .precision = Precision::f32});
      EXPECT_TRUE(near(model.forward({ids}).values.values, tiny.reference(ids, made), 1e-5)) << spec_of(terms);
    }
  }
}

TEST(EveryScheme, KernelsEqualTheSchemesOwnAnswersAtGivenPositions) {
  const TinyModel tiny;
  Input input = some_ids(53);
  for (int i = 0; i < 53; ++i) input.positions.values.push_back(i * 7 % 31 + 0.37 * (i % 3));
  for (Terms& terms : every_scheme()) {
    if (spec_of(terms).contains("randomized")) continue;  // it places the tokens itself
    std::vector<std::unique_ptr<Scheme>> made;
    for (Term& term : terms) made.push_back(term.make(tiny));
    const Model model = tiny.load({.positional = spec_of(terms), .precision = Precision::f32});
    EXPECT_TRUE(near(model.forward({input}).values.values, tiny.reference(*input.tokens, made, input.positions), 1e-5))
        << spec_of(terms);
  }
}

TEST(EveryScheme, LowerPrecisionsTrackF32) {
  const TinyModel tiny;
  for (const Terms& terms : every_scheme()) {
    const auto states = [&](Precision precision) {
      return tiny.load({spec_of(terms), precision, 1}).forward({some_ids(70)}).values.values;
    };
    const auto exact = states(Precision::f32);
    EXPECT_GT(cosine(states(Precision::int8), exact), 0.9995) << spec_of(terms);
    EXPECT_GT(cosine(states(Precision::bf16), exact), 0.9999) << spec_of(terms);
  }
}

TEST(EveryScheme, AloneEqualsPackedToTheBitOnAnyNumberOfThreads) {
  const TinyModel tiny;
  Inputs inputs;
  for (const int length : {5, 1, 33, 270, 5, 64}) inputs.emplace_back(some_ids(length, inputs.size()));
  for (const Terms& terms : every_scheme()) {
    for (const Precision precision : {Precision::int8, Precision::f32}) {
      const Array packed = tiny.load({spec_of(terms), precision, 3}).embed(inputs).values;
      const Model model = tiny.load({spec_of(terms), precision, 1});
      for (size_t i = 0; i < inputs.size(); ++i) {
        EXPECT_TRUE(near(model.embed({inputs[i]}).values.values, packed.row(i), 0)) << spec_of(terms) << " " << i;
      }
    }
  }
}

TEST(EveryScheme, AWholePassChunksStepsAndBatchesAgree) {
  const TinyModel tiny(true);
  // One thread reads 256 tokens in a step, so the last prompt is cut at one place alone and at another in the batch.
  const Inputs prompts{some_ids(1), some_ids(30, 1), some_ids(263, 2)};
  const GenerateOptions options{.max_new_tokens = 12, .temperature = 1, .seed = 3};
  for (const Terms& terms : every_scheme()) {
    for (const Precision precision : {Precision::int8, Precision::f32}) {
      const Model model =
          tiny.load({.positional = spec_of(terms), .precision = precision, .threads = 1, .prefix_cache_bytes = 0});
      const std::vector<Generation> together = model.generate(prompts, options);
      for (size_t i = 0; i < prompts.size(); ++i) {
        const std::vector<int>& prompt = *prompts[i].tokens;
        ASSERT_EQ(together[i].tokens.size(), 12);
        EXPECT_EQ(model.generate({prompt}, options)[0].tokens, together[i].tokens) << spec_of(terms);
        // The keys in the cache were made for a shorter input than the whole.
        if (reads_length(terms)) continue;

        std::vector<int> whole = prompt, chosen;
        whole.append_range(together[i].tokens);
        Array logits = model.forward({whole}, {.logits = true}).values;
        engine::Sampler sampler(options, TinyModel::kVocabulary, prompt);
        for (size_t row = prompt.size() - 1; row + 1 < whole.size(); ++row) {
          chosen.push_back(sampler.choose(logits.row(row)));
        }
        EXPECT_EQ(chosen, together[i].tokens) << spec_of(terms);
      }
    }
  }
}

TEST(EveryScheme, DraftsChangeNoToken) {
  const TinyModel tiny = counting_model();
  for (const Terms& terms : every_scheme()) {
    for (const Precision precision : {Precision::int8, Precision::f32}) {
      const Model model =
          tiny.load({.positional = spec_of(terms), .precision = precision, .threads = 1, .prefix_cache_bytes = 0});
      for (const double temperature : {0.0, 0.25}) {
        SCOPED_TRACE(fmt::format("{} at a temperature of {}", spec_of(terms), temperature));
        GenerateOptions options{
            .max_new_tokens = 150, .temperature = temperature, .repetition_penalty = 1.05, .seed = 3};
        const auto [drafted, steps] = generate_counting_steps(model, some_ids(20), options);
        options.draft = false;
        const auto [plain, plain_steps] = generate_counting_steps(model, some_ids(20), options);
        EXPECT_EQ(drafted.tokens, plain.tokens);
        EXPECT_EQ(plain_steps, 150);
        EXPECT_EQ(steps == 150, reads_length(terms)) << steps;
      }
    }
  }
}

TEST(EveryScheme, AWarmPrefixChangesNoToken) {
  const TinyModel tiny(true);
  for (const Terms& terms : every_scheme()) {
    for (const Precision precision : {Precision::int8, Precision::f32}) {
      const Model cold =
          tiny.load({.positional = spec_of(terms), .precision = precision, .threads = 1, .prefix_cache_bytes = 0});
      const Model warm = tiny.load({spec_of(terms), precision, 1});
      for (const double temperature : {0, 1}) {
        const GenerateOptions options{.max_new_tokens = 11, .temperature = temperature, .seed = 3};
        std::vector<int> chat = some_ids(70, temperature == 0 ? 1 : 2);
        for (int turn = 0, known = 0; turn < 6; ++turn) {  // the fifth is the first with tables of 256 rows
          SCOPED_TRACE(fmt::format("{} at a temperature of {}, turn {}", spec_of(terms), temperature, turn));
          const Generation made = warm.generate({chat}, options)[0];
          EXPECT_EQ(made.tokens, cold.generate({chat}, options)[0].tokens);
          // Biases at steps of 1 / 2.5 may differ in their last bit from one size of table to the next.
          const bool is_new_table = turn == 4 && spec_of(terms).contains("t5+interpolate");
          EXPECT_EQ(made.cached_tokens, reads_length(terms) || is_new_table ? 0 : known);
          chat.append_range(made.tokens);
          known = static_cast<int>(chat.size()) - 1;
          chat.append_range(some_ids(4, turn));
        }
      }
    }
  }
}

TEST(EveryScheme, TheFirstTokensDoNotDependOnHowManyMayFollow) {
  const TinyModel tiny(true);
  for (const Terms& terms : every_scheme()) {
    const Model model = tiny.load({spec_of(terms)});
    const auto first_tokens = [&](int budget) {
      std::vector<int> tokens =
          model.generate({some_ids(9)}, {.max_new_tokens = budget, .temperature = 1, .seed = 3})[0].tokens;
      tokens.resize(20);
      return tokens;
    };
    EXPECT_EQ(first_tokens(20), first_tokens(200)) << spec_of(terms);
  }
}

TEST(EveryScheme, OnlyAbsoluteSchemesMoveUnderAShift) {
  const auto states = [tiny = TinyModel()](const std::string& spec) {
    return tiny.load({spec, Precision::f32}).forward({some_ids(20)}).values.values;
  };
  for (const std::string spec : {"none", "rope", "rope:pairing=interleaved", "alibi", "t5"}) {
    EXPECT_TRUE(near(states(spec + "+shift:by=131071"), states(spec), 1e-5)) << spec;
  }
  for (const std::string spec : {"sinusoidal", "learned", "binary"}) {
    EXPECT_FALSE(near(states(spec + "+shift:by=100"), states(spec), 1e-2)) << spec;
  }
}

TEST(EveryScheme, ALongInputDoesNotChangeLaterShortOnes) {
  const Model model = TinyModel().load({"rope:scaling=dynamic,factor=4,original=16"});
  const Array before = model.embed({some_ids(10)}).values;
  model.embed({some_ids(300)});
  EXPECT_EQ(model.embed({some_ids(10)}).values.values, before.values);
}

}  // namespace
}  // namespace sextant::test
