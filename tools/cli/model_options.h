#pragma once

#include <string>

#include "command.h"
#include "sextant/sextant.h"

namespace sextant::cli {

/// The options that choose and load a model. A command sets its own defaults before it declares them.
struct ModelOptions {
  std::string name = "sentence-transformers/all-MiniLM-L6-v2";
  std::string positional = "native";
  std::string precision = "int8";
  std::string pooling;
  int threads = 0;
  int max_tokens = 0;
  bool offline = false;
  size_t prefix_cache_bytes = Options().prefix_cache_bytes;

  /// --model and --offline.
  void declare_name(CLI::App& app);
  void declare_precision(CLI::App& app);
  void declare_threads(CLI::App& app);
  /// Those, -p, --max-tokens and --pooling. A command that takes many specs declares -p itself.
  void declare(CLI::App& app, bool with_positional = true);
  /// For a command that generates.
  void declare_prefix_cache(CLI::App& app);

  /// For the engine, with a progress bar for downloads, and its notices sent to standard error.
  Options options() const;
  Model load() const { return Model(name, options()); }
};

/// Says on standard error how the work went and what it ran on, such as "12 inputs, 340 tokens in 0.02 s (...)".
void report_speed(const std::string& work, uint64_t tokens, double seconds, const Model* model);

}  // namespace sextant::cli
