#ifdef SEXTANT_HUB

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <utility>

#include "io/file.h"
#include "io/repository.h"
#include "mock_hub.h"

namespace {
std::atomic<int> flock_error = 0;
}  // namespace

/// Takes the place of the C library's, to play a file system that has no locks.
extern "C" int flock(int descriptor,
                     int operation) noexcept {  // NOLINT(readability-inconsistent-declaration-parameter-name)
  if (flock_error == 0) return static_cast<int>(syscall(SYS_flock, descriptor, operation));
  errno = flock_error;
  return -1;
}

namespace sextant::test {
namespace {

namespace fs = std::filesystem;
using io::Repository;

class Download : public Hub {
 protected:
  static std::string weights(io::HubOptions options = {}) {
    return read_file(Repository(kModel, std::move(options)).find("model.safetensors").value());
  }
  static testing::AssertionResult refused(const std::vector<std::string>& parts) {
    return fails_with([] { weights(); }, parts);
  }
  /// Alters the replies to GET, and tells `change` how many came before.
  void tamper_with_bodies(const std::function<void(int, Reply&)>& change) {
    tamper([change, count = 0](const Request& request, Reply& reply) mutable {
      if (request.method == "GET") change(count++, reply);
    });
  }
  std::vector<std::string> ranges() const {
    std::vector<std::string> asked;
    for (const Request& request : server_.requests("GET")) asked.push_back(request.range);
    return asked;
  }
  bool nothing_is_taken_for_whole() const {
    return !fs::exists(cached("blobs/" + kWeights.hash)) && fails_with([] { weights({.offline = true}); }, {"offline"});
  }
};

TEST_F(Download, FillsTheCacheAsHuggingfaceHubLaysItOut) {
  std::vector<uint64_t> progress;
  EXPECT_EQ(weights({.on_download = [&](auto, uint64_t done, uint64_t total) { progress = {done, total}; }}),
            kWeights.contents);
  EXPECT_EQ(progress, (std::vector<uint64_t>{26, 26}));
  const Repository model(kModel);
  EXPECT_EQ(model.revision(), kCommit);
  EXPECT_EQ(read_file(cached("refs/main")), kCommit);
  EXPECT_EQ(fs::read_symlink(cached("snapshots") / kCommit / "model.safetensors"), "../../blobs/" + kWeights.hash);
  EXPECT_EQ(fs::read_symlink(model.find("1_Pooling/a b.json").value()), "../../../blobs/" + kPooling.hash);
  EXPECT_FALSE(model.find("modules.json"));
  EXPECT_EQ(read_file(cached(".no_exist") / kCommit / "modules.json"), "");
}

TEST_F(Download, ASecondStartMakesNoRequest) {
  const auto start = [] {
    const Repository model(kModel);
    EXPECT_EQ(model.json("config.json")["width"].integer(), 4);
    EXPECT_FALSE(model.json("modules.json"));
    EXPECT_FALSE(model.has("vocab.txt"));
    EXPECT_TRUE(model.has("model.safetensors"));
  };
  start();
  EXPECT_EQ(server_.requests("GET").size(), 1);  // has() fetched nothing
  const size_t requests = server_.requests().size();
  start();
  EXPECT_EQ(server_.requests().size(), requests);
}

TEST_F(Download, ASideFileIsFetchedAndCopiedButNotListed) {
  const Repository model(kModel);
  EXPECT_EQ(model.side_json("config.json")["width"].integer(), 4);
  EXPECT_FALSE(model.has_side_file("adapter_config.json"));
  EXPECT_TRUE(model.found().empty());
  model.copy_found(home_.path() / "copy");
  EXPECT_EQ(read_file(home_.path() / "copy/config.json"), kConfig.contents);
}

TEST_F(Download, ASideFileIsAbsentWhileTheHubCannotBeAsked) {
  weights();
  const size_t before = server_.requests().size();
  EXPECT_FALSE(Repository(kModel, {.offline = true}).side_json("config.json"));
  tamper([](const Request&, Reply& reply) { reply = {503}; });
  const Repository model(kModel);
  EXPECT_FALSE(model.side_json("config.json"));
  EXPECT_FALSE(model.has_side_file("adapter_config.json"));
  EXPECT_EQ(server_.requests().size(), before + 1);
  tamper({});
  EXPECT_TRUE(Repository(kModel).side_json("config.json"));
}

TEST_F(Download, FilesComeFromOneCommitOfTheRevision) {
  EXPECT_TRUE(Repository("acme/tiny@refs/pr/1").find("model.safetensors"));
  EXPECT_EQ(read_file(cached("refs/refs/pr/1")), kCommit);
  EXPECT_TRUE(server_.requests("GET").at(0).path.contains(kCommit));
  EXPECT_TRUE(fails_with([] { Repository("acme/tiny@v9"); }, {"v9", "no such revision"}));
}

TEST_F(Download, TheTokenNeverFollowsARedirectToAnotherPort) {
  environment_.set("HF_TOKEN", "secret");
  const MockServer store([](const Request&) { return Reply{200, {{"ETag", "\"not-a-hash\""}}, kWeights.contents}; });
  tamper([&](const Request& request, Reply& reply) {
    if (!request.path.ends_with("safetensors")) return;
    reply = {302,
             {{"Location", store.url() + "/blob"}, {"X-Repo-Commit", kCommit}, {"X-Linked-Etag", kWeights.hash}},
             "moved"};
  });
  EXPECT_EQ(weights(), kWeights.contents);
  ASSERT_EQ(store.requests().size(), 2);  // a HEAD for the size, and the GET
  for (const Request& request : store.requests()) EXPECT_EQ(request.authorization, "");
  for (const Request& request : server_.requests()) EXPECT_EQ(request.authorization, "Bearer secret");
}

TEST_F(Download, ALargeFileIsDescribedByItsRedirect) {
  const MockServer store([](const Request&) { return Reply{200, {}, kWeights.contents}; });
  tamper([&](const Request&, Reply& reply) {
    reply = {302,
             {{"Location", store.url()},
              {"X-Repo-Commit", kCommit},
              {"X-Linked-Etag", '"' + kWeights.hash + '"'},
              {"X-Linked-Size", "26"}}};
  });
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_TRUE(store.requests("HEAD").empty());
}

TEST_F(Download, ARenamedModelIsFollowedWithTheTokenFromItsFile) {
  home_.write("token", "stored\n");
  tamper([](const Request& request, Reply& reply) {
    if (request.path.starts_with("/old/")) reply = {307, {{"Location", "/acme/tiny" + request.path.substr(4)}}};
  });
  EXPECT_EQ(Repository("old").json("config.json")["width"].integer(), 4);
  for (const Request& request : server_.requests()) EXPECT_EQ(request.authorization, "Bearer stored");
  environment_.set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes");
  weights();
  EXPECT_EQ(server_.requests().back().authorization, "");
}

TEST_F(Download, RedirectsEndAndStayOnTheWeb) {
  tamper([](const Request& request, Reply& reply) { reply = {302, {{"Location", request.path}}}; });
  EXPECT_TRUE(refused({"too many redirects"}));
  const std::string local = "file://" + home_.write("local", kWeights.contents).string();
  tamper_with_bodies([&](int, Reply& reply) { reply = {302, {{"Location", local}}}; });
  EXPECT_TRUE(refused({"Unsupported protocol"}));
}

TEST_F(Download, ACutConnectionResumesForAsLongAsItGains) {
  tamper_with_bodies([](int, Reply& reply) { reply.cut_after = 4; });
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_EQ(ranges(),
            (std::vector<std::string>{"", "bytes=4-", "bytes=8-", "bytes=12-", "bytes=16-", "bytes=20-", "bytes=24-"}));
}

TEST_F(Download, AServerThatIgnoresRangesStartsAgain) {
  tamper_with_bodies([](int earlier, Reply& reply) { reply = {200, {}, kWeights.contents, earlier == 0 ? 9U : 26U}; });
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_EQ(ranges().size(), 2);
}

TEST_F(Download, TheNextRunGoesOnFromWhereOneStopped) {
  tamper_with_bodies([](int earlier, Reply& reply) { reply.cut_after = earlier == 0 ? 10 : 26; });
  const auto interrupt = [](auto...) { throw std::runtime_error("interrupted"); };
  EXPECT_TRUE(fails_with([&] { weights({.on_download = interrupt}); }, {"interrupted"}));
  EXPECT_TRUE(nothing_is_taken_for_whole());
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_EQ(ranges(), (std::vector<std::string>{"", "bytes=10-"}));
}

TEST_F(Download, ADamagedPartialFileIsReplaced) {
  for (const size_t size : {5, 26, 40}) {
    fs::remove_all(cached(""));
    write("blobs/" + kWeights.hash + ".incomplete", std::string(size, '?'));
    EXPECT_EQ(weights(), kWeights.contents);
  }
}

TEST_F(Download, WrongContentsAreDiscarded) {
  tamper_with_bodies([](int, Reply& reply) { reply.body[3] ^= 1; });
  EXPECT_TRUE(refused({"model.safetensors", "hash", kWeights.hash}));
  EXPECT_TRUE(fails_with([] { Repository(kModel).find("config.json"); }, {"hash", kConfig.hash}));
  EXPECT_TRUE(fs::is_empty(cached("blobs")));
  tamper_with_bodies([](int, Reply& reply) { reply.body += "more"; });
  EXPECT_TRUE(refused({"more than its 26 bytes"}));
  EXPECT_TRUE(nothing_is_taken_for_whole());
}

TEST_F(Download, HeadersThatBecomePathsMustBeHashes) {
  tamper([](const Request&, Reply& reply) { reply.headers["X-Repo-Commit"] = "../elsewhere"; });
  EXPECT_TRUE(refused({"names no commit"}));
  tamper([](const Request&, Reply& reply) { reply.headers["ETag"] = "../elsewhere"; });
  EXPECT_TRUE(refused({"could not be checked"}));
  EXPECT_TRUE(server_.requests("GET").empty());
}

TEST_F(Download, RefusalsAreExplainedAndNotRetried) {
  const std::pair<Reply, const char*> cases[] = {
      {{401}, "set HF_TOKEN (HTTP 401)"},
      {{403, {{"X-Error-Code", "GatedRepo"}}}, "gated"},
      {{404, {{"X-Error-Code", "RepoNotFound"}}}, "no such folder or public"},
      {{429, {{"Retry-After", "3600"}}}, "try again in 3600 s"},
      {{429, {{"RateLimit", R"("resolvers";r=0;t=900)"}}}, "901 s, or set HF_TOKEN"},
      {{403}, "or a proxy before it, refuses access"},
      {{403, {{"X-Error-Message", "Access to this resource is disabled."}}}, "resource is disabled"}};
  for (const auto& refusal : cases) {
    const size_t before = server_.requests().size();
    tamper([&](const Request&, Reply& reply) { reply = refusal.first; });
    EXPECT_TRUE(refused({kModel, refusal.second}));
    EXPECT_EQ(server_.requests().size(), before + 1);
  }
  EXPECT_FALSE(fs::exists(cached("")));
}

TEST_F(Download, ABusyServerIsRetriedAFewTimes) {
  for (const int status : {429, 503}) {
    fs::remove_all(cached(""));
    const Reply busy = {status, {{"Retry-After", "0"}}, "busy"};
    const size_t before = server_.requests().size();
    tamper([&](const Request&, Reply& reply) { reply = busy; });
    EXPECT_TRUE(refused({"HTTP " + std::to_string(status)}));
    EXPECT_EQ(server_.requests().size(), before + 5);
    tamper([&, count = 0](const Request&, Reply& reply) mutable {
      if (++count % 3 != 0) reply = busy;
    });
    EXPECT_EQ(weights(), kWeights.contents);
  }
}

TEST_F(Download, TheRateLimitIsWaitedOut) {
  using Clock = std::chrono::steady_clock;
  // The limit outlasts the retries that a busy server gets.
  tamper([reset = Clock::now() + std::chrono::milliseconds(4500)](const Request&, Reply& reply) {
    if (Clock::now() < reset) reply = {429, {{"RateLimit", R"("resolvers"; r=0; t=4)"}}};
  });
  std::string notice;
  EXPECT_EQ(weights({.log = [&](std::string_view message) { notice = message; }}), kWeights.contents);
  EXPECT_TRUE(notice.starts_with("waiting 5 s")) << notice;
}

TEST_F(Download, ARefusalNamesTheServerThatGaveIt) {
  std::atomic<int> status = 403;
  const MockServer store([&](const Request&) { return Reply{status}; });
  tamper_with_bodies([&](int, Reply& reply) { reply = {302, {{"Location", store.url() + "/blob"}}}; });
  EXPECT_TRUE(refused({store.url(), "firewall", "HTTP 403"}));
  status = 401;
  EXPECT_TRUE(refused({store.url(), "goes only to HF_ENDPOINT"}));
}

TEST_F(Download, ANameWithoutItsOwnerIsFoundAsInSentenceTransformers) {
  const auto serve_as = [&](const std::string& owner, int other_status = 404) {
    tamper([=, this](Request request, Reply& reply) {
      const bool served = request.path.starts_with("/" + owner + "/tiny/");
      if (served) request.path.replace(1, owner.size(), "acme");
      reply = served ? usual(request) : Reply{other_status};
    });
  };
  const auto cached_as = [](const std::string& name, io::HubOptions options = {}) {
    return Repository(name, std::move(options)).find("config.json")->lexically_normal().string();
  };
  serve_as("cross-encoder");
  EXPECT_TRUE(cached_as("tiny").contains("models--cross-encoder--tiny"));
  EXPECT_EQ(cached_as("tiny", {.offline = true}), cached_as("cross-encoder/tiny"));
  serve_as("cross-encoder", 400);
  EXPECT_TRUE(fails_with([&] { cached_as("tiny"); }, {"HTTP 400"}));

  serve_as("sentence-transformers");
  const std::string embedder = cached_as("tiny");
  const size_t requests = server_.requests().size();
  EXPECT_EQ(embedder, cached_as("sentence-transformers/tiny"));
  EXPECT_EQ(embedder, cached_as(std::string("tiny@") + kCommit));
  EXPECT_EQ(server_.requests().size(), requests);
}

TEST_F(Download, ACacheAndATokenMayBeGiven) {
  environment_.set("HF_TOKEN", "usual");
  weights({.cache = home_.path() / "mine", .token = "given"});
  EXPECT_EQ(server_.requests().front().authorization, "Bearer given");
  EXPECT_TRUE(fs::exists(home_.path() / "mine/models--acme--tiny") && !fs::exists(cached("")));
  weights({.token = ""});
  for (const Request& request : server_.requests()) EXPECT_NE(request.authorization, "Bearer usual");
}

TEST_F(Download, ARefusalSuggestsAnOwnerOrAFreshLogin) {
  EXPECT_TRUE(fails_with([] { Repository("tiny"); }, {"sentence-transformers/tiny"}));
  EXPECT_TRUE(fails_with([] { Repository("tiny", {.offline = true}); }, {"sentence-transformers/tiny"}));
  home_.write("token", "expired");
  EXPECT_TRUE(fails_with([] { Repository("acme/private"); }, {"hf auth login"}));
}

TEST_F(Download, AProxyMayBeNamedInUpperCase) {
  const MockServer proxy([&](Request request) {
    request.path.erase(0, server_.url().size());
    return usual(request);
  });
  for (const char* name : {"no_proxy", "NO_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"}) environment_.set(name, "");
  environment_.set("HTTP_PROXY", proxy.url());
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_TRUE(server_.requests().empty());
  environment_.set("no_proxy", "*");
  EXPECT_TRUE(Repository(kModel).find("config.json"));
  EXPECT_FALSE(server_.requests().empty());
}

TEST_F(Download, LinksCanBeTurnedOff) {
  environment_.set("HF_HUB_DISABLE_SYMLINKS", "1");
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_FALSE(fs::is_symlink(cached("snapshots") / kCommit / "model.safetensors"));
}

TEST_F(Download, ASubfolderIsNamedWithItsRevision) {
  EXPECT_EQ(read_file(Repository("acme/tiny/1_Pooling@main").find("a b.json").value()), kPooling.contents);
  EXPECT_TRUE(fails_with([] { Repository("acme/tiny/1_Pooling"); }, {"write acme/tiny/1_Pooling@main"}));
  EXPECT_TRUE(fails_with([] { Repository("acme/tiny/../x@main"); }, {"there is no folder"}));
}

TEST_F(Download, AFileSystemWithoutLocksStillWorks) {
  for (const int error : {ENOSYS, ENOLCK, EOPNOTSUPP}) {
    fs::remove_all(cached(""));
    const fs::path theirs = write("blobs/" + kWeights.hash + ".incomplete", "abc");
    flock_error = error;
    EXPECT_NO_THROW(EXPECT_EQ(weights(), kWeights.contents));
    flock_error = 0;
    EXPECT_EQ(read_file(theirs), "abc");
  }
}

TEST_F(Download, AStallIsAbandonedAndRetried) {
  environment_.set("HF_HUB_ETAG_TIMEOUT", "0.5");
  environment_.set("HF_HUB_DOWNLOAD_TIMEOUT", "0.5");
  tamper([first = true](const Request& request, Reply& reply) mutable {
    if (std::exchange(first, false)) reply.mute = reply.stall = true;
    if (request.method == "GET" && request.range.empty()) {
      reply.cut_after = 7;
      reply.stall = true;
    }
  });
  EXPECT_EQ(weights(), kWeights.contents);
  EXPECT_EQ(ranges().back(), "bytes=7-");
}

TEST_F(Download, ABare404MeansAbsentOnlyFromAServerThatHasTheModel) {
  tamper([](const Request&, Reply& reply) {
    if (reply.status != 200) reply = {404};
  });
  EXPECT_FALSE(Repository(kModel).find("modules.json"));
  EXPECT_FALSE(Repository(kModel).find("vocab.txt"));
  EXPECT_TRUE(fails_with([] { Repository("acme/typo"); }, {"acme/typo", "HTTP 404"}));
  tamper([](const Request&, Reply& reply) { reply = {404}; });
  EXPECT_TRUE(refused({"HTTP 404"}));
  tamper({});
  EXPECT_EQ(weights(), kWeights.contents);
}

TEST_F(Download, ACacheThatTakesNoNotesStillWorks) {
  write(".no_exist", "a file where a folder should be");
  EXPECT_FALSE(Repository(kModel).find("modules.json"));
}

TEST_F(Download, AFailedLookUpIsNotAbsence) {
  const Repository model(kModel);
  tamper([](const Request&, Reply& reply) { reply = {403}; });
  EXPECT_TRUE(fails_with([&] { model.json("modules.json"); }, {"modules.json", "HTTP 403"}));
  EXPECT_FALSE(fs::exists(cached(".no_exist")));
}

// NFS, where clusters keep the cache, gives an exclusive lock only on a file that is open for writing.
TEST_F(Download, TheLockIsOpenForWriting) {
  const fs::path lock = home_.write("hub/.locks/models--acme--tiny/" + kWeights.hash + ".lock", "");
  int access = -1;
  const auto note_access = [&](auto...) {
    for (const auto& open_file : fs::directory_iterator("/proc/self/fd")) {
      std::error_code not_a_file;
      if (!fs::equivalent(open_file, lock, not_a_file)) continue;
      access = fcntl(std::stoi(open_file.path().filename()), F_GETFL) & O_ACCMODE;
    }
  };
  weights({.on_download = note_access});
  EXPECT_EQ(access, O_RDWR);
}

TEST_F(Download, TwoProcessesFetchAFileOnce) {
  // The one download is held back until both processes have asked about the file.
  const fs::path lock_path = home_.write("hub/.locks/models--acme--tiny/" + kWeights.hash + ".lock", "");
  const io::Descriptor lock(lock_path, O_RDONLY);
  ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
  const auto start = [] {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
      _exit(weights() == kWeights.contents ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  };
  std::atomic<int> asked = 0;
  tamper([&](const Request& request, Reply&) { asked += request.path.ends_with("safetensors"); });
  const pid_t children[] = {start(), start()};
  for (int waits = 0; asked < 2 && waits < 6000; ++waits) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_TRUE(server_.requests("GET").empty());
  fs::remove(lock_path);  // as huggingface_hub may, when it lets go
  flock(lock.get(), LOCK_UN);
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(server_.requests("GET").size(), 1);
}

}  // namespace
}  // namespace sextant::test

#endif
