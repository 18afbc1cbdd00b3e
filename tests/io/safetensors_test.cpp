#include "io/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "io/weights.h"
#include "support/support.h"

namespace sextant::test {
namespace {

template <typename Value>
std::string bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

std::string framed(const std::string& header, const std::string& data) {
  return bytes_of<uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& range) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, type, shape, range);
}

/// A file with these entries, and so many bytes of zeros.
std::string file_of(const std::string& entries, size_t data) {
  return framed('{' + entries + '}', std::string(data, 0));
}

io::Tensors tensors_of(const std::string& bytes) {
  return io::read_safetensors(TempFolder().write("w.safetensors", bytes));
}

TEST(Safetensors, ConvertsEvery16BitValue) {
  std::vector<uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const auto& [type, fraction_bits] : {std::pair("F16", 10), std::pair("BF16", 7)}) {
    const std::string header = '{' + entry("w", type, "65536", "0,131072") + '}';
    const std::vector<float> values = tensors_of(framed(header, bytes_of(patterns))).at("w").floats();
    const int top = (1 << (15 - fraction_bits)) - 1;
    for (const int bits : patterns) {
      const int exponent = (bits >> fraction_bits) & top, fraction = bits & ((1 << fraction_bits) - 1);
      double expected = std::ldexp(fraction + (exponent == 0 ? 0 : 1 << fraction_bits),
                                   std::max(exponent, 1) - top / 2 - fraction_bits);
      if (exponent == top) expected = fraction == 0 ? INFINITY : NAN;
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[bits]) : std::abs(values[bits]) == expected) << type << bits;
      ASSERT_EQ(std::signbit(values[bits]), bits >= 0x8000);
    }
  }
}

TEST(Safetensors, ReadsBackRandomFilesAtAnyAlignment) {
  std::mt19937 random(2);
  for (unsigned round = 0; round < 60; ++round) {
    std::map<std::string, std::pair<std::vector<size_t>, std::vector<float>>> written;
    std::vector<std::string> entries = {R"("__metadata__":{"format":"pt"})"};
    std::string data;
    for (size_t left = random() % 5; left > 0; --left) {
      auto& [shape, values] = written[std::to_string(left)];
      size_t count = 1;
      for (size_t axes = random() % 4; axes > 0; --axes) count *= shape.emplace_back(random() % 6);
      values = normal_values(count, round);
      const bool wide = random() % 2 == 0;
      const size_t begin = data.size();
      data += wide ? bytes_of(std::vector<double>(values.begin(), values.end())) : bytes_of(values);
      entries.push_back(entry(std::to_string(left), wide ? "F64" : "F32", fmt::to_string(fmt::join(shape, ",")),
                              fmt::format("{},{}", begin, data.size())));
    }
    std::shuffle(entries.begin(), entries.end(), random);
    const auto tensors =
        tensors_of(framed(fmt::format(" {{{}}}{}", fmt::join(entries, ","), std::string(round % 8, ' ')), data));
    ASSERT_EQ(tensors.size(), written.size());
    for (const auto& [name, tensor] : tensors) {
      EXPECT_EQ(std::pair(tensor.shape(), tensor.floats()), written[name]);
    }
  }
}

TEST(Safetensors, ReadsAPartAtAnyAlignment) {
  for (const size_t header_size : {64, 65}) {
    std::string header = '{' + entry("w", "F32", "3", "0,12") + '}';
    header.resize(header_size, ' ');
    const io::Tensor tensor = tensors_of(framed(header, bytes_of<float>({1, 2, 3}))).at("w");
    std::vector<float> two(2);
    tensor.read(1, two);
    EXPECT_EQ(two, (std::vector<float>{2, 3}));
    EXPECT_THROW(tensor.read(2, two), std::invalid_argument);
  }
}

TEST(Safetensors, ATypeThatCannotBeConvertedFailsOnlyWhenRead) {
  const auto tensors = tensors_of(file_of(entry("ids", "I64", "1", "0,8") + ',' + entry("q", "F4", "2", "8,9"), 9));
  EXPECT_TRUE(fails_with([&] { tensors.at("ids").floats(); }, {"\"ids\"", "I64"}));
}

TEST(Tensor, OwnsValuesOfItsShape) {
  const io::Tensor tensor("w", {2048}, std::vector<float>(2048, 1));
  EXPECT_EQ(tensor.floats(), std::vector<float>(2048, 1));
  EXPECT_TRUE(io::Tensor().floats().empty());
  EXPECT_THROW(io::Tensor("w", {2, 2}, {1}), std::invalid_argument);
}

