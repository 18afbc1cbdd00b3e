#include "io/repository.h"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <set>
#include <stdexcept>

#include "io/file.h"

namespace sextant::io {

namespace fs = std::filesystem;

namespace {

using Places = std::map<std::string, fs::path>;

/// Each copy is made inside the one before, so that no file gets its name until all are whole.
void copy_together(Places::const_iterator file, Places::const_iterator end, const fs::path& folder) {
  if (file == end) return;
  replace_file(folder / file->first, [&](const fs::path& temporary) {
    fs::copy_file(file->second, temporary);
    copy_together(std::next(file), end, folder);
  });
}

}  // namespace

struct Repository::State {
  std::string name;
  std::optional<HubModel> hub;  // absent for a folder
  fs::path folder;
  Places found;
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
};

Repository::Repository(const std::string& name, HubOptions options) : state_(std::make_shared<State>()) {
  state_->name = name;
  if (name.empty()) throw std::invalid_argument("the model's name is empty");
  if (fs::is_directory(name)) {
    state_->folder = name;
  } else if (fs::exists(name)) {
    throw std::runtime_error(name + " is a file; a model is the folder that holds its config.json");
  } else {
    state_->hub.emplace(name, std::move(options));
  }
}

std::optional<fs::path> Repository::find(const std::string& file) const {
  const std::string name = state_->checked(file);
  const std::scoped_lock lock(state_->mutex);
  std::optional<fs::path> path;
  if (state_->hub) {
    path = state_->hub->find(name);
  } else if (state_->folder_has(name)) {
    path = state_->folder / name;
  }
  if (path) {
    state_->found[name] = *path;
  } else {
    state_->absent.insert(name);
  }
  return path;
}

bool Repository::has(const std::string& file) const {
  const std::string name = state_->checked(file);
  const std::scoped_lock lock(state_->mutex);
  const bool exists = state_->hub ? state_->hub->has(name) : state_->folder_has(name);
  if (!exists) state_->absent.insert(name);
  return exists;
}

Json Repository::json(const std::string& file) const {
  const auto path = find(file);
  return path ? Json::parse(MappedFile(*path).bytes(), (fs::path(name()) / file).string()) : Json();
}

const std::string& Repository::name() const { return state_->name; }

std::string Repository::revision() const { return state_->hub ? state_->hub->commit() : ""; }

std::vector<std::string> Repository::found() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<std::string> names;
  for (const auto& [name, path] : state_->found) names.push_back(name);
  return names;
}

void Repository::copy_found(const fs::path& folder) const {
  const std::scoped_lock lock(state_->mutex);
  for (const std::string& file : state_->absent) {
    if (!fs::exists(folder / file)) continue;
    throw std::runtime_error(fmt::format("{} is not a file of {}, and would be read as one; use an empty folder",
                                         (folder / file).string(), name()));
  }
  copy_together(state_->found.begin(), state_->found.end(), folder);
}

}  // namespace sextant::io
