#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sextant::io {

/// Whether `text` is exactly so many lower-case hex digits. A commit has 40.
bool is_hex(std::string_view text, size_t digits);

/// One model's folder in the Hugging Face cache, laid out and locked as huggingface_hub does it:
///   refs/<revision>            the commit that a branch or tag stood for
///   blobs/<hash>               contents
///   snapshots/<commit>/<file>  a link to a blob
///   .no_exist/<commit>/<file>  says that the commit has no such file
///   .exists/<commit>/<file>    says that it has, though it was not downloaded (ours alone)
///   trees/<commit>.json        lists all of the commit's files (only read)
class HubCache {
 public:
  HubCache(const std::filesystem::path& cache, const std::string& model);

  /// The commit that `revision` is or stood for; empty if that is not known.
  std::string commit(const std::string& revision) const;
  void note_commit(const std::string& revision, const std::string& commit) const;

  /// Where a file is, once it is downloaded.
  std::filesystem::path path(const std::string& commit, const std::string& file) const;
  /// Whether the commit has the file, if the cache can tell.
  std::optional<bool> has(const std::string& commit, const std::string& file) const;
  void note_has(const std::string& commit, const std::string& file, bool exists) const;

  /// Makes path(commit, file) hold the blob `hash`. Unless that is there already, `complete` must finish the partial
  /// file that it is given, which an earlier run may have begun. Other processes wait meanwhile.
  void store(const std::string& commit, const std::string& file, const std::string& hash,
             const std::function<void(const std::filesystem::path& partial)>& complete) const;

 private:
  std::filesystem::path folder_, locks_;
};

}  // namespace sextant::io
