#include "io/digest.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "io/file.h"

namespace sextant::io {

Digest& Digest::add(std::string_view bytes) {
  const XXH128_hash_t field = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<uint64_t, 4> chain = {state_[0], state_[1], field.high64, field.low64};
  const XXH128_hash_t next = XXH3_128bits(chain.data(), sizeof chain);
  state_ = {next.high64, next.low64};
  return *this;
}

std::string Digest::hex() const { return fmt::format("{:016x}{:016x}", state_[0], state_[1]); }

FileDigest::FileDigest(const std::filesystem::path& path) : file_(std::make_shared<const File>(path)) {
  if (file_->size() > (64 << 10)) return;
  hex_ = hex();
  file_.reset();
}

std::string FileDigest::hex() const {
  if (!file_) return hex_;
  Digest contents;
  file_->stream([&](std::string_view piece) { contents.add(piece); });
  return contents.hex();
}

}  // namespace sextant::io
