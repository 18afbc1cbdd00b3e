#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "io/digest.h"
#include "io/repository.h"

namespace sextant::engine {

/// The files of a checkpoint as they were at loading. Hashing them can then wait until somebody asks.
class FileStamps {
 public:
  /// A random model has no repository, and no files.
  explicit FileStamps(const io::Repository* repository) {
    if (repository == nullptr) return;
    for (const std::string& name : repository->found()) {
      files_.push_back(stamp(name, canonical(*repository->find(name))));
    }
  }

  bool empty() const { return files_.empty(); }

  /// Throws std::runtime_error if a file has changed.
  void add_to(io::Digest& digest) const {
    for (const File& file : files_) {
      digest.add(file.name).add_file(file.path);
      if (stamp(file.name, file.path) != file) {
        throw std::runtime_error(file.path.string() + " has changed since the model was loaded: load it again");
      }
    }
  }

 private:
  struct File {
    std::string name;
    std::filesystem::path path;
    std::filesystem::file_time_type time;
    uintmax_t size;
    bool operator==(const File&) const = default;
  };
  static File stamp(const std::string& name, const std::filesystem::path& path) {
    return {name, path, last_write_time(path), file_size(path)};
  }

  std::vector<File> files_;
};

}  // namespace sextant::engine
