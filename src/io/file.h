#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace sextant::io {

/// An open file, closed with this object. Failures throw std::system_error that names the file.
class Descriptor {
 public:
  /// `flags` are open(2)'s.
  Descriptor(std::filesystem::path file, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }
  void write(std::string_view bytes) const;
  /// Throws "cannot <action> <file>: <errno's text>" unless `succeeded`.
  void check(bool succeeded, const char* action) const;

 private:
  std::filesystem::path file_;
  int descriptor_;
};

/// A regular file's bytes, mapped read-only. The file must not change while it is mapped.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  /// Takes the pages of `part`, which lies in bytes(), out of this process's memory, until they are read again.
  void release(std::string_view part) const;
  /// Hands over the whole file in pieces, releasing each, so that memory stays flat.
  void stream(const std::function<void(std::string_view)>& take) const;

 private:
  std::string_view bytes_;
};

/// Has `make` create a temporary file beside `target`, then renames it, so that `target` is never seen half made.
void replace_file(const std::filesystem::path& target, const std::function<void(const std::filesystem::path&)>& make);

/// Whether a name from a stranger's file stays below the folder that it is joined to.
bool stays_inside(std::string_view name);

}  // namespace sextant::io
