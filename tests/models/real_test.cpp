// Real checkpoints against the reference libraries at f32, and at the default precision against the same outputs.
#include <algorithm>
#include <cmath>

#include "cases.h"
#include "io/weights.h"

namespace sextant::test {
namespace {

struct RealBar {
  const char* name;
  double tolerance;                  // at f32
  double mean_cosine, worst_cosine;  // of int8's vectors
};

void expect_close_vectors(const Array& vectors, std::span<const float> expected, const RealBar& bar) {
  ASSERT_EQ(vectors.values.size(), expected.size());
  double total = 0;
  for (size_t row = 0; row < vectors.rows(); ++row) {
    const double similarity = cosine(vectors.row(row), expected.subspan(row * vectors.columns(), vectors.columns()));
    EXPECT_GE(similarity, bar.worst_cosine) << "input " << row;
    total += similarity;
  }
  EXPECT_GE(total / static_cast<double>(vectors.rows()), bar.mean_cosine);
}

std::vector<ptrdiff_t> best_of_each(std::span<const float> values, size_t columns) {
  std::vector<ptrdiff_t> best;
  for (size_t first = 0; first < values.size(); first += columns) {
    const auto row = values.subspan(first, columns);
    best.push_back(std::ranges::max_element(row) - row.begin());
  }
  return best;
}

class RealCheckpoint : public testing::TestWithParam<RealBar> {};

TEST_P(RealCheckpoint, MatchesTheReference) {
  const Case test = Case::named(GetParam().name, /*real=*/true);
  SKIP_UNLESS_FETCHED(io::read_weights(io::Repository(std::string(test.record["model"].string()))));
  test.check(test.load(), GetParam().tolerance);

  const Model model = test.load({});
  if (!test.expected("vectors").empty()) {
    Inputs texts;
    for (const io::Json& text : test.record["texts"].items()) texts.emplace_back(std::string(text.string()));
    expect_close_vectors(model.embed(texts.empty() ? test.inputs() : texts).values, test.expected("vectors"),
                         GetParam());
  } else if (const io::Json perplexity = test.record["perplexity"]) {
    // One paragraph is a small sample: its figure swings more than a corpus's does.
    EXPECT_NEAR(model.perplexity(test.inputs()[0]).perplexity / perplexity.number(), 1, 0.03);
  } else if (test.expected("scores").empty()) {
    const Array logits = model.forward(test.inputs(), {.logits = true}).values;
    EXPECT_TRUE(near(test.sample(logits), test.expected("logits"), 0.03));
  } else {
    const io::Json query = test.record["query"];
    const Result result =
        query ? model.rerank(std::string(query.string()), test.inputs()) : model.classify(test.inputs());
    const size_t choices = result.values.shape.back();
    EXPECT_EQ(best_of_each(result.values.values, choices), best_of_each(test.expected("scores"), choices));
    EXPECT_TRUE(near(result.values.values, test.expected("scores"), 0.02));
  }
}

INSTANTIATE_TEST_SUITE_P(, RealCheckpoint,
                         testing::Values(RealBar{"minilm", 1e-5, 0.9995, 0.998}, RealBar{"e5", 1e-5, 0.9995, 0.997},
                                         RealBar{"multilingual", 1e-5, 0.9995, 0.997},
                                         RealBar{"mpnet", 1e-5, 0.9995, 0.997}, RealBar{"roberta", 1e-4, 0.9995, 0.997},
                                         RealBar{"modernbert", 1e-4, 0.9995, 0.997}, RealBar{"reranker", 1e-4},
                                         RealBar{"distilbert", 1e-4}, RealBar{"gpt2", 1e-4}, RealBar{"smollm2", 1e-4},
                                         RealBar{"pythia", 1e-4}, RealBar{"squad", 1e-4}),
                         [](const auto& entry) { return std::string(entry.param.name); });

TEST(RealPythia, StaysNearF32OnTextThatIsUnlikeTheLoadTimeChecks) {
  const Case test = Case::named("pythia", /*real=*/true);
  SKIP_UNLESS_FETCHED(io::read_weights(io::Repository(std::string(test.record["model"].string()))));
  const Inputs texts = {"灯台の光が霧の中に見えた。船は夜明けに港へ入った。", "Корабль вошёл в гавань на рассвете.",
                        "जहाज़ भोर में बंदरगाह पहुँचा।", "دخلت السفينة الميناء عند الفجر.",
                        "for (int i = 0; i < n; ++i) x += i;"};
  const Array exact = test.load().forward(texts, {.logits = true}).values;
  const Array fast = test.load({}).forward(texts, {.logits = true}).values;
  const auto log_total = [](std::span<const float> logits) {
    const double most = std::ranges::max(logits);
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - most);
    return most + std::log(total);
  };
  double divergence = 0;
  for (size_t row = 0; row < exact.rows(); ++row) {
    const double ours = log_total(fast.row(row)), theirs = log_total(exact.row(row));
    for (size_t id = 0; id < exact.columns(); ++id) {
      const double log_p = exact.row(row)[id] - theirs;
      divergence += std::exp(log_p) * (log_p - (fast.row(row)[id] - ours));
    }
  }
  EXPECT_LE(divergence / static_cast<double>(exact.rows()), 0.006);
}

TEST(RealMiniLm, CutsAtTheLimitOfItsSentenceConfig) {
  const Case test = Case::named("minilm", /*real=*/true);
  SKIP_UNLESS_FETCHED(io::read_weights(io::Repository(std::string(test.record["model"].string()))));
  const Model model = test.load({});
  EXPECT_EQ(setting_of(model, "max_tokens"), "256, from sentence_bert_config.json");
  std::vector<std::pair<int, int>> lengths;
  for (const Length& length : model.embed(test.inputs()).lengths) lengths.emplace_back(length.tokens, length.dropped);
  lengths.erase(lengths.begin(), lengths.end() - 7);
  EXPECT_EQ(lengths,
            (std::vector<std::pair<int, int>>{{127, 0}, {128, 0}, {129, 0}, {255, 0}, {256, 0}, {256, 1}, {256, 344}}));
  for (const LinearReport& linear : model.linears()) EXPECT_EQ(linear.precision, Precision::int8) << linear.name;
}

}  // namespace
}  // namespace sextant::test
