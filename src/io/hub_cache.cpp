#include "io/hub_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <memory>

#include "io/file.h"
#include "io/json.h"

namespace sextant::io {

namespace fs = std::filesystem;

namespace {

/// Waits for an exclusive flock, the kind that huggingface_hub takes. NFS gives one only on a file open for writing.
std::unique_ptr<Descriptor> lock_file(const fs::path& file) {
  fs::create_directories(file.parent_path());
  while (true) {
    auto lock = std::make_unique<Descriptor>(file, O_RDWR | O_CREAT);
    while (flock(lock->get(), LOCK_EX) != 0) lock->check(errno == EINTR, "lock");
    struct stat status = {};
    lock->check(fstat(lock->get(), &status) == 0, "lock");
    if (status.st_nlink > 0) return lock;  // otherwise its last holder removed it, and it excludes nobody
  }
}

void write_whole(const fs::path& file, std::string_view bytes) {
  replace_file(file, [&](const fs::path& temporary) { Descriptor(temporary, O_WRONLY | O_CREAT).write(bytes); });
}

}  // namespace

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

HubCache::HubCache(const fs::path& cache, const std::string& model) {
  std::string name = "models--" + model;
  if (const size_t slash = name.find('/'); slash != name.npos) name.replace(slash, 1, "--");
  folder_ = cache / name;
  locks_ = cache / ".locks" / name;
}

std::string HubCache::commit(const std::string& revision) const {
  std::string commit = revision;
  if (!is_hex(commit, 40)) std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_hex(commit, 40) ? commit : "";
}

void HubCache::note_commit(const std::string& revision, const std::string& commit) const {
  fs::create_directories(folder_ / "snapshots" / commit);  // huggingface_hub takes a ref without one for damage
  write_whole(folder_ / "refs" / revision, commit);
}

fs::path HubCache::path(const std::string& commit, const std::string& file) const {
  return folder_ / "snapshots" / commit / file;
}

std::optional<bool> HubCache::has(const std::string& commit, const std::string& file) const {
  if (fs::is_regular_file(path(commit, file)) || fs::is_regular_file(folder_ / ".exists" / commit / file)) return true;
  if (fs::is_regular_file(folder_ / ".no_exist" / commit / file)) return false;
  try {
    const Json tree = Json::load(folder_ / "trees" / (commit + ".json"));
    if (tree["format_version"].integer() != 1 || !tree["files"]) return std::nullopt;
    return tree["files"].has(file);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // the listing is optional: without a sound one, the hub is asked
  }
}

void HubCache::note_has(const std::string& commit, const std::string& file, bool exists) const {
  // A note only saves a request, so a read-only cache works without.
  const fs::path note = folder_ / (exists ? ".exists" : ".no_exist") / commit / file;
  std::error_code ignored;
  fs::create_directories(note.parent_path(), ignored);
  const std::ofstream empty(note);
}

void HubCache::store(const std::string& commit, const std::string& file, const std::string& hash,
                     const std::function<void(const fs::path&)>& complete) const {
  const fs::path blob = folder_ / "blobs" / hash, link = path(commit, file);
  const auto lock = lock_file(locks_ / (hash + ".lock"));
  if (fs::exists(link)) return;
  if (!fs::exists(blob)) {
    const fs::path partial = blob.string() + ".incomplete";
    fs::create_directories(blob.parent_path());
    complete(partial);
    fs::rename(partial, blob);
  }
  replace_file(link, [&](const fs::path& temporary) {
    std::error_code no_links;
    fs::create_symlink(blob.lexically_relative(link.parent_path()), temporary, no_links);
    if (no_links) fs::copy_file(blob, temporary);
  });
}

}  // namespace sextant::io
