#pragma once

#include <functional>
#include <string>
#include <vector>

#include "input_file.h"

namespace sextant::cli {

struct Batch {
  Inputs inputs;
  std::vector<size_t> lines;
  std::vector<std::string> ids;

  size_t size() const { return inputs.size(); }
};

struct Batching {
  size_t skip = 0;  ///< records that an earlier run has done
  size_t most_inputs = 0;
  int threads = 1;
  std::function<size_t(const Input&)> output_bytes;
};

/// Hands over the file in batches that keep the threads busy in flat memory. A pipe's batch ends when the pipe runs
/// dry, and the records before a bad line are handed over before its error is thrown.
void read_batches(InputFile& file, const Batching& batching, const std::function<void(Batch&)>& take);

}  // namespace sextant::cli
