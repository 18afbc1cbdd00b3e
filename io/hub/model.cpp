#include "io/hub/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <stdexcept>
#include <system_error>

#include "io/file.h"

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
  if (id.contains("--") || id.contains("..") || id.ends_with(".git")) return false;
  const size_t slash = id.find('/');
  return is_part(id.substr(0, slash)) && (slash == id.npos || is_part(id.substr(slash + 1)));
}

/// The owner/name at the start of `name`.
std::string model_id(const std::string& name) {
  const size_t at = name.find('@');
  const std::string path = name.substr(0, at), id = path.substr(0, path.find('/', path.find('/') + 1));
  if (!is_model_id(id) || !stays_inside(path) || path.ends_with('/') ||
      (at != name.npos && !stays_inside(name.substr(at + 1)))) {
    throw std::runtime_error("there is no folder " + name);
  }
  return id;
}

/// The hub's oldest models have no owner, and sentence-transformers leaves out its own two.
std::string with_owner(const std::string& id, const HubSettings& settings, const HubOptions& options) {
  if (id.contains('/')) return id;
  const std::array candidates{id, "sentence-transformers/" + id, "cross-encoder/" + id};
  const auto is_cached = [&](const std::string& model) { return HubCache(settings, model, "main").has_model(); };
  // The last two share some names, so a cached cross-encoder must not stand in for an embedder that the hub has.
  for (const std::string& model : std::span(candidates).first(2)) {
    if (is_cached(model)) return model;
  }
  for (const std::string& model : candidates) {
    const auto hub = options.offline || settings.offline ? nullptr : make_hub_client(settings, model, options.log);
    if (hub ? !hub->lacks_model() : is_cached(model)) return model;
  }
  return id;
}

}  // namespace

HubModel::HubModel(const std::string& name, HubOptions options)
    : options_(std::move(options)),
      settings_(options_.cache, options_.token),
      id_(with_owner(model_id(name), settings_, options_)),
      revision_(name.contains('@') ? name.substr(name.find('@') + 1) : "main"),
      cache_(settings_, id_, revision_) {
  const std::string path = name.substr(0, name.find('@'));
  if (path != model_id(name)) subfolder_ = fs::path(path).lexically_normal().lexically_relative(id_);
  options_.offline |= settings_.offline;
  commit_ = cache_.commit(revision_);
  // a/b/c is a path, and so is models/typo with a folder `models` here. Neither is sent to the hub.
  if (path == name && (!subfolder_.empty() || (commit_.empty() && fs::is_directory(fs::path(name).parent_path())))) {
    throw std::runtime_error(fmt::format("there is no folder {0}; for the hub's model, write {0}@main", name));
  }
  if (options_.update) {
    commit_ = client(fmt::format("{} cannot be updated in the cache", name)).resolve(revision_);
  } else if (commit_.empty()) {
    commit_ = client(name + " is not a folder, and not in the cache", owner_hint(id_)).resolve(revision_);
    pin();
  } else {
    may_be_stale_ = commit_ != revision_;
    try {
      pin();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a read-only cache follows its own ref
    }
  }
}

bool HubModel::has(const std::string& name, Need need) {
  const std::string file = subfolder_ / name;
  if (const auto exists = known(file)) return *exists;
  const bool exists = look_up(file, need).has_value();
  if (exists) cache_.note_has(commit_, file, true);
  return exists;
}

std::optional<fs::path> HubModel::find(const std::string& name, Need need) {
  const std::string file = subfolder_ / name;
  fs::path path = cache_.path(commit_, file);
  if (fs::is_regular_file(path)) return path;
  if (!known(file).value_or(true)) return std::nullopt;
  const auto remote = look_up(file, need);
  if (!remote) return std::nullopt;
  cache_.note_has(commit_, file, true);  // if the download fails, an earlier 404 must not count again
  cache_.store(commit_, file, remote->hash, [&](const fs::path& partial) {
    client(file).download(*remote, partial, [&](uint64_t done) {
      if (options_.on_download) options_.on_download(file, done, remote->size);
    });
  });
  return path;
}

