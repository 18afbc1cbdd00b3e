#include "io/repository.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>

#include "io/file.h"
#include "io/hub_cache.h"
#include "io/hub_client.h"

namespace sextant::io {

namespace fs = std::filesystem;

namespace {

/// `name` or `owner/name`, by the hub's rules.
bool is_model_id(std::string_view id) {
  const auto is_part = [](std::string_view part) {
    const auto is_word = [](unsigned char letter) { return letter < 128 && (std::isalnum(letter) || letter == '_'); };
    return !part.empty() && part.size() <= 96 && is_word(part.front()) && is_word(part.back()) &&
           std::ranges::all_of(part, [&](char letter) { return is_word(letter) || letter == '-' || letter == '.'; });
  };
  if (id.find("--") != id.npos || id.find("..") != id.npos || id.ends_with(".git")) return false;
  const size_t slash = id.find('/');
  return is_part(id.substr(0, slash)) && (slash == id.npos || is_part(id.substr(slash + 1)));
}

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

/// One commit of a hub model. The cache answers whatever it can, and the hub is asked only for the rest.
class HubModel {
 public:
  HubModel(const std::string& name, HubOptions options)
      : id_(name.substr(0, name.find('@'))), options_(std::move(options)), cache_(settings_.cache, id_) {
    const bool pinned = id_ != name;
    const std::string revision = pinned ? name.substr(id_.size() + 1) : "main";
    if (!is_model_id(id_) || !stays_inside(revision)) throw std::runtime_error("there is no folder " + name);
    commit_ = cache_.commit(revision);
    if (!commit_.empty()) return;
    // With a folder `models` here, models/typo is a path, and is none of the hub's business.
    if (!pinned && fs::is_directory(fs::path(name).parent_path())) {
      throw std::runtime_error(fmt::format("there is no folder {0}; for the hub's model, write {0}@main", name));
    }
    commit_ = client(fmt::format("{} is not a folder, and not in the cache", name)).resolve(revision);
    cache_.note_commit(revision, commit_);
  }

  const std::string& commit() const { return commit_; }

  bool has(const std::string& file) {
    if (const auto known = cache_.has(commit_, file)) return *known;
    const bool exists = look_up(file).has_value();
    if (exists) cache_.note_has(commit_, file, true);
    return exists;
  }

  std::optional<fs::path> find(const std::string& file) {
    fs::path path = cache_.path(commit_, file);
    if (fs::is_regular_file(path)) return path;
    const auto remote = cache_.has(commit_, file) == false ? std::nullopt : look_up(file);
    if (!remote) return std::nullopt;
    cache_.store(commit_, file, remote->hash, [&](const fs::path& partial) {
      client_->download(*remote, partial, [&](uint64_t done) {
        if (options_.on_download) options_.on_download(file, done, remote->size);
      });
    });
    return path;
  }

 private:
  std::optional<RemoteFile> look_up(const std::string& file) {
    auto remote =
        client(fmt::format("{} is not whole: {} was never fetched into the cache", id_, file)).look_up(commit_, file);
    if (!remote) {
      if (cache_.has(commit_, file) == true) {
        throw std::runtime_error(fmt::format("{} should have {}, but the hub does not serve it", id_, file));
      }
      cache_.note_has(commit_, file, false);
    }
    return remote;
  }

  /// `lack` says why the hub is needed, for when it cannot be used.
  HubClient& client(const std::string& lack) {
    const bool offline = options_.offline || settings_.offline;
    if (!offline && !client_) client_ = make_hub_client(settings_, id_);
    if (client_) return *client_;
    throw std::runtime_error(
        fmt::format("{} at {}; {}", lack, settings_.cache.string(),
                    offline ? "offline mode is on, so run once without it"
                            : "this build cannot download (SEXTANT_HUB is off), so run `hf download " + id_ + "`"));
  }

  std::string id_, commit_;
  HubOptions options_;
  HubSettings settings_;
  HubCache cache_;
  std::unique_ptr<HubClient> client_;
};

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
  if (path) state_->found[name] = *path;
  if (!path) state_->absent.insert(name);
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
