// Models named "random:...".
#include <numeric>

#include "cases.h"

namespace sextant::test {
namespace {

Model random_f32(const std::string& options, const char* spec = "native") {
  return Model("random:" + options, {.positional = spec, .precision = Precision::f32});
}

TEST(RandomModels, TakeTheirShapeFromTheName) {
  const ModelInfo usual = random_f32("").info();
  EXPECT_EQ(std::tuple(usual.geometry.layers, usual.geometry.width, usual.geometry.heads, usual.vocabulary),
            std::tuple(2, 64, 4, 8192));
  EXPECT_EQ(std::tuple(usual.family, usual.native_positional, usual.max_tokens, usual.geometry.causal),
            std::tuple("sextant", "sinusoidal", 2048, false));

  const Model model = random_f32(
      "layers=3,width=24,heads=2,vocabulary=50,causal=1,max_tokens=9,feed_forward=7,"
      "positional=rope:base=50,pairing=interleaved");
  EXPECT_EQ(model.info().native_positional, "rope:base=50,pairing=interleaved");
  EXPECT_EQ(model.info().max_tokens, 9);
  EXPECT_EQ(setting_of(model, "intermediate_size"), "7, from the model's name");
  EXPECT_EQ(model.forward({"Two words"}, {.logits = true}).values.shape, (std::vector<size_t>{2, 50}));
}

TEST(RandomModels, DependOnTheSeedAlone) {
  const auto vector = [](const char* options) { return random_f32(options).embed({"a fair wind"}).values.values; };
  EXPECT_EQ(vector("seed=0"), vector("width=64"));
  EXPECT_FALSE(near(vector("seed=1"), vector("seed=0"), 0.1));
}

// The values are from an implementation of the generator in Python's whole numbers.
TEST(RandomModels, HaveTheSameWeightsOnEveryPlatform) {
  const Array row = random_f32("seed=7", "none").forward({std::vector{0}}, {.layer = 0}).values;
  EXPECT_TRUE(near(row.row(0).first(3), std::vector<float>{0.77138968F, 1.90123626F, 1.71674710F}, 1e-7));
}

TEST(RandomModels, HaveStandardNormalTables) {
  std::vector<int> ids(1000);
  std::iota(ids.begin(), ids.end(), 0);
  const Array words = random_f32("", "none").forward({ids}, {.layer = 0}).values;
  for (const Array& table : {words, random_f32("", "learned").tables(1000).added}) {
    double mean = 0, square = 0;
    for (const float value : table.values) {
      mean += value / 64000;
      square += value * value / 64000;
    }
    EXPECT_NEAR(mean, 0, 0.02);
    EXPECT_NEAR(square, 1, 0.03);
  }
  EXPECT_EQ(random_f32("", "t5").tables(3).biases.shape, (std::vector<size_t>{4, 5}));
}

TEST(RandomModels, SeeOnlyTheirWindow) {
  const Array weights = random_f32("window=2").attention("one two three four five");
  for (int key = 0; key < 5; ++key) EXPECT_EQ(weights.values[key] > 0, key <= 2);
}

TEST(RandomModels, RefuseABadName) {
  // A message starts with the name, so none of these parts may lie in it.
  const std::pair<const char*, const char*> names[] = {{"depth=2", "no option \"depth\""},
                                                       {"layers", "key=value"},
                                                       {"layers=0", "from 1 to 1024"},
                                                       {"width=6x", "\"6x\""},
                                                       {"seed=-1", "seed is \"-1\""},
                                                       {"heads=5", "5 heads"},
                                                       {"seed=1,seed=2", "twice"},
                                                       {"positional=compass", "no scheme \"compass\""},
                                                       {"width=65536,heads=256,layers=1024", "limit"}};
  for (const auto& [options, message] : names) {
    EXPECT_TRUE(fails_with([&] { random_f32(options); }, {message}));
    EXPECT_THROW(random_f32(options), std::invalid_argument) << options;
  }
}

}  // namespace
}  // namespace sextant::test
