// Files that claim far more than they hold, read in a process with little memory and time.
#include <sys/resource.h>
#include <unistd.h>

#include "io/npy.h"
#include "io/safetensors.h"
#include "support/support.h"

namespace sextant::test {
namespace {

[[noreturn]] void exit_with_refusal(const std::function<void()>& read, const std::string& cause) {
  const rlimit seconds = {2, 2};
  setrlimit(RLIMIT_CPU, &seconds);
#ifndef __SANITIZE_ADDRESS__  // which reserves terabytes
  const rlimit memory = {128 << 20, 128 << 20};
  setrlimit(RLIMIT_DATA, &memory);
#endif
  _exit(fails_with(read, {cause}) ? 0 : 1);
}

void expect_cheap_refusal(const std::function<void()>& read, const std::string& cause) {
  EXPECT_EXIT(exit_with_refusal(read, cause), testing::ExitedWithCode(0), "") << cause;
}

TEST(LimitsDeathTest, RefusalsCostLittleMemoryAndTime) {
  const TempFolder folder;
  const auto sparse = [&](const std::string& start, uintmax_t size) {
    auto file = folder.write("file", start);
    std::filesystem::resize_file(file, size);
    return file;
  };
  expect_cheap_refusal([&] { io::Json::load(sparse("[", (256 << 20) + 1)); }, "over the limit of 268435456");
  expect_cheap_refusal([&] { io::Json::parse(std::string(1 << 20, '['), "x"); }, "JSON");
  expect_cheap_refusal([&] { io::read_safetensors(sparse("\xff\xff\xff\x3f", 1 << 30)); }, "over the limit");
  const std::vector<size_t> shape = {1 << 20, 1 << 20};
  expect_cheap_refusal([&] { io::read_npy(sparse(io::npy_header(shape), 1 << 30)); }, "needs 4398046511104 bytes");
}

}  // namespace
}  // namespace sextant::test