void HubModel::confirm_absent(const std::set<std::string>& names) {
  // Some mirrors answer for every absent file with a bare 404. From one that can do better, that is a failure.
  const auto is_proven = [&](const std::string& name) { return cache_.has(commit_, subfolder_ / name) == false; };
  const bool gives_proof = std::ranges::any_of(names, is_proven);
  for (const std::string& name : names) {
    const std::string file = subfolder_ / name;
    if (is_proven(name) || !cache_.unserved_is_due(commit_, file)) continue;
    HubClient* hub = options_.offline || unreachable_ ? nullptr : &client(file + " may be missing from the cache");
    if (hub != nullptr && !missing_.contains(file) && ask(*hub, file)) cache_.note_has(commit_, file, true);
    if (is_proven(name)) continue;
    const auto listed = cache_.has(commit_, file) ? true : hub != nullptr ? hub->lists(commit_, file) : std::nullopt;
    if (listed.value_or(gives_proof)) {
      throw HubError(fmt::format(
          "{} may have {}, for which the mirror gave a bare 404; nothing was copied, so try again", id_, file));
    }
    if (!listed && options_.log) options_.log(fmt::format("the copy has no {}, on the word of a bare 404", file));
  }
}

bool HubModel::has_cached_weights() const {
  std::error_code none;
  return std::ranges::any_of(fs::recursive_directory_iterator(cache_.path(commit_, ""), none), is_weights);
}

std::vector<fs::path> HubModel::snapshots() const {
  std::vector<fs::path> folders = cache_.snapshots();
  for (fs::path& folder : folders) folder /= subfolder_;
  return folders;
}

std::optional<bool> HubModel::known(const std::string& file) const {
  const auto exists = cache_.has(commit_, file);
  if (exists.value_or(false)) return true;
  if (missing_.contains(file)) return false;
  if (options_.update) return std::nullopt;
  return cache_.unserved_is_due(commit_, file).value_or(true) ? exists : false;
}

std::optional<RemoteFile> HubModel::look_up(const std::string& file, Need need) {
  const bool asking_again = !cache_.has(commit_, file) && cache_.unserved_is_due(commit_, file).has_value();
  if (client_ || (need == Need::answer && !asking_again)) {
    return ask(client(fmt::format("{} is not whole: {} was never fetched into the cache", id_, file)), file);
  }
  // So far the cache has had all that is needed, and such a model loads whatever state the hub is in.
  if (options_.offline || unreachable_) return std::nullopt;
  try {
    HubSettings brief = settings_;
    brief.lookup_timeout = std::min(brief.lookup_timeout, 3.0);
    brief.retry = false;
    if (!brief_client_) brief_client_ = make_hub_client(brief, id_, {});
    if (brief_client_) return ask(*brief_client_, file);
  } catch (const HubError&) {
    unreachable_ = true;
  }
  return std::nullopt;
}

std::optional<RemoteFile> HubModel::ask(HubClient& hub, const std::string& file) {
  Lookup answer = hub.look_up(commit_, file);
  // A passing failure of a mirror should not decide even one run.
  if (!answer.certain && !cache_.unserved_is_due(commit_, file)) answer = hub.look_up(commit_, file);
  if (answer.file) return answer.file;
  if (cache_.has(commit_, file).value_or(false) || (!answer.certain && hub.lists(commit_, file).value_or(false))) {
    cache_.note_has(commit_, file, true);
    throw HubError(fmt::format("{} should have {}, but the hub does not serve it", id_, file));
  }
  missing_.insert(file);
  if (answer.certain) {
    cache_.note_has(commit_, file, false);
  } else {
    cache_.note_unserved(commit_, file);
  }
  return std::nullopt;
}

HubClient& HubModel::client(const std::string& reason, const std::string& hint) {
  if (!options_.offline && !client_) client_ = make_hub_client(settings_, id_, options_.log);
  if (client_) return *client_;
  throw HubError(fmt::format("{} at {}; {}{}", reason, settings_.cache.string(),
                             options_.offline
                                 ? "offline mode is on, so run once without it"
                                 : "this build cannot download (SEXTANT_HUB is off), so run `hf download " + id_ + "`",
                             hint));
}

}  // namespace sextant::io
