#include "io/hub/client.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "io/file.h"
#include "io/hub/cache.h"
#include "io/hub/http.h"
#include "io/json.h"
#include "io/module.h"

namespace sextant::io {

namespace fs = std::filesystem;

namespace {

constexpr size_t kMaxListBytes = size_t{16} << 20;
constexpr int kMaxRedirects = 10;
constexpr int kMaxAttempts = 5;     // in a row that bring no new byte
constexpr uint64_t kMaxWait = 301;  // seconds: the hub counts requests over five minutes

const Http& http() try {
  static const auto* functions = static_cast<const Http*>(open_module("http"));
  return *functions;
} catch (const std::runtime_error& error) {
  throw HubError(fmt::format("cannot download, since a part of Sextant does not load: {}", error.what()));
}

std::optional<uint64_t> header_number(const HttpReply& reply, const std::string& name) {
  const std::string text = reply.header(name);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && *end == 0 ? std::optional(value) : std::nullopt;
}

/// The hash in an entity tag such as W/"72b9...".
std::string header_hash(const HttpReply& reply, const std::string& name) {
  std::string tag = reply.header(name);
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

/// The hub names a large file by its SHA-256, and a small one as git does.
std::string hash_like(const std::string& expected, const fs::path& file) {
  const Hash kind = expected.size() == 64 ? Hash::sha256 : Hash::sha1;
  return http().hash(kind, file, [&](const ByteSink& add) {
    if (kind == Hash::sha1) add(fmt::format("blob {}", fs::file_size(file)) + '\0');
    File(file).stream(add);
  });
}

/// The seconds that the server asks for. In `RateLimit: "resolvers";r=0;t=55`, r is the requests that remain, and t the
/// whole seconds until there are more.
std::optional<uint64_t> wait_asked(const HttpReply& reply) {
  constexpr std::string_view kSpent = ";r=0;t=";
  std::string limit = reply.header("ratelimit");
  std::erase(limit, ' ');
  if (const size_t at = limit.find(kSpent); reply.status == 429 && at != limit.npos) {
    uint32_t seconds = 0;
    const auto read = std::from_chars(limit.data() + at + kSpent.size(), limit.data() + limit.size(), seconds);
    if (read.ec == std::errc()) return uint64_t{seconds} + 1;
  }
  return header_number(reply, "retry-after");
}

/// Everything is learnt from <endpoint>/<model>/resolve/<revision>/<file>, which every mirror serves.
class HttpHubClient : public HubClient {
 public:
  HttpHubClient(const HubSettings& settings, std::string model, Log log)
      : settings_(settings),
        model_(std::move(model)),
        origin_(http().url_origin(settings.endpoint)),
        token_(settings.token()),
        log_(std::move(log)) {
    if (origin_.empty()) throw HubError("HF_ENDPOINT should be a URL such as https://huggingface.co");
  }

  bool lacks_model() override {
    const HttpReply reply = describe("main", "config.json").reply;
    const std::string code = reply.header("x-error-code");
    return (reply.status == 401 || reply.status == 403 || reply.status == 404) &&
           (code.empty() || code == "RepoNotFound");
  }

  std::string resolve(const std::string& revision) override {
    Description found;
    for (const char* file : {"config.json", "modules.json", "tokenizer.json"}) {
      found = describe(revision, file);
      if (is_hex(found.commit, 40)) {
        served_commit_ = found.commit;
        return found.commit;
      }
      if (!is_bare_404(found) && found.reply.header("x-error-code") != "EntryNotFound") break;
    }
    if (found.reply.status == 200) {
      fail("revision " + revision, "the reply names no commit, so it is not from a model hub");
    }
    fail("revision " + revision, problem(found.reply));
  }

  Lookup look_up(const std::string& commit, const std::string& file) override {
    const Description found = describe(commit, file);
    const bool no_entry = found.reply.header("x-error-code") == "EntryNotFound";
    if (no_entry && found.commit == commit) return {};
    if (no_entry || is_bare_404(found)) {
      // A mirror says the same of a file and of a whole model that it lacks.
      if (served_commit_ != commit) resolve(commit);
      return {.certain = false};
    }
    if (!found.reply.failure.empty() || found.reply.status >= 400) fail(file, problem(found.reply));
    if (found.commit != commit || !found.size || !(is_hex(found.hash, 40) || is_hex(found.hash, 64))) {
      fail(file, "the reply lacks the right commit, a size or a hash, so the file could not be checked");
    }
    served_commit_ = commit;
    return {RemoteFile{file, commit, found.hash, *found.size}};
  }

  std::optional<bool> lists(const std::string& commit, const std::string& file) override {
    const auto [list, is_new] = lists_.try_emplace(commit);
    if (is_new) list->second = list_files(commit);
    return list->second.empty() ? std::nullopt : std::optional(list->second.contains(file));
  }

  void download(const RemoteFile& file, const fs::path& partial,
                const std::function<void(uint64_t)>& progress) override {
    // What an earlier run left may be damaged, and then deserves one fresh start.
    for (bool inherited = fs::exists(partial);; inherited = false) {
      fill(file, partial, progress);
      const std::string hash = hash_like(file.hash, partial);
      if (hash == file.hash) return;
      fs::remove(partial);
      if (!inherited) fail(file.name, fmt::format("its hash is {}, not {}, so it was discarded", hash, file.hash));
    }
  }

 private:
  struct Description {
    std::string commit, hash;
    std::optional<uint64_t> size;
    HttpReply reply;  // the last one
  };

  static bool is_bare_404(const Description& found) {
    return found.reply.status == 404 && found.hash.empty() && found.reply.header("x-error-code").empty();
  }

  std::string url(const std::string& revision, const std::string& file) const {
    std::string url = fmt::format("{}/{}/resolve/{}", settings_.endpoint, model_, http().url_escape(revision));
    for (const fs::path& part : fs::path(file)) url += '/' + http().url_escape(part);
    return url;
  }

  /// Waits before the attempt after number `attempts`, if there should be one.
  bool wait_to_retry(const HttpReply& reply, int attempts) const {
    constexpr std::array kTransient = {408, 429, 500, 502, 503, 504};
    const bool transient = reply.transient || std::ranges::contains(kTransient, reply.status);
    const auto asked = wait_asked(reply);
    if (!settings_.retry || !transient || attempts >= kMaxAttempts || asked > kMaxWait) return false;
    if (!asked) std::this_thread::sleep_for(std::chrono::milliseconds(125 << attempts));
    // A signal cuts the sleep short, so that a host such as Python can act on Ctrl-C in `log_`.
    for (auto left = static_cast<unsigned>(asked.value_or(0)); left > 0; left = sleep(left)) {
      if (log_) log_(fmt::format("waiting {} s, as {} asks (HTTP {})", left, reply.origin, reply.status));
    }
    return true;
  }

  /// Follows redirects until `enough` says so. Only the endpoint's own scheme, host and port get the token.
  HttpReply follow(HttpRequest request, const std::function<bool(const HttpReply&)>& enough = {}) {
    for (int hops = 0; hops <= kMaxRedirects; ++hops) {
      request.token = http().url_origin(request.url) == origin_ ? token_ : "";
      HttpReply reply = send_(request);
      if ((enough && enough(reply)) || reply.redirect.empty()) return reply;
      if (request.url.starts_with("https:") && !reply.redirect.starts_with("https:") && !request.on_body) {
        return {.failure = "a redirect leaves HTTPS before the file's hash is known"};
      }
      request.url = reply.redirect;
    }
    return {.failure = "too many redirects"};
  }

  /// The hub describes a large file in the redirect to where it is stored; the store's own tag is no hash of it.
  Description describe(const std::string& revision, const std::string& file) {
    for (int attempts = 1;; ++attempts) {
      Description found;
      found.reply =
          follow({.url = url(revision, file), .timeout = settings_.lookup_timeout}, [&](const HttpReply& reply) {
            if (found.commit.empty()) found.commit = reply.header("x-repo-commit");
            if (found.hash.empty()) found.hash = header_hash(reply, "x-linked-etag");
            if (!found.size) found.size = header_number(reply, "x-linked-size");
            if (reply.status == 200 && found.hash.empty()) found.hash = header_hash(reply, "etag");
            if (reply.status == 200 && !found.size) found.size = header_number(reply, "content-length");
            return !found.commit.empty() && !found.hash.empty() && found.size.has_value();
          });
      if (!wait_to_retry(found.reply, attempts)) return found;
    }
  }

  std::set<std::string> list_files(const std::string& commit) {
    std::string body;
    const auto append = [&](long /*status*/, std::string_view piece) {
      if (body.append(piece).size() > kMaxListBytes) fail("the list of files", "it is too long");
    };
    try {
      follow({.url = fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, model_, commit),
              .timeout = settings_.lookup_timeout,
              .on_body = append});
      const Json model = Json::parse(body, "the list of files");
      std::set<std::string> files;
      if (model["sha"].string() != commit) return files;
      for (const Json& file : model["siblings"].items()) files.emplace(file["rfilename"].string());
      return files;
    } catch (const std::runtime_error&) {
      return {};  // many mirrors serve only files
    }
  }

  /// Appends to `partial` until it has the file's size.
  void fill(const RemoteFile& file, const fs::path& partial, const std::function<void(uint64_t)>& progress) {
    const Descriptor out(partial, O_WRONLY | O_CREAT);
    uint64_t done = fs::file_size(partial), furthest = done;
    for (int attempts = 1; done < file.size; ++attempts) {
      bool first_piece = true;
      const auto append = [&](long status, std::string_view piece) {
        if (std::exchange(first_piece, false)) {
          if (status == 200) done = 0;  // the server ignored the range
          // Each byte goes to its own offset, so two machines whose locks are only local do each other no harm.
          out.check(lseek(out.get(), static_cast<off_t>(done), SEEK_SET) >= 0, "write");
        }
        if (piece.size() > file.size - done) fail(file.name, fmt::format("more than its {} bytes arrived", file.size));
        out.write(piece);
        done += piece.size();
        progress(done);
      };
      HttpReply reply = follow(
          {.url = url(file.commit, file.name), .timeout = settings_.download_timeout, .from = done, .on_body = append});
      if (done == file.size) break;
      if (reply.failure.empty() && reply.status < 300) reply = {.failure = "it ended early", .transient = true};
      if (done > furthest) {
        furthest = done;
        attempts = 0;
      }
      if (!wait_to_retry(reply, attempts)) {
        const bool resumable = done > 0 && partial.stem() == file.hash;
        fail(file.name, problem(reply) + (resumable ? "; the next run goes on from where this one stopped" : ""));
      }
    }
    out.check(fsync(out.get()) == 0, "write");
  }

  std::string problem(const HttpReply& reply) const {
    const bool elsewhere = !reply.origin.empty() && reply.origin != origin_;
    const std::string place = elsewhere ? fmt::format("it redirects to {}: ", reply.origin) : "";
    if (!reply.failure.empty()) return place + reply.failure;
    const std::string said = reply.header("x-error-message");
    return fmt::format("{}{} (HTTP {}{})", place, meaning(reply, elsewhere), reply.status,
                       said.empty() ? "" : ": " + excerpt(said));
  }

  std::string meaning(const HttpReply& reply, bool elsewhere) const {
    const std::string code = reply.header("x-error-code"), hint = owner_hint(model_);
    if (reply.status == 429) {
      const auto wait = wait_asked(reply);
      return fmt::format("too many requests; try again {}{}", wait ? fmt::format("in {} s", *wait) : "later",
                         token_.empty() && !elsewhere ? ", or set HF_TOKEN for a higher limit" : "");
    }
    if (reply.status != 401 && reply.status != 403 && reply.status != 404) return "the server failed";
    if (code == "RevisionNotFound")
      return "the model has no such revision; if it once had, `sextant fetch --update` moves on";
    if (elsewhere && (reply.status == 401 || code == "GatedRepo" || code == "RepoNotFound")) {
      return "that server wants a token, which goes only to HF_ENDPOINT; if you trust it, make it the endpoint";
    }
    if (elsewhere) return "that server did not give the file; a firewall or proxy must let it through too";
    const std::string remedy =
        token_.empty() ? "set HF_TOKEN" : "check that the token has access, or renew it with `hf auth login`";
    if (code == "GatedRepo") return "the model is gated; accept its terms on its page, and " + remedy;
    if (reply.status == 401 || code == "RepoNotFound") {
      return "there is no such folder or public model" + (hint.empty() ? "; if it is private, " + remedy : hint);
    }
    if (reply.status == 404) return "there is no such folder, model, revision or file" + hint;
    return (reply.header("x-error-message").empty() ? "the server, or a proxy before it, refuses access"
                                                    : "the server refuses access") +
           hint;
  }

  [[noreturn]] void fail(const std::string& what, const std::string& why) const {
    throw HubError(fmt::format("cannot fetch {} of {} from {}: {}", what, model_, origin_, why));
  }

  HubSettings settings_;
  std::string model_, origin_, token_;
  Log log_;
  std::map<std::string, std::set<std::string>> lists_;  // by commit
  std::string served_commit_;                           // one that the endpoint has shown it has
  HttpSession send_ = http().new_session();
};

}  // namespace

std::unique_ptr<HubClient> make_hub_client(const HubSettings& settings, const std::string& model, const Log& log) {
  return SEXTANT_HUB ? std::make_unique<HttpHubClient>(settings, model, log) : nullptr;
}

std::string owner_hint(const std::string& model) {
  if (model.contains('/')) return "";
  return fmt::format("; nor was sentence-transformers/{0} or cross-encoder/{0} found, so write the owner", model);
}

}  // namespace sextant::io
