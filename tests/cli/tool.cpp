#include "tool.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <utility>

namespace sextant::test {

std::vector<io::Json> Outcome::rows() const {
  if (status != 0 && status != 3) throw std::runtime_error("the tool failed: " + err);
  std::vector<io::Json> parsed;
  std::istringstream lines(out);
  for (std::string line; std::getline(lines, line);) parsed.push_back(io::Json::parse(line, "standard output"));
  return parsed;
}

Tool::Tool(const Call& call, const Surroundings& surroundings) {
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> in{}, out{};
  if (pipe2(in.data(), O_CLOEXEC) != 0 || (surroundings.terminal ? openpty(&out[0], &out[1], nullptr, nullptr, nullptr)
                                                                 : pipe2(out.data(), O_CLOEXEC)) != 0) {
    throw std::runtime_error("cannot make the tool's pipes");
  }
  const int errors = open((folder_.path() / "errors").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  std::vector<const char*> argv = {SEXTANT_CLI};
  for (const std::string& argument : call) argv.push_back(argument.c_str());
  argv.push_back(nullptr);

  process_ = fork();
  if (process_ < 0) throw std::runtime_error("cannot start the tool");
  if (process_ == 0) {
    dup2(surroundings.input_file.empty() ? in[0] : open(surroundings.input_file.c_str(), O_RDONLY), STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    for (const int number : {SIGPIPE, SIGINT}) std::signal(number, SIG_DFL);
    const rlimit limit{surroundings.file_size_limit, surroundings.file_size_limit};
    if (limit.rlim_cur > 0) setrlimit(RLIMIT_FSIZE, &limit);
    execv(argv[0], const_cast<char**>(argv.data()));
    _exit(127);
  }
  for (const int theirs : {in[0], out[1], errors}) close(theirs);
  input_ = in[1];
  output_ = out[0];
}

Tool::~Tool() {
  if (process_ == 0) return;
  signal(SIGKILL);
  waitpid(process_, nullptr, 0);
  close(input_);
  close(output_);
}

void Tool::send(std::string_view text) const {
  for (ssize_t sent = 0; !text.empty() && (sent = write(input_, text.data(), text.size())) > 0;) {
    text.remove_prefix(sent);
  }
}

std::string Tool::receive() const {
  std::string line;
  for (char letter = 0; letter != '\n'; line += letter) {
    pollfd ready{.fd = output_, .events = POLLIN};
    if (poll(&ready, 1, 60'000) != 1 || read(output_, &letter, 1) != 1) throw std::runtime_error("no answer came");
  }
  line.pop_back();
  return line;
}

void Tool::close_output() { close(std::exchange(output_, -1)); }

void Tool::signal(int number) const {
  if (process_ > 0) kill(process_, number);
}

Outcome Tool::finish() {
  close(input_);
  Outcome outcome;
  std::array<char, 4096> block;
  for (ssize_t size = 0; (size = read(output_, block.data(), block.size())) > 0;)
    outcome.out.append(block.data(), size);
  close_output();
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.err = read_file(folder_.path() / "errors");
  return outcome;
}

Outcome run_tool(const Call& call, std::string_view input, const Surroundings& surroundings) {
  Tool tool(call, surroundings);
  tool.send(input);
  return tool.finish();
}

testing::AssertionResult refused(const Outcome& outcome, int status, const std::vector<std::string>& parts) {
  const size_t error = outcome.err.find("sextant: error: ");
  bool holds =
      outcome.status == status && error != std::string::npos && outcome.err.find('\n', error) == outcome.err.size() - 1;
  for (const std::string& part : parts) holds = holds && outcome.err.substr(error).contains(part);
  return testing::AssertionResult(holds) << "status " << outcome.status << ", and " << outcome.err;
}

}  // namespace sextant::test
