// The files are those that tests/reference/make_torch_files.py had torch.save write.
#include "io/torch_file.h"

#include "io/weights.h"
#include "support/support.h"

namespace sextant::test {
namespace {

using namespace std::string_literals;

std::string saved(const std::string& name) { return read_file(fixture("../fuzz/cases/torch_file/" + name)); }

io::Tensors read_bytes(std::string_view bytes) {
  const TempFolder folder;
  return io::read_torch_file(folder.write("pytorch_model.bin", bytes));
}

std::string with(std::string bytes, const std::string& from, const std::string& to) {
  return bytes.replace(bytes.rfind(from), from.size(), to);
}

void expect_same(const io::Tensors& actual, const io::Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    EXPECT_EQ(actual.at(name).shape(), tensor.shape()) << name;
    EXPECT_TRUE(name == "position_ids" || actual.at(name).floats() == tensor.floats()) << name;
  }
}

TEST(TorchFile, GivesTorchsValuesForEveryKindOfView) {
  for (const char* form : {"good-zipped", "good-older", "good-repacked"}) {
    const io::Tensors tensors = read_bytes(saved(form));
    expect_same(tensors, io::read_safetensors(fixture("torch/views.safetensors")));
    EXPECT_TRUE(fails_with([&] { tensors.at("position_ids").floats(); }, {"position_ids", "I64"}));
  }
}

TEST(TorchFile, RefusesAnythingElseByName) {
  const std::string older = saved("good-older"), zipped = saved("good-zipped"), start = older.substr(0, 15);
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {saved("bad-command-zipped"), {"pytorch_model.bin", "posix.system", "runs no code"}},
      {saved("bad-command-older"), {"posix.system"}},
      {saved("bad-module"), {"torch.nn.modules.linear.Identity"}},
      {saved("bad-nested"), {"state_dict", "not a plain tensor"}},
      {saved("bad-float"), {"BINFLOAT"}},
      {saved("bad-protocol"), {"protocol 4"}},
      {saved("bad-expanded"), {"not contiguous", "limit"}},
      {saved("bad-compressed"), {"compressed"}},
      {start + "(ios\nsystem\n.", {"INST"}},
      {start + std::string(2'000'000, '('), {"limit", "steps"}},
      {start + "X\xff\xff\xff\x7f", {"limit", "strings"}},
      {start + "h\1.", {"malformed"}},
      {start + "M\xe9\3.N.}q\0X\1\0\0\0ah\0s."s, {"\"a\" is not a plain tensor"}},  // a dict that holds itself
      {with(older, "K\2K\3K\4\x87", "K\3K\3K\4\x87"), {"reaches past", "24 values"}},
      {with(zipped, "little", "big   "), {"big-endian"}},
      {with(zipped, "data/1", "data/0"), {"two entries"}},
      {with(zipped, "data/1", "data/x"), {"bias", "missing"}},
      {"version https://git-lfs.github.com/spec/v1\n", {"Git LFS"}},
      {"", {"neither a zip"}},
  };
  for (const auto& each : cases) EXPECT_TRUE(fails_with([&] { read_bytes(each.first); }, each.second));
}

TEST(TorchFile, RefusesAFileThatIsCutShort) {
  const TempFolder folder;
  for (const char* form : {"good-zipped", "good-older"}) {
    const std::string whole = saved(form);
    const auto file = folder.write("pytorch_model.bin", whole);
    const size_t unused = whole.starts_with("PK") ? 10 : 0;  // ZIP64's records repeat the last fields
    for (size_t size = whole.size() - unused; size-- > 15;) {
      std::filesystem::resize_file(file, size);
      EXPECT_TRUE(fails_with([&] { io::read_torch_file(file); }, {"cut short"})) << size;
    }
  }
}

TEST(Weights, PickledOnesAreReadOnlyWithoutSafetensors) {
  for (const char* module : {"", "2_Dense", "3_Dense"}) {
    expect_same(io::read_weights(io::Repository(fixture("torch/embedder")), module),
                io::read_weights(io::Repository(fixture("models/embedder")), module));
  }
  const TempFolder folder;
  const auto read = [&] { return io::read_weights(io::Repository(folder.path())); };
  EXPECT_TRUE(fails_with(read, {"no weights", "model.safetensors", "pytorch_model.bin"}));
  folder.write("pytorch_model.bin", saved("bad-command-zipped"));
  folder.write("model.safetensors", read_file(fixture("torch/views.safetensors")));
  EXPECT_TRUE(read().contains("block"));
}

}  // namespace
}  // namespace sextant::test
