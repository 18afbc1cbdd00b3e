// Which of a model's files hold its weights.
#pragma once

#include <string>

#include "io/repository.h"
#include "io/safetensors.h"

namespace sextant::io {

/// The weights in `folder` of a repository: model.safetensors, or the shards that its index names, or else the same
/// for pytorch_model.bin.
Tensors read_weights(const Repository& repository, const std::string& folder = "");

}  // namespace sextant::io
