#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "json_row.h"
#include "sextant/sextant.h"

namespace sextant::cli {

/// Inputs of a kind that the summary names.
struct NotedLines {
  int64_t count = 0;
  std::vector<int64_t> first;

  void add(size_t line);
  /// Warns "2 inputs <what> (lines 4, 9)", if there are any.
  void report(const std::string& what) const;
};

/// What a job has done so far, over all its runs.
struct Tally {
  int64_t inputs = 0, tokens = 0, dropped_tokens = 0;
  int64_t array_rows = 0;
  bool has_ids = false;
  NotedLines blank, cut, unfinished;

  void add(const Input& input, size_t line, Length length);
  JsonRow save() const;
  static Tally restore(const io::Json& saved);
};

}  // namespace sextant::cli
