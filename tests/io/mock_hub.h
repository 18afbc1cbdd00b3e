#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/support.h"

namespace sextant::test {

struct Request {
  std::string method, path, authorization, range;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  size_t cut_after = std::string::npos;  ///< bytes of the body
  bool stall = false;                    ///< where it is cut, the connection stays open and silent
  bool mute = false;                     ///< not even the headers are sent
};

/// An HTTP server on a free loopback port, which answers one request at a time.
class MockServer {
 public:
  explicit MockServer(std::function<Reply(const Request&)> answer);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  const std::string& url() const { return url_; }
  /// Those so far with this method, or all of them.
  std::vector<Request> requests(const std::string& method = "") const;

 private:
  void serve(int connection);

  std::function<Reply(const Request&)> answer_;
  int listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread thread_;
};

/// Sets environment variables, and puts their old values back at its end. An empty value unsets.
class Environment {
 public:
  Environment() = default;
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment();
  void set(const std::string& name, const std::string& value);

 private:
  std::map<std::string, std::string> before_;
};

/// A hub with the one model acme/tiny, an empty cache, and an environment that knows of nothing else.
class Hub : public testing::Test {
 protected:
  struct File {
    std::string contents, hash;
  };
  static constexpr const char* kModel = "acme/tiny";
  static constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";
  /// Where main is once `moved_` is set. Its config.json has the contents of kPooling.
  static constexpr const char* kLaterCommit = "fedcba9876543210fedcba9876543210fedcba98";
  /// The hashes are those that `git hash-object` and `sha256sum` give.
  static inline const File kConfig = {R"({"width": 4})", "3fbfb1609624bf7df593431836848b21aabc2f29"};
  static inline const File kPooling = {"{}", "9e26dfeeb6e641a33dae4961196235bdb965b21b"};
  static inline const File kWeights = {"abcdefghijklmnopqrstuvwxyz",
                                       "71c480df93d6ae2f1efad1447c66c9525e316218cf51fc8d9ed832f2daf18b73"};

  Hub();
  /// What the hub would answer.
  Reply usual(const Request& request) const;
  /// `change` may alter each reply before it is sent.
  void tamper(std::function<void(const Request&, Reply&)> change);
  std::filesystem::path cached(const std::string& name) const { return home_.path() / "hub/models--acme--tiny" / name; }
  /// Writes a file in the model's folder of the cache.
  std::filesystem::path write(const std::string& name, const std::string& bytes) const {
    return home_.write("hub/models--acme--tiny/" + name, bytes);
  }

  TempFolder home_;
  Environment environment_;
  std::atomic<bool> moved_ = false;
  std::mutex mutex_;
  std::function<void(const Request&, Reply&)> change_;
  MockServer server_;
};

}  // namespace sextant::test
