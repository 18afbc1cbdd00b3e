// Each scheme against values worked out by hand, by Python's math module, or by transformers.
#include <algorithm>
#include <cmath>

#include "helpers.h"

namespace sextant::positional {
namespace {

using Floats = std::vector<float>;

TEST(Schemes, AddTheStatedRows) {
  const struct {
    const char* spec;
    int length, position;
    Floats row;
  } cases[] = {
      {"integer", 4, 3, {3, 3, 3, 3}},
      {"integer:start=1,dims=1", 4, 3, {0, 0, 0, 4}},
      {"normalized", 4, 0, {0.25, 0.25}},
      {"normalized", 4, 3, {1, 1}},
      {"binary", 4, 2, {0, 1, 0, 0}},
      {"binary:order=msb", 4, 2, {0, 0, 1, 0}},
      {"binary+shift:by=-2", 1, 0, {0, 1, 1, 1}},
      {"binary", 131072, 131071, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0}},
      {"sine", 2, 1, {0.84147098, 0.09983342, 0.00999983, 0.001}},
      {"sinusoidal", 2, 1, {0.84147098, 0.54030231, 0.00999983, 0.99995}},
      {"sinusoidal:base=100", 2, 1, {0.84147098, 0.54030231, 0.09983342, 0.99500417}},
      {"sinusoidal:order=cos-sin", 2, 1, {0.54030231, 0.84147098, 0.99995, 0.00999983}},
      {"sinusoidal:layout=halves", 2, 1, {0.84147098, 0.00999983, 0.54030231, 0.99995}},
      {"sinusoidal:ladder=linear", 2, 1, {0, 1, 0.90929743, -0.41614684}},
      {"sinusoidal:base=1000,layout=halves", 2, 1, {0.84147098, 0.00999983, 0.54030231}},
      {"integer+binary", 2, 1, {2, 1}},
  };
  for (const auto& [spec, length, position, row] : cases) {
    const Tables tables = tables_of(spec, length, {.width = static_cast<int>(row.size())});
    EXPECT_TRUE(near(tables.added.row(position), row, 1e-6)) << spec;
  }
}

TEST(Schemes, SinusoidsAndRotationsStayRightFarOut) {
  // The sine and cosine of pairs 0, 1 and 7 of 8, in float64.
  const std::map<int, Floats> expected = {
      {257, {-0.573357175, 0.819305529, -0.399409939, 0.916772437, 0.081181101, 0.996699367}},
      {1857, {-0.313371916, -0.949630477, 0.240484266, -0.970653037, 0.554061316, 0.832475860}},
      {131071, {-0.575241684, -0.817983499, -0.951366204, -0.308062243, -0.570886360, -0.821029088}}};
  const Tables tables = tables_of("sinusoidal+rope", 131072, {.width = 16, .heads = 1});
  for (const auto& [position, values] : expected) {
    Floats added, turned;
    for (const size_t pair : {0, 1, 7}) {
      added.insert(added.end(), {tables.added.row(position)[2 * pair], tables.added.row(position)[2 * pair + 1]});
      turned.insert(turned.end(), {tables.sines.row(position)[pair], tables.cosines.row(position)[pair]});
    }
    EXPECT_TRUE(near(added, values, 1e-7)) << position;
    EXPECT_TRUE(near(turned, values, 1e-7)) << position;
  }
  EXPECT_EQ(tables_of("alibi", 131072, {.heads = 1}).biases.values.front(), -131071.0F / 256);
}

TEST(Schemes, RopeHasTheFrequenciesAndGainsOfTransformers) {
  const std::string longrope = "scaling=longrope,factor=4,fraction=0.25,short=1/1.5,long=2/5";
  const struct {
    std::string options;
    int length;
    Floats frequencies;
    double gain = 1;
  } cases[] = {
      {"base=100,fraction=0.25", 2, {1, 0.1}},
      {"scaling=linear,factor=4", 2, {0.25, 7.905694e-2, 0.025, 7.905695e-3, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5}},
      {"scaling=dynamic,factor=4,fraction=0.25", 64, {1, 0.01}},
      {"scaling=dynamic,factor=4",
       100,
       {1, 0.267223, 7.140812e-2, 1.908189e-2, 5.09912e-3, 1.362602e-3, 3.641186e-4, 9.730085e-5}},
      {"scaling=yarn,factor=4",
       2,
       {1, 0.2371708, 0.05, 7.905695e-3, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5},
       1.1386294},
      {"scaling=yarn,factor=4,truncate=0,beta_fast=4,beta_slow=0.5,gain=2",
       2,
       {1, 0.2915256, 0.0506644, 7.905695e-3, 0.0025, 7.905695e-4, 2.5e-4, 7.905695e-5},
       2},
      {"scaling=llama3,factor=8",
       2,
       {1, 0.2443846, 1.304226e-2, 3.952847e-3, 0.00125, 3.952847e-4, 1.25e-4, 3.952847e-5}},
      {longrope, 64, {1, 6.666667e-3}, 1.1547005},
      {longrope, 65, {0.5, 0.002}, 1.1547005},
  };
  for (const auto& [options, length, frequencies, gain] : cases) {
    const Tables tables = tables_of("rope:" + options, length, {.trained_length = 64});
    ASSERT_EQ(tables.sines.columns(), frequencies.size()) << options;
    for (size_t pair = 0; pair < frequencies.size(); ++pair) {
      const double sine = tables.sines.row(1)[pair], cosine = tables.cosines.row(1)[pair];
      EXPECT_NEAR(std::atan2(sine, cosine) / frequencies[pair], 1, 2e-6) << options << ", pair " << pair;
      EXPECT_NEAR(std::hypot(sine, cosine), gain, 1e-6) << options;
    }
  }
  EXPECT_EQ(tables_of("rope", 2).pairing, Pairing::halves);
  EXPECT_EQ(tables_of("rope:pairing=interleaved", 2).pairing, Pairing::interleaved);
}

TEST(Schemes, AlibiHasItsAuthorsSlopesForTwelveHeads) {
  const Array biases = tables_of("alibi", 3, {.heads = 12}).biases;
  const Floats exponents = {-1, -2, -3, -4, -5, -6, -7, -8, -0.5, -1.5, -2.5, -3.5};
  for (size_t head = 0; head < exponents.size(); ++head) {
    const float slope = std::exp2(exponents[head]);
    EXPECT_TRUE(near(biases.row(head), Floats{-2 * slope, -slope, 0, -slope, -2 * slope}, 1e-7)) << head;
  }
}

TEST(Schemes, T5BucketsBeginWhereTransformersBeginsThem) {
  const std::vector<int> both_ways = {8, 12, 16, 23, 32, 46, 64, 91};
  const std::vector<int> causal = {16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113};
  const auto bucket = [](const std::vector<int>& starts, int far) {
    return far < starts[0] ? far : starts[0] - 1 + (std::ranges::upper_bound(starts, far) - starts.begin());
  };
  const Arrays arrays = {{"t5", counting(32, 1)}};
  Floats of_encoder, of_decoder;
  for (int distance = -299; distance < 300; ++distance) {
    of_encoder.push_back(bucket(both_ways, std::abs(distance)) + (distance > 0 ? 16 : 0));
    of_decoder.push_back(bucket(causal, std::max(-distance, 0)));
  }
  EXPECT_EQ(tables_of("t5", 300, {.heads = 1}, arrays).biases.values, of_encoder);
  EXPECT_EQ(tables_of("t5", 300, {.heads = 1, .causal = true}, arrays).biases.values, of_decoder);
  EXPECT_EQ(tables_of("t5+interpolate:factor=2", 3, {.heads = 1}, arrays).biases.values, (Floats{1, 0.5, 0, 8.5, 17}));
}

TEST(Schemes, MapsApplyLeftToRight) {
  const std::map<std::string, std::vector<double>> cases = {{"shift:by=10", {10, 11, 12, 13}},
                                                            {"interpolate:factor=4", {0, 0.25, 0.5, 0.75}},
                                                            {"group:size=3", {0, 0, 0, 1}},
                                                            {"wrap:every=3", {0, 1, 2, 0}},
                                                            {"shift:by=-1+wrap:every=3", {2, 0, 1, 2}},
                                                            {"wrap:every=3+shift:by=-1", {-1, 0, 1, -1}}};
  for (const auto& [spec, positions] : cases) EXPECT_EQ(tables_of(spec, 4).positions, positions) << spec;
}

TEST(Schemes, StoredRowsInterpolateAndTheLastOneHolds) {
  const Arrays arrays = {{"learned", {{3, 1}, {0, 4, 2}}}};
  for (const std::string spec : {"learned", "table:array=learned"}) {
    EXPECT_EQ(tables_of(spec + "+interpolate:factor=2", 6, {.width = 1}, arrays).added.values,
              (Floats{0, 2, 4, 3, 2, 2}));
  }
}

TEST(Schemes, TablesRotateAndBias) {
  const Arrays arrays = {{"f.npy", {{2}, {1, 0.1}}}, {"angles", {{2, 1}, {3, -3}}}, {"biases", counting(2, 5)}};
  const Tables turned = tables_of("table:file=f.npy,kind=rotate,pairing=interleaved,gain=2", 2, {}, arrays);
  EXPECT_TRUE(near(turned.sines.values, Floats{0, 0, 1.68294197, 0.19966683}, 1e-6));
  EXPECT_EQ(turned.pairing, Pairing::interleaved);
  // From 3 to -3 the shorter arc passes through pi.
  EXPECT_TRUE(near(tables_of("table:array=angles,kind=rotate+interpolate", 3, {}, arrays).cosines.values,
                   Floats{-0.9899925, -1, -0.9899925}, 1e-6));
  EXPECT_EQ(tables_of("table:array=biases,kind=bias+shift:by=1000", 3, {.heads = 2}, arrays).biases.values,
            arrays.at("biases").values);
  EXPECT_EQ(tables_of("table:array=biases,kind=bias", 2, {.heads = 2}, arrays).biases.values,
            (Floats{1, 2, 3, 6, 7, 8}));
}

}  // namespace
}  // namespace sextant::positional
