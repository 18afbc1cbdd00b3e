#include "io/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

namespace sextant::io {

namespace fs = std::filesystem;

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

MappedFile::MappedFile(const fs::path& file) {
  const Descriptor descriptor(file, O_RDONLY | O_NONBLOCK);  // opening a named pipe would otherwise wait
  struct stat status = {};
  descriptor.check(fstat(descriptor.get(), &status) == 0, "read");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error(file.string() + " is not a regular file");
  if (status.st_size == 0) return;
  const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  descriptor.check(start != MAP_FAILED, "map");
  bytes_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::string_view part) const {
  if (part.empty()) return;
  // A fault also maps its neighbours, up to one page table's worth, so the range is widened to take those out too.
  constexpr size_t kReach = size_t{2} << 20;
  const size_t offset = part.data() - bytes_.data();
  const size_t first = offset / kReach * kReach;
  const size_t last = std::min(bytes_.size(), (offset + part.size() + kReach - 1) / kReach * kReach);
  madvise(const_cast<char*>(bytes_.data()) + first, last - first, MADV_DONTNEED);
}

void MappedFile::stream(const std::function<void(std::string_view)>& take) const {
  constexpr size_t kPiece = size_t{4} << 20;
  for (size_t offset = 0; offset < bytes_.size(); offset += kPiece) {
    const std::string_view piece = bytes_.substr(offset, kPiece);
    take(piece);
    release(piece);
  }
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
  return !name.empty() && path.is_relative() && std::ranges::find(path, fs::path("..")) == path.end() &&
         std::ranges::none_of(name, [](unsigned char letter) { return letter < ' ' || letter == '\\'; });
}

}  // namespace sextant::io