TEST(Safetensors, MalformedFilesAreRefusedByCause) {
  const std::string a = entry("a", "F32", "1", "0,4");
  const std::pair<std::string, std::string> cases[] = {
      // Framing.
      {"", "too few"},
      {"GGUF\3" + std::string(30, 'x'), "not a safetensors file"},
      {std::string(7, 0) + "\2{}", "over the limit"},
      {bytes_of<uint64_t>({100'000'001}), "over the limit"},
      {bytes_of<uint64_t>({100'000'000}), "longer than the file"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {framed("[]", ""), "should be an object"},
      {framed("null", ""), "should be an object"},
      // Shapes and sizes.
      {file_of(entry("a", "F32", "1,1,1,1,1,1,1,1,1", "0,4"), 4), "\"a.shape\" has 9 numbers; the limit is 8"},
      {file_of(entry("a", "F32", "-1", "0,4"), 4), "\"a.shape[0]\" is negative"},
      {file_of(entry("a", "F32", "1.5", "0,6"), 6), "should be an integer"},
      {file_of(entry("a", "F32", "4294967296,4294967296", "0,0"), 0), "overflows"},
      {file_of(entry("a", "F32", "4611686018427387905", "0,4"), 4), "overflows"},
      {file_of(entry("a", "F32", "0,18446744073709551616", "0,0"), 0), "too large"},
      {file_of(entry("a", "F32", "4294967297", "0,4"), 4), "need 17179869188"},
      {file_of(entry("a", "F16", "3", "0,4"), 4), "has 4 bytes, but its shape and type need 6"},
      {file_of(entry("a", "F4", "3", "0,1"), 1), "whole number of bytes"},
      // Ranges.
      {file_of(entry("a", "F32", "1", "4,0"), 4), "ends before it begins"},
      {file_of(entry("a", "F32", "1000000000", "0,4000000000"), 4), "cut short"},
      {file_of(entry("a", "F32", "1", "18446744073709551611,18446744073709551615"), 4), "too large"},
      {file_of(a + ',' + entry("b", "F32", "1", "2,6"), 6), "\"b\" overlaps"},
      {file_of(a + ',' + entry("b", "F32", "1", "8,12"), 12), "\"b\" follows a gap of 4"},
      {file_of(a, 7), "last 3 bytes"},
      // Types.
      {file_of(entry("a", "F33", "1", "0,4"), 4), "unknown type, \"F33\""},
      {file_of(entry("a", "F32", "1", "4"), 4), "should be a pair"},
      {file_of(R"("a":{"dtype":-1,"shape":[],"data_offsets":[0,4]})", 4), "\"a.dtype\" should be a string"},
      {file_of(R"("a":{"dtype":"F32","data_offsets":[0,4]})", 4), "\"a.shape\" is missing"},
      {file_of(R"("a":3)", 0), "\"a\" should be an object"},
      {file_of(R"("__metadata__":{"step":1})", 0), "\"__metadata__.step\" should be a string"},
      // Names and text.
      {file_of(a + ',' + entry("a", "F32", "1", "4,8"), 8), "appears twice"},
      {file_of(entry("", "F32", "1", "0,4"), 4), "empty name"},
      {file_of(entry(std::string(1025, 'n'), "F32", "1", "0,4"), 4), "over 1024 bytes"},
      {file_of(entry("\xc0", "F32", "1", "0,4"), 4), "not UTF-8"},
      {file_of("\"a", 0), "never closed"},
      {file_of("\"a\":" + std::string(9999, '[') + std::string(9999, ']'), 0), "nests deeper"}};
  for (const auto& bad : cases) {
    EXPECT_TRUE(fails_with([&] { tensors_of(bad.first); }, {"w.safetensors: ", bad.second})) << bad.second;
  }
  EXPECT_NO_THROW(tensors_of(file_of(entry(std::string(1024, 'n'), "F32", "1,1,1,1,1,1,1,1", "0,4"), 4)));
}

TEST(Safetensors, AFileCutAtAnyByteIsRefused) {
  const std::string whole = file_of(entry("a", "F32", "2", "0,8") + ',' + entry("b", "F16", "", "8,10"), 10);
  EXPECT_EQ(tensors_of(whole).size(), 2);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with([&] { tensors_of(whole.substr(0, size)); }, {size < 8 ? "too few" : "cut short"})) << size;
  }
}

TEST(Weights, ShardsAreJoinedAndMustStayInTheFolder) {
  const TempFolder folder;
  folder.write("part/1.safetensors", file_of(entry("a", "F32", "1", "0,4"), 4));
  folder.write("part/2.safetensors", file_of(entry("b", "F16", "3", "0,6"), 6));
  const auto read = [&](const std::string& second) {
    folder.write("part/model.safetensors.index.json",
                 R"({"weight_map": {"a": "1.safetensors", "b": ")" + second + "\"}}");
    return io::read_weights(io::Repository(folder.path()), "part");
  };
  const io::Tensors tensors = read("2.safetensors");
  EXPECT_EQ(tensors.at("a").size() + tensors.at("b").size(), 4);
  EXPECT_TRUE(fails_with([&] { read("../part/2.safetensors"); }, {"weight_map.b", "outside the model"}));
  EXPECT_TRUE(fails_with([&] { read(folder.path() / "part/2.safetensors"); }, {"outside the model"}));
  EXPECT_TRUE(fails_with([&] { read("3.safetensors"); }, {"missing", "3.safetensors"}));
  EXPECT_TRUE(fails_with([&] { read("1.safetensors"); }, {"weight_map.b", "not in its shard"}));
}

}  // namespace
}  // namespace sextant::test
