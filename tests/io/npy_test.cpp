#include "io/npy.h"

#include <fmt/format.h>

#include "support/support.h"

namespace sextant::test {
namespace {

Array array_of(const std::string& bytes) { return io::read_npy(TempFolder().write("a.npy", bytes)); }

std::string npy_file(const std::string& type, const std::string& shape, size_t data) {
  const std::string dict = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}\n", type, shape);
  return "\x93NUMPY\1" + std::string{0, static_cast<char>(dict.size()), 0} + dict + std::string(data, 0);
}

TEST(Npy, ReadsWhatNumpyWrote) {
  std::vector<float> expected(24);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<float>(i) - 5;
  for (const char* name : {"f4", "f2", "f8-fortran", "i1", "i8-version2"}) {
    const Array array = io::read_npy(fixture(fmt::format("npy/{}.npy", name)));
    EXPECT_EQ(array.shape, (std::vector<size_t>{2, 3, 4})) << name;
    EXPECT_EQ(array.values, expected) << name;
  }
}

TEST(Npy, WritesTheHeaderThatNumpyWrites) {
  using Shape = std::vector<size_t>;
  EXPECT_EQ(io::npy_header(Shape{2, 3, 4}), read_file(fixture("npy/f4.npy")).substr(0, 128));
  EXPECT_EQ(io::npy_header(Shape{SIZE_MAX, SIZE_MAX}).size(), 128);
  EXPECT_TRUE(io::npy_header(Shape{3}).contains("(3,)"));
  EXPECT_EQ(array_of(io::npy_header(Shape{0, 7})).shape, (Shape{0, 7}));
}

TEST(Npy, MalformedFilesAreRefusedByCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"PK\3\4 an .npz archive", "not a .npy file"},
      {"\x93NUMPY\x09 xxxx", "version 9"},
      {"\x93NUMPY\2 \xff\xff\xff\xff", "over the limit"},
      {npy_file("'>f4'", "(1,)", 4), "little-endian"},
      {npy_file("'|O'", "(1,)", 8), "\"|O\""},
      {npy_file("[('a', '<f4')]", "(1,)", 4), "float or integer"},
      {npy_file("'<f4'", "()", 4), "1 to 8 axes"},
      {npy_file("'<f4'", "(1,1,1,1,1,1,1,1,1)", 4), "1 to 8 axes"},
      {npy_file("'<f4'", "(-1,)", 4), "negative"},
      {npy_file("'<f4'", "(4611686018427387905,)", 4), "overflows"},
      {npy_file("'<f4'", "(1000000, 1000000)", 4), "needs 4000000000000 bytes"},
      {npy_file("'<f4'", "(1,)", 5), "the file has 5"},
      {npy_file("open('x')", "(1,)", 4), "not valid"}};
  for (const auto& bad : cases) EXPECT_TRUE(fails_with([&] { array_of(bad.first); }, {"a.npy", bad.second}));
}

TEST(Npy, AFileCutAtAnyByteIsRefused) {
  const std::string whole = read_file(fixture("npy/i1.npy"));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with([&] { array_of(whole.substr(0, size)); }, {"a.npy"})) << size;
  }
}

}  // namespace
}  // namespace sextant::test
