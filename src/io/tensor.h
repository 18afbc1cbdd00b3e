#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sextant::io {

class MappedFile;

/// A view of stored numbers, which keeps its file or buffer alive. Copies are cheap.
class Tensor {
 public:
  Tensor() = default;
  /// A tensor that owns its values.
  Tensor(std::string name, std::vector<size_t> shape, std::vector<float> values);
  /// `bytes` lie in `file`, and hold exactly `shape` values of `type`, which is spelt as in safetensors: "F16".
  Tensor(std::string name, std::vector<size_t> shape, std::string_view type, std::string_view bytes,
         std::shared_ptr<const MappedFile> file);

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

 private:
  struct State;
  const State& state() const;

  std::shared_ptr<const State> state_;
};

}  // namespace sextant::io
