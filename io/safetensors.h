#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "io/tensor.h"

namespace sextant::io {

using Tensors = std::map<std::string, Tensor, std::less<>>;

inline constexpr size_t kMaxTensorName = 1024, kMaxTensorAxes = 8;

/// Opens a file and checks its header. A type that Tensor cannot convert is an error only when it is read.
Tensors read_safetensors(const std::filesystem::path& file);

/// The first bytes of a file of weights. It throws if they are only Git LFS's pointer to them.
std::string read_start(const File& file, const std::string& source);

}  // namespace sextant::io
