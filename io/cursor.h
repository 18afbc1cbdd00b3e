#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/file.h"

namespace sextant::io {

/// Reads a stretch of a file in small steps, and never past its end.
class Cursor {
 public:
  Cursor(const File& file, std::string name) : file_(&file), name_(std::move(name)), end_(file.size()) {}

  uint64_t place() const { return place_; }
  uint64_t left() const { return end_ - place_; }
  [[noreturn]] void fail(std::string_view problem) const { throw std::runtime_error((name_ + ": ").append(problem)); }

  /// Moves on, and returns the place that it left.
  uint64_t skip(uint64_t count) {
    if (count > left()) fail("it is cut short or damaged, at byte " + std::to_string(place_));
    place_ += count;
    return place_ - count;
  }
  /// The rest, from `offset` bytes ahead.
  Cursor from(uint64_t offset) const {
    Cursor rest(*file_, name_);  // with no copy of the buffer
    rest.place_ = place_;
    rest.end_ = end_;
    rest.skip(offset);
    return rest;
  }
  /// Moves on, and returns the stretch that it passed.
  Cursor part(uint64_t count) {
    Cursor start = from(0);
    start.end_ = skip(count) + count;
    return start;
  }

  /// The view lasts until the next read.
  std::string_view bytes(uint64_t count) {
    const uint64_t start = skip(count);
    if (place_ > buffer_start_ + buffer_.size()) {
      buffer_ = file_->read(start, std::min(std::max<uint64_t>(count, 4096), end_ - start));
      buffer_start_ = start;
    }
    return count == 0 ? std::string_view() : std::string_view(buffer_).substr(start - buffer_start_, count);
  }
  /// A little-endian number of one to eight bytes.
  uint64_t number(size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, bytes(size).data(), size);
    return value;
  }

 private:
  const File* file_;
  std::string name_, buffer_;
  uint64_t place_ = 0, end_, buffer_start_ = 0;
};

}  // namespace sextant::io
