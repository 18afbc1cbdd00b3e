// What the tests of every folder share.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sextant::test {

/// A file or folder under tests/fixtures.
std::filesystem::path fixture(const std::string& name);

/// A new folder, removed with this object.
class TempFolder {
 public:
  TempFolder();
  /// Starts as a copy of `original`.
  explicit TempFolder(const std::filesystem::path& original);
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Writes a file in it, making subfolders as needed, and returns the file's path.
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& file);

/// Seeded values from N(0, deviation^2).
std::vector<float> normal_values(size_t count, unsigned seed, float deviation = 1);

/// Holds if no value is further than `tolerance` from the expected one, relative to the largest expected magnitude
/// where that is over 1. A NaN, a difference in size, or nothing to compare never holds.
testing::AssertionResult near(std::span<const float> actual, std::span<const float> expected, double tolerance);

double cosine(std::span<const float> a, std::span<const float> b);

/// Holds if `call` throws a std::exception whose message contains every one of `parts`.
testing::AssertionResult fails_with(const std::function<void()>& call, const std::vector<std::string>& parts);

/// Why a test of a real checkpoint cannot run, or nothing if it can. `fetch` is tried once; where SEXTANT_REQUIRE_HUB
/// is set, as in CI, its failure fails the test instead.
std::string hub_obstacle(const std::function<void()>& fetch);

}  // namespace sextant::test

/// Skips the test, visibly, if the statement cannot fetch its checkpoint. Name such a suite Real...
#define SKIP_UNLESS_FETCHED(...)                                                                  \
  if (const auto obstacle = sextant::test::hub_obstacle([&] { __VA_ARGS__; }); !obstacle.empty()) \
  GTEST_SKIP() << obstacle
