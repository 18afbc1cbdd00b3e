#include "support/support.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

namespace sextant::test {

namespace fs = std::filesystem;

fs::path fixture(const std::string& name) { return fs::path(SEXTANT_FIXTURES) / name; }

TempFolder::TempFolder() {
  std::string pattern = fs::temp_directory_path() / "sextant-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempFolder::TempFolder(const fs::path& original) : TempFolder() {
  fs::copy(original, path_, fs::copy_options::recursive);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::write(const std::string& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string read_file(const fs::path& file) {
  const std::ifstream in(file, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + file.string());
  return (std::ostringstream() << in.rdbuf()).str();
}

std::vector<float> normal_values(size_t count, unsigned seed, float deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

testing::AssertionResult near(std::span<const float> actual, std::span<const float> expected, double tolerance) {
  if (actual.size() != expected.size() || expected.empty()) {
    return testing::AssertionFailure() << actual.size() << " values against " << expected.size();
  }
  double scale = 1, worst = 0;
  size_t worst_index = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double gap = std::abs(static_cast<double>(actual[i]) - expected[i]);
    if (!std::isfinite(gap)) {
      return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", against " << expected[i];
    }
    scale = std::max<double>(scale, std::abs(expected[i]));
    if (gap > worst) {
      worst = gap;
      worst_index = i;
    }
  }
  return testing::AssertionResult(worst <= tolerance * scale)
         << "value " << worst_index << " is " << actual[worst_index] << ", against " << expected[worst_index]
         << ": off by " << worst / scale;
}

double cosine(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) throw std::logic_error("a cosine needs two vectors of one size");
  double ab = 0, aa = 0, bb = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double x = a[i], y = b[i];
    ab += x * y;
    aa += x * x;
    bb += y * y;
  }
  return ab / std::sqrt(aa * bb);
}

testing::AssertionResult fails_with(const std::function<void()>& call, const std::vector<std::string>& parts) {
  try {
    call();
  } catch (const std::exception& error) {
    const std::string message = error.what();
    const bool holds_all = std::ranges::all_of(parts, [&](auto& part) { return message.contains(part); });
    return testing::AssertionResult(holds_all) << "the message was: " << message;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

std::string hub_obstacle(const std::function<void()>& fetch) {
  try {
    fetch();
    return "";
  } catch (const std::runtime_error& error) {
    if (std::getenv("SEXTANT_REQUIRE_HUB") != nullptr) throw;
    return std::string("the checkpoint is out of reach: ") + error.what();
  }
}

}  // namespace sextant::test
