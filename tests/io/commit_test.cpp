// Which commit a name stands for, and how long the hub's answers are believed.
#ifdef SEXTANT_HUB

#include <fmt/format.h>

#include <ctime>

#include "io/repository.h"
#include "mock_hub.h"

namespace sextant::test {
namespace {

namespace fs = std::filesystem;
using io::Repository;

class Commit : public Hub {
 protected:
  static Repository whole(io::HubOptions options = {}) {
    Repository model(kModel, std::move(options));
    EXPECT_TRUE(model.find("config.json") && model.find("model.safetensors"));
    return model;
  }
  /// Opens the model with a reader that refuses the first commit, and gives the commit that it took.
  static std::string open_mended(io::HubOptions options = {}) {
    std::string taken;
    Repository::open(kModel, std::move(options), [&](const Repository& model) {
      if (model.json("config.json")["width"]) throw std::runtime_error("too wide");
      taken = model.revision();
    });
    return taken;
  }
  void withhold_pooling(const Reply& instead) {
    tamper([instead](const Request& request, Reply& reply) {
      if (request.path.ends_with("b.json")) reply = instead;
    });
  }
  static bool has_pooling(io::HubOptions options = {}) {
    return Repository(kModel, std::move(options)).find("1_Pooling/a b.json").has_value();
  }
  static void copy_all(const fs::path& folder, io::HubOptions options = {}) {
    const Repository model = whole(std::move(options));
    model.find("1_Pooling/a b.json");
    EXPECT_FALSE(model.has("vocab.txt"));
    model.copy_found(folder);
  }
};

TEST_F(Commit, StaysWhenAnotherProgramMovesTheBranch) {
  for (const bool filled_by_another : {false, true}) {
    whole();
    if (filled_by_another) {
      fs::remove_all(cached("refs/.sextant"));
      write("refs/main", kCommit);
      whole();
    }
    moved_ = true;
    write("refs/main", kLaterCommit);
    const size_t requests = server_.requests().size();
    EXPECT_EQ(whole().revision(), kCommit);
    EXPECT_EQ(whole({.offline = true}).revision(), kCommit);
    EXPECT_EQ(server_.requests().size(), requests);
  }
}

TEST_F(Commit, MovesOnlyOnceAnUpdateHasEnded) {
  whole();
  moved_ = true;
  const Repository latest = whole({.update = true});
  EXPECT_EQ(whole().revision(), kCommit);
  latest.pin();
  EXPECT_EQ(whole({.offline = true}).revision(), kLaterCommit);
  EXPECT_EQ(read_file(cached("refs/main")), kCommit);
  EXPECT_TRUE(fails_with([] { whole({.offline = true, .update = true}); }, {"cannot be updated", "offline"}));
}

TEST_F(Commit, AnUpdateReplacesOnlyACopyThatTheCacheStillHas) {
  const fs::path copy = home_.path() / "copy";
  whole().copy_found(copy);
  moved_ = true;
  const Repository named(fmt::format("{}@{}", kModel, kLaterCommit));
  EXPECT_TRUE(named.find("config.json"));
  EXPECT_TRUE(fails_with([&] { named.copy_found(copy); }, {"config.json", "only an update"}));
  whole({.update = true}).copy_found(copy);
  EXPECT_EQ(read_file(copy / "config.json"), kPooling.contents);
  const fs::path tuned = home_.write("copy/model.safetensors", "fine-tuned");
  EXPECT_TRUE(fails_with([&] { whole({.update = true}).copy_found(copy); }, {tuned, "empty folder"}));
  EXPECT_EQ(read_file(tuned), "fine-tuned");
}

TEST_F(Commit, ARefusalEndsWithItsCause) {
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(fails_with([] { open_mended(); }, {"too wide"}));
  moved_ = true;
  EXPECT_TRUE(fails_with([] { open_mended({.offline = true}); }, {"too wide", kCommit, "fetch --update"}));
  EXPECT_EQ(open_mended(), kLaterCommit);
  EXPECT_EQ(open_mended({.offline = true}), kLaterCommit);
}

TEST_F(Commit, OneThatMayHaveRunIsNotLeftUnasked) {
  whole();
  moved_ = true;
  EXPECT_TRUE(fails_with([] { open_mended(); }, {"too wide", kCommit, "fetch --update"}));
}

TEST_F(Commit, AnUnprovenAbsenceIsAskedAboutAgain) {
  for (const Reply& reply : {Reply{404}, Reply{404, {{"X-Error-Code", "EntryNotFound"}}}}) {
    fs::remove_all(cached(""));
    withhold_pooling(reply);
    EXPECT_FALSE(has_pooling());
    EXPECT_FALSE(has_pooling());
    EXPECT_FALSE(fs::exists(cached(".no_exist")));
    withhold_pooling({503});
    EXPECT_FALSE(has_pooling());
    tamper({});
    EXPECT_FALSE(has_pooling({.offline = true}));
    EXPECT_TRUE(has_pooling());
  }
}

TEST_F(Commit, ASingleBare404DecidesNothing) {
  tamper([count = 0](const Request& request, Reply& reply) mutable {
    if (request.path.ends_with("b.json") && count++ == 0) reply = {404};
  });
  EXPECT_TRUE(has_pooling());
}

TEST_F(Commit, ALastingBare404IsBelievedForAWhile) {
  whole();
  const auto unserved = [&](int first_ago, int last_ago) {
    const std::time_t now = std::time(nullptr);
    write(fmt::format(".unserved/{}/1_Pooling/a b.json", kCommit),
          fmt::format("{} {}", now - first_ago, now - last_ago));
  };
  const size_t requests = server_.requests().size();
  unserved(7200, 3600);
  EXPECT_FALSE(has_pooling());
  EXPECT_EQ(server_.requests().size(), requests);
  unserved(9'000'000, 90'000);
  EXPECT_TRUE(has_pooling());
}

TEST_F(Commit, ACopyDoesNotTrustABare404FromAServerThatCanProveAnAbsence) {
  const fs::path copy = home_.path() / "copy";
  withhold_pooling({404});
  EXPECT_TRUE(fails_with([&] { copy_all(copy); }, {"a b.json", "bare 404", "nothing was copied"}));
  EXPECT_TRUE(fails_with([&] { copy_all(copy, {.offline = true}); }, {"a b.json", "bare 404"}));
  EXPECT_FALSE(fs::exists(copy));
  tamper({});
  copy_all(copy);
  EXPECT_EQ(read_file(copy / "1_Pooling/a b.json"), kPooling.contents);
}

TEST_F(Commit, TheListOfFilesSettlesABare404) {
  const auto mirror = [&](const char* listed) {
    fs::remove_all(cached(""));
    tamper([listed](const Request& request, Reply& reply) {
      if (reply.status != 200 || request.path.ends_with("b.json")) reply = {404};
      if (listed == nullptr || request.path != fmt::format("/api/models/{}/revision/{}", kModel, kCommit)) return;
      reply = {200, {}, fmt::format(R"({{"sha": "{}", "siblings": [{{"rfilename": "{}"}}]}})", kCommit, listed)};
    });
  };
  const fs::path copy = home_.path() / "copy";
  std::string logged;
  const io::HubOptions options{.log = [&](std::string_view message) { logged += message; }};
  mirror("1_Pooling/a b.json");
  EXPECT_TRUE(fails_with([&] { has_pooling(); }, {"should have", "a b.json"}));
  mirror("config.json");
  copy_all(copy, options);
  EXPECT_EQ(logged, "");
  mirror(nullptr);
  copy_all(copy, options);
  EXPECT_TRUE(logged.contains("a b.json"));
}

TEST_F(Commit, ACopyAsksAgainAboutABelieved404) {
  whole();
  write(fmt::format(".unserved/{}/1_Pooling/a b.json", kCommit), fmt::format("1 {}", std::time(nullptr)));
  const fs::path copy = home_.path() / "copy";
  EXPECT_TRUE(fails_with([&] { copy_all(copy); }, {"a b.json", "try again"}));
  copy_all(copy);
  EXPECT_EQ(read_file(copy / "1_Pooling/a b.json"), kPooling.contents);
}

TEST_F(Commit, AnUpdateMendsAWrongNoteOfAbsence) {
  whole();
  write(fmt::format(".no_exist/{}/1_Pooling/a b.json", kCommit), "");
  EXPECT_FALSE(has_pooling());
  EXPECT_TRUE(has_pooling({.update = true}));
  EXPECT_TRUE(has_pooling({.offline = true}));
}

}  // namespace
}  // namespace sextant::test

#endif
