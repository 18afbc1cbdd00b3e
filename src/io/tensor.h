#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace sextant::io {

/// A view of stored numbers, which keeps its file or buffer alive. Copies are cheap.
class Tensor {
 public:
  Tensor() = default;
  /// A tensor that owns its values.
  Tensor(std::string name, std::vector<size_t> shape, std::vector<float> values);

  const std::string& name() const;
  const std::vector<size_t>& shape() const;
  size_t size() const;

  /// Converts the values from flat index `first` on into `out`, whatever their type and alignment.
  void read(size_t first, std::span<float> out) const;
  std::vector<float> floats() const;
  /// The values in place if they are stored as aligned f32, which saves a copy; otherwise null.
  const float* in_place() const;
  /// Takes the file's pages out of this process's memory. They come back if they are read again.
  void release() const;
};

}  // namespace sextant::io
