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

  /// --model and --offline.
  void declare_name(Arguments& arguments);
  /// Those and all the rest. A command that takes many specs declares -p itself.
  void declare(Arguments& arguments, bool with_positional = true);

  /// With a progress bar for downloads, and the engine's notices sent to standard error.
  Options reporting_options() const;
  Options options() const {
    Options chosen = reporting_options();
    chosen.precision = parse_precision(precision);
    if (!pooling.empty()) chosen.pooling = parse_pooling(pooling);
    return chosen;
  }
  Model load() const { return Model(name, options()); }
};

}  // namespace sextant::cli
