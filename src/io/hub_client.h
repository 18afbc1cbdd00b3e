#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/hub_settings.h"

namespace sextant::io {

struct RemoteFile {
  std::string name, commit;
  std::string hash;  ///< 64 hex digits of SHA-256, or the 40 of a git blob id
  uint64_t size = 0;
};

/// What the hub is asked about one model.
class HubClient {
 public:
  virtual ~HubClient() = default;

  /// The commit that a branch or tag stands for.
  virtual std::string resolve(const std::string& revision) = 0;
  /// Nothing if the commit is known not to have the file.
  virtual std::optional<RemoteFile> look_up(const std::string& commit, const std::string& file) = 0;
  /// Adds to `partial` until it is the whole file, with the right hash. `progress` is told how many bytes are there.
  virtual void download(const RemoteFile& file, const std::filesystem::path& partial,
                        const std::function<void(uint64_t)>& progress) = 0;
};

/// Null in a build without SEXTANT_HUB.
std::unique_ptr<HubClient> make_hub_client(const HubSettings& settings, const std::string& model);

}  // namespace sextant::io
