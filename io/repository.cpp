#include "io/repository.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <typeinfo>

#include "io/digest.h"
#include "io/file.h"

namespace sextant::io {

namespace fs = std::filesystem;

namespace {

using Places = std::map<std::string, fs::path>;

/// It recurses before each rename, so that no file gets its final name until all the copies are whole.
void copy_together(Places::const_iterator file, Places::const_iterator end, const fs::path& folder) {
  if (file == end) return;
  replace_file(folder / file->first, [&](const fs::path& temporary) {
    fs::copy_file(file->second, temporary);
    copy_together(std::next(file), end, folder);
  });
}

bool is_there(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

bool same_contents(const fs::path& a, const fs::path& b) {
  if (!fs::is_regular_file(a) || !fs::is_regular_file(b) || fs::file_size(a) != fs::file_size(b)) return false;
  return fs::equivalent(a, b) || FileDigest(a).hex() == FileDigest(b).hex();
}

}  // namespace

struct Repository::State {
  std::string name;
  std::optional<HubModel> hub;  // absent for a folder
  bool update = false;
  fs::path folder;
  Places read;  // side files too
  std::map<std::string, FileDigest> found;
  std::set<std::string> absent;
  std::mutex mutex;

  /// `file` in its shortest spelling. Names come from the model's own files, so none is trusted.
  std::string checked(const std::string& file) const {
    if (!stays_inside(file)) throw std::runtime_error(fmt::format("{}: {} is outside the model", name, excerpt(file)));
    return fs::path(file).lexically_normal();
  }

  bool folder_has(const std::string& file) const {
    const fs::path path = folder / file;
    if (fs::exists(path)) return true;
    // A snapshot that was copied without its blobs is not a model that lacks the file.
    if (fs::is_symlink(path)) throw std::runtime_error(path.string() + " is a link to a file that is missing");
    return false;
  }

  std::optional<fs::path> find(const std::string& spelling, Need need) {
    const std::string file = checked(spelling);
    const std::scoped_lock lock(mutex);
    std::optional<fs::path> path;
    if (hub) {
      path = hub->find(file, need);
    } else if (folder_has(file)) {
      path = folder / file;
    }
    if (path) {
      read[file] = *path;
      if (need == Need::answer) found.try_emplace(file, *path);
    } else {
      absent.insert(file);
    }
    return path;
  }

  bool has(const std::string& spelling, Need need) {
    const std::string file = checked(spelling);
    const std::scoped_lock lock(mutex);
    const bool exists = hub ? hub->has(file, need) : folder_has(file);
    if (!exists) absent.insert(file);
    return exists;
  }

  Json json(const std::string& file, Need need) {
    const auto path = find(file, need);
    return path ? Json::load(*path, (fs::path(name) / file).string()) : Json();
  }
};

Repository::Repository(const std::string& name, HubOptions options) : state_(std::make_shared<State>()) {
  state_->name = name;
  state_->update = options.update;
  if (name.empty()) throw std::invalid_argument("the model's name is empty");
  if (fs::is_directory(name)) {
    if (options.update) throw std::invalid_argument(name + " is a folder; only a hub model can be updated");
    state_->folder = name;
  } else if (fs::exists(name)) {
    throw std::runtime_error(name + " is a file; a model is the folder that holds its config.json");
  } else {
    state_->hub.emplace(name, std::move(options));
  }
}

std::optional<fs::path> Repository::find(const std::string& file) const { return state_->find(file, Need::answer); }

bool Repository::has(const std::string& file) const { return state_->has(file, Need::answer); }

Json Repository::json(const std::string& file) const { return state_->json(file, Need::answer); }

std::optional<fs::path> Repository::side_file(const std::string& file) const {
  return state_->find(file, Need::attempt);
}

Json Repository::side_json(const std::string& file) const { return state_->json(file, Need::attempt); }

bool Repository::has_side_file(const std::string& file) const { return state_->has(file, Need::attempt); }

const std::string& Repository::name() const { return state_->name; }

std::string Repository::revision() const { return state_->hub ? state_->hub->commit() : ""; }

std::map<std::string, FileDigest> Repository::found() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->found;
}

void Repository::copy_found(const fs::path& folder) const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->hub) state_->hub->confirm_absent(state_->absent);
  const auto check_replaceable = [&](const std::string& file) {
    const auto keeps_it = [&](const fs::path& snapshot) { return same_contents(snapshot / file, folder / file); };
    const bool cached = state_->hub && std::ranges::any_of(state_->hub->snapshots(), keeps_it);
    if (cached && state_->update) return;
    throw std::runtime_error(fmt::format("{} is not a file of {}{}; nothing was copied, so use an empty folder",
                                         (folder / file).string(), name(),
                                         cached ? " at this commit, and only an update replaces it" : ""));
  };
  Places copies;
  // Files in `folder` that would pass for the model's, or that it would hide.
  std::set<std::string> conflicts = state_->absent;
  for (const auto& [file, source] : state_->read) {
    const fs::path target = folder / file;
    const bool same = same_contents(source, target);
    if (!same && is_there(target)) check_replaceable(file);
    if (!same || fs::is_symlink(target)) copies.emplace(file, source);
    if (is_there(target) || !is_weights(target)) continue;
    conflicts.insert({"model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"});
  }
  std::erase_if(conflicts,
                [&](const std::string& file) { return state_->read.contains(file) || !is_there(folder / file); });
  for (const std::string& file : conflicts) check_replaceable(file);
  copy_together(copies.begin(), copies.end(), folder);
  for (const std::string& file : conflicts) fs::remove(folder / file);
}

void Repository::pin() const {
  if (state_->hub) state_->hub->pin();
}

void Repository::open(const std::string& name, HubOptions options, const std::function<void(const Repository&)>& read) {
  const Repository cached(name, options);
  const std::optional<HubModel>& hub = cached.state_->hub;
  const bool stale = hub && hub->may_be_stale(), may_have_run = stale && hub->has_cached_weights();
  try {
    return read(cached);
  } catch (const std::runtime_error& error) {
    if (!stale || typeid(error) != typeid(std::runtime_error)) throw;  // the network or the disk failed, not the model
    const std::string refusal =
        fmt::format("{} (at the cached commit {}; `sextant fetch --update -m {}` moves to the hub's latest)",
                    error.what(), cached.revision(), name);
    if (may_have_run) throw std::runtime_error(refusal);
    options.update = true;
    std::optional<Repository> latest;
    try {
      latest.emplace(name, options);
    } catch (const HubError&) {
      throw std::runtime_error(refusal);
    }
    read(*latest);
    latest->pin();
  }
}

}  // namespace sextant::io
