// Runs the built tool as a user would.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "support/support.h"

namespace sextant::test {

using Call = std::vector<std::string>;

inline Call with(Call call, const Call& more) {
  call.append_range(more);
  return call;
}

inline const std::string kTinyModel = "random:layers=1,width=16,heads=1,feed_forward=16";

struct Outcome {
  int status = 0;  ///< 128 plus the signal's number, if one ended it
  std::string out, err;

  /// Standard output, read as JSON Lines.
  std::vector<io::Json> rows() const;
};

struct Surroundings {
  bool terminal = false;       ///< standard output is a terminal
  size_t file_size_limit = 0;  ///< in bytes, as on a disk that fills; 0 for none
  std::string input_file;      ///< standard input, in place of the pipe
};

/// The tool, running with pipes for its standard input and output.
class Tool {
 public:
  explicit Tool(const Call& call, const Surroundings& surroundings = {});
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  ~Tool();

  /// At most what a pipe holds, unless the tool writes to a file.
  void send(std::string_view text) const;
  /// The next line of output, without its end. Throws if none comes within a minute.
  std::string receive() const;
  void close_output();
  void signal(int number) const;
  /// Closes its input, and waits for the end.
  Outcome finish();

 private:
  TempFolder folder_;
  pid_t process_ = 0;
  int input_ = -1, output_ = -1;
};

Outcome run_tool(const Call& call, std::string_view input = "", const Surroundings& surroundings = {});

/// Holds if the run ended with `status` and a last line of error that contains every one of `parts`.
testing::AssertionResult refused(const Outcome& outcome, int status, const std::vector<std::string>& parts);

}  // namespace sextant::test
