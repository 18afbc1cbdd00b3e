#include "io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace sextant::io {

namespace fs = std::filesystem;

static int64_t nanoseconds(timespec time) { return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec; }

Descriptor::Descriptor(fs::path file, int flags)
    : file_(std::move(file)), descriptor_(open(file_.c_str(), flags | O_CLOEXEC, 0666)) {
  check(descriptor_ >= 0, "open");
}

Descriptor::~Descriptor() { close(descriptor_); }

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    check(written >= 0 || errno == EINTR, "write");
    if (written > 0) bytes.remove_prefix(written);
  }
}

void Descriptor::check(bool succeeded, const char* action) const {
  if (succeeded) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), fmt::format("cannot {} {}", action, file_.string()));
}

// Without O_NONBLOCK, opening a named pipe would wait.
File::File(const fs::path& path) : path_(path), descriptor_(path, O_RDONLY | O_NONBLOCK) {
  descriptor_.check(fstat(descriptor_.get(), &opened_) == 0, "read");
  if (!S_ISREG(opened_.st_mode)) throw std::runtime_error(path.string() + " is not a regular file");
  checked_ctime_ = nanoseconds(opened_.st_ctim);
  samples_ = hash_samples();
}

void File::read_unchecked(size_t offset, std::span<char> out) const {
  for (size_t done = 0; done < out.size();) {
    const ssize_t count = pread(descriptor_.get(), out.data() + done, out.size() - done, offset + done);
    descriptor_.check(count >= 0 || errno == EINTR, "read");
    if (count == 0) fail_as_changed();
    if (count > 0) done += count;
  }
}

// A write sets the modification time first, so no changed byte is read unnoticed. `cp -p` can then set that time back,
// but not the status time. That one also moves for a rename or a chmod, so samples of the contents decide.
void File::check_unchanged() const {
  struct stat now = {};
  descriptor_.check(fstat(descriptor_.get(), &now) == 0, "read");
  if (now.st_size != opened_.st_size || nanoseconds(now.st_mtim) != nanoseconds(opened_.st_mtim)) fail_as_changed();
  if (nanoseconds(now.st_ctim) == checked_ctime_) return;
  if (hash_samples() != samples_) fail_as_changed();
  checked_ctime_ = nanoseconds(now.st_ctim);
}

size_t File::hash_samples() const {
  const size_t count = std::min<size_t>(64, size() / 16384 + 1), length = count == 1 ? size() : 512;
  std::string samples(count * length, '\0');
  for (size_t i = 0; i < count; ++i) read_unchecked(size() / count * (i + 1) - length, {&samples[i * length], length});
  return std::hash<std::string>()(samples);
}

void File::fail_as_changed() const {
  throw std::runtime_error(path_.string() + " has changed since it was opened: load the model again");
}

std::string File::read(size_t offset, size_t count) const {
  std::string bytes(count, '\0');
  read_unchecked(offset, bytes);
  check_unchanged();
  return bytes;
}

std::string File::contents(size_t limit) const {
  if (size() <= limit) return read(0, size());
  throw std::runtime_error(fmt::format("{}: {} bytes are over the limit of {}", path_.string(), size(), limit));
}

void File::stream(const std::function<void(std::string_view)>& take) const {
  constexpr size_t kPiece = size_t{4} << 20;  // fingerprints depend on it
  for (size_t offset = 0; offset < size(); offset += kPiece) take(read(offset, std::min(kPiece, size() - offset)));
}

void replace_file(const fs::path& target, const std::function<void(const fs::path&)>& make) {
  if (target.has_parent_path()) fs::create_directories(target.parent_path());
  const fs::path temporary = fmt::format("{}.{:08x}.incomplete", target.string(), std::random_device()());
  try {
    make(temporary);
    fs::rename(temporary, target);
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

bool stays_inside(std::string_view name) {
  const fs::path path(name);
  return !name.empty() && path.is_relative() && !std::ranges::contains(path, fs::path("..")) &&
         std::ranges::none_of(name, [](unsigned char letter) { return letter < ' ' || letter == '\\'; });
}

}  // namespace sextant::io
