#include "kernels/vectors.h"

#include <numeric>

#include "reference.h"
#include "support/support.h"

namespace sextant::kernels {
namespace {

using test::near;
using test::normal_values;

constexpr int kWidths[] = {1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 100, 384};

TEST(Comparison, RefusesWhatIsNotNear) {
  using Values = std::vector<float>;
  EXPECT_TRUE(near(Values{-100, 1}, Values{-100, 1.05f}, 1e-3));
  EXPECT_FALSE(near(Values{-0.5f, 0.01f}, Values{-0.5f, 0.012f}, 1e-3));
  EXPECT_FALSE(near(Values{1}, Values{-1}, 1));
  EXPECT_FALSE(near(Values{NAN}, Values{0}, 1));
  EXPECT_FALSE(near(Values{1}, Values{1, 1}, 1));
  EXPECT_FALSE(near(Values{}, Values{}, 1));
}

TEST(Vectors, NormsEqualTheFormulaEvenFarFromZero) {
  for (const int width : kWidths) {
    for (const bool centre : {false, true}) {
      constexpr int kRows = kRowsTogether + 2;
      auto x = normal_values(kRows * width, 1);
      const auto gain = normal_values(width, 2), bias = normal_values(width, 3);
      for (float& value : x) value += 20;  // a variance taken in one pass would lose its digits here
      const Rows rows{x.data(), kRows, width, static_cast<size_t>(width)};
      std::vector<float> expected;
      for (int row = 0; row < kRows; ++row) {
        const std::span values(rows[row], width);
        const double mean = centre ? std::accumulate(values.begin(), values.end(), 0.0) / width : 0;
        double variance = 0;
        for (const float value : values) variance += (value - mean) * (value - mean) / width;
        for (int i = 0; i < width; ++i) {
          expected.push_back((values[i] - mean) / std::sqrt(variance + 1e-3) * gain[i] + (centre ? bias[i] : 0));
        }
      }
      normalize(rows, {gain.data(), centre ? bias.data() : nullptr, 1e-3f, centre}, rows);
      EXPECT_TRUE(near(x, expected, 5e-6)) << width;
    }
  }
}

TEST(Vectors, RotationTurnsEachPairAndLeavesTheRest) {
  for (const int pairs : {1, 3, 4, 8, 9, 16, 17, 32}) {
    for (const bool interleaved : {false, true}) {
      const int width = 2 * pairs + 3;
      const auto cosines = normal_values(pairs, 1), sines = normal_values(pairs, 2),
                 before = normal_values(2 * width, 3);
      auto heads = before, expected = before;
      for (int k = 0; k < 2 * pairs; ++k) {
        const int pair = k % pairs, x = k / pairs * width + (interleaved ? 2 * pair : pair),
                  y = x + (interleaved ? 1 : pairs);
        expected[x] = double{before[x]} * cosines[pair] - double{before[y]} * sines[pair];
        expected[y] = double{before[y]} * cosines[pair] + double{before[x]} * sines[pair];
      }
      rotate(heads.data(), 2, width, {cosines.data(), sines.data(), pairs, interleaved});
      EXPECT_TRUE(near(heads, expected, 1e-6)) << pairs << " " << interleaved;
    }
  }
}

TEST(Vectors, ActivationsEqualTheirFormulas) {
  for (const Activation activation : kActivations) {
    for (int step = -2000; step <= 2000; ++step) {
      float value = std::abs(step) < 1990 ? step * 0.006f : step * 0.5f;
      const float expected = reference_activation(activation, value);
      activate(activation, {&value, 1});
      ASSERT_TRUE(near({&value, 1}, {&expected, 1}, 1e-6)) << static_cast<int>(activation) << " at " << step;
    }
    float value = NAN;
    activate(activation, {&value, 1});
    EXPECT_TRUE(std::isnan(value)) << static_cast<int>(activation);
  }
}

TEST(Vectors, ReductionsEqualPlainLoops) {
  for (const int width : kWidths) {
    auto a = normal_values(width, width, 3), sums = normal_values(width, 5);
    const auto b = normal_values(width, 7);
    for (float& value : a) value -= 20;  // all negative, so that a zero read past the end would win
    double inner = 0, total = 0;
    auto expected_sums = sums;
    for (int i = 0; i < width; ++i) {
      inner += double{a[i]} * b[i], total += std::exp(double{a[i]}), expected_sums[i] += a[i] * b[i];
    }
    EXPECT_NEAR(inner_product(a.data(), b.data(), width), inner, 1e-5 * width);
    EXPECT_NEAR(log_sum_exp(a.data(), width), std::log(total), 1e-5);
    EXPECT_EQ(index_of_largest(a.data(), width), std::ranges::max_element(a) - a.begin());
    add_product(a.data(), b.data(), width, sums.data());
    EXPECT_TRUE(near(sums, expected_sums, 1e-6));
  }
}

}  // namespace
}  // namespace sextant::kernels
