#include "io/repository.h"

#include <array>
#include <ranges>

#include "io/hub/settings.h"
#include "mock_hub.h"

namespace sextant::test {
namespace {

namespace fs = std::filesystem;
using io::Repository;

TEST(Folder, FindsFilesAndCopiesThoseFound) {
  const TempFolder folder, copy;
  for (const char* name : {"config.json", "1_Pooling/config.json", "unused"}) folder.write(name, "[1]");
  const Repository model(folder.path());
  EXPECT_EQ(model.json("./config.json").dump(), "[1]");
  EXPECT_EQ(model.find("1_Pooling/config.json"), folder.path() / "1_Pooling/config.json");
  EXPECT_TRUE(model.has("unused"));
  EXPECT_FALSE(model.json("modules.json"));
  EXPECT_EQ(model.revision(), "");
  EXPECT_TRUE(std::ranges::equal(std::views::keys(model.found()), std::array{"1_Pooling/config.json", "config.json"}));

  model.copy_found(copy.path() / "new");
  EXPECT_EQ(read_file(copy.path() / "new/1_Pooling/config.json"), "[1]");
  EXPECT_EQ(std::distance(fs::directory_iterator(copy.path() / "new"), {}), 2);
  model.copy_found(folder.path());
  EXPECT_EQ(read_file(folder.path() / "config.json"), "[1]");
}

TEST(Folder, ACopyIsNeverAPartOrAMixture) {
  const TempFolder folder, copy;
  const Repository model(folder.path());
  for (const char* name : {"a", "z"}) folder.write(name, "new");
  EXPECT_TRUE(model.find("a") && model.find("z") && !model.find("modules.json"));
  const fs::path stray = copy.write("modules.json", "");
  EXPECT_TRUE(fails_with([&] { model.copy_found(copy.path()); }, {stray, "empty folder"}));
  fs::remove(stray);
  fs::remove(folder.path() / "z");
  EXPECT_THROW(model.copy_found(copy.path()), std::runtime_error);
  EXPECT_TRUE(fs::is_empty(copy.path()));
}

TEST(Folder, ACopyNeitherReplacesNorHidesAnotherModel) {
  const TempFolder folder;
  const Repository model(folder.path());
  for (const char* name : {"config.json", "model.safetensors"}) {
    folder.write(name, "ours");
    EXPECT_TRUE(model.find(name));
  }
  for (const char* name : {"config.json", "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"}) {
    const TempFolder copy;
    const fs::path theirs = copy.write(name, "mine");
    EXPECT_TRUE(fails_with([&] { model.copy_found(copy.path()); }, {theirs, "empty folder"}));
    EXPECT_EQ(read_file(theirs), "mine");
    EXPECT_EQ(std::distance(fs::directory_iterator(copy.path()), {}), 1);
  }
  const TempFolder copy;
  copy.write("notes.txt", "mine");
  model.copy_found(copy.path());
  copy.write("pytorch_model.bin", "mine");
  fs::remove(copy.path() / "config.json");
  model.copy_found(copy.path());
  EXPECT_EQ(std::distance(fs::directory_iterator(copy.path()), {}), 4);
}

TEST(Folder, ACopyOfPickledWeightsIsNotMixedWithOthers) {
  const TempFolder folder;
  folder.write("pytorch_model.bin", "ours");
  const Repository model(folder.path());
  EXPECT_TRUE(!model.find("model.safetensors") && model.find("pytorch_model.bin"));
  for (const char* name : {"model.safetensors", "pytorch_model.bin.index.json"}) {
    const TempFolder copy;
    const fs::path theirs = copy.write(name, "mine");
    EXPECT_TRUE(fails_with([&] { model.copy_found(copy.path()); }, {theirs, "empty folder"}));
  }
}

TEST(Folder, RefusesWhatIsNotInIt) {
  const TempFolder folder;
  const Repository model(folder.path());
  for (const char* name : {"../x", "a/../../x", "/x", "", "a\\b"}) {
    EXPECT_TRUE(fails_with([&] { model.find(name); }, {"outside the model"})) << name;
  }
  fs::create_symlink("gone", folder.path() / "modules.json");
  EXPECT_TRUE(fails_with([&] { model.json("modules.json"); }, {"modules.json", "link"}));
  EXPECT_TRUE(fails_with([&] { Repository(folder.write("model.safetensors", "")); }, {"is a file", "folder"}));
}

class Cache : public Hub {
 protected:
  /// As huggingface_hub leaves a model of which it fetched config.json alone.
  Cache() {
    write("refs/main", kCommit);
    write(std::string("snapshots/") + kCommit + "/config.json", kConfig.contents);
  }
  void TearDown() override { EXPECT_TRUE(server_.requests().empty()); }
};

TEST_F(Cache, AListingTellsWhatIsAbsent) {
  write(std::string("trees/") + kCommit + ".json",
        R"({"format_version": 1, "files": {"config.json": {}, "x.bin": {}}})");
  const Repository model(kModel);
  EXPECT_EQ(model.json("config.json")["width"].integer(), 4);
  EXPECT_FALSE(model.find("modules.json"));
  EXPECT_TRUE(model.has("x.bin"));
  EXPECT_TRUE(fails_with([] { Repository(kModel, {.offline = true}).find("x.bin"); }, {"x.bin", "never fetched"}));
}

TEST_F(Cache, OfflineAHalfFetchedModelIsNotTakenForAWholeOne) {
  environment_.set("HF_HUB_OFFLINE", "True");
  write(std::string(".no_exist/") + kCommit + "/vocab.txt", "");
  write(std::string("trees/") + kCommit + ".json", R"({"format_version": 1, "fil)");
  fs::create_symlink("../../blobs/gone", cached("snapshots") / kCommit / "tokenizer.json");
  for (const std::string& name : {std::string(kModel), std::string("acme/tiny@") + kCommit}) {
    const Repository model(name);
    EXPECT_TRUE(model.find("config.json"));
    EXPECT_FALSE(model.has("vocab.txt"));
    for (const char* file : {"modules.json", "tokenizer.json"}) {
      EXPECT_TRUE(fails_with([&] { model.json(file); }, {file, "never fetched", "offline"}));
      EXPECT_TRUE(fails_with([&] { model.has(file); }, {file, "never fetched"}));
    }
  }
  EXPECT_TRUE(fails_with([] { Repository("acme/other"); }, {"acme/other", "not in the cache", "offline"}));
}

TEST_F(Cache, APathIsNeverSentToTheHub) {
  const fs::path before = fs::current_path();
  fs::current_path(home_.path());
  for (const char* name : {"./model", "../no-model-here", "/no/model", "~/model", "a/b/c", "model/", "my model", "a--b",
                           "C:\\model", "hub/typo", "acme/tiny@../../x", "acme/tiny@"}) {
    EXPECT_TRUE(fails_with([&] { Repository{name}; }, {"there is no folder", name}));
  }
  fs::current_path(before);
}

TEST_F(Cache, ThatOfSentenceTransformersIsReadToo) {
  environment_.set("SENTENCE_TRANSFORMERS_HOME", home_.path() / "empty");
  EXPECT_TRUE(Repository(kModel).find("config.json"));
  environment_.set("SENTENCE_TRANSFORMERS_HOME", home_.path() / "hub");
  environment_.set("HF_HUB_CACHE", home_.path() / "empty");
  EXPECT_TRUE(Repository(kModel).find("config.json"));
  EXPECT_TRUE(Repository(std::string("acme/tiny@") + kCommit).find("config.json"));
}

TEST_F(Cache, ThatTakesNoPinStillLoads) {
  write("refs/.sextant", "a file where a folder should be");
  EXPECT_TRUE(Repository(kModel).find("config.json"));
}

TEST_F(Cache, IsWhereHuggingfaceHubKeepsIt) {
  environment_.set("HF_HOME", "");
  environment_.set("XDG_CACHE_HOME", "");
  const std::array<std::string, 3> steps[] = {{"HOME", "/me", "/me/.cache/huggingface/hub"},
                                              {"XDG_CACHE_HOME", "/xdg", "/xdg/huggingface/hub"},
                                              {"HF_HOME", "~/hf", "/me/hf/hub"},
                                              {"HUGGINGFACE_HUB_CACHE", "$HOME/a$", "/me/a$"},
                                              {"HF_HUB_CACHE", "${XDG_CACHE_HOME}b/$NOT_SET_", "/xdgb/$NOT_SET_"}};
  for (const auto& [name, value, expected] : steps) {
    environment_.set(name, value);
    EXPECT_EQ(io::HubSettings().cache, expected);
  }
}

#ifndef SEXTANT_HUB
TEST_F(Cache, ABuildThatCannotDownloadSaysSo) {
  EXPECT_TRUE(fails_with([] { Repository(kModel).find("modules.json"); }, {"SEXTANT_HUB", "hf download acme/tiny"}));
}
#endif

}  // namespace
}  // namespace sextant::test
