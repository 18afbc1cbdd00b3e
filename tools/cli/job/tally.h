#pragma once

#include <fmt/ranges.h>

#include "job/job.h"
#include "messages.h"

namespace sextant::cli {

/// Inputs of a kind that the summary names.
struct NotedLines {
  static constexpr size_t kMaxNamed = 5;
  int64_t count = 0;
  std::vector<std::string> first;

  void add(const RecordBatch& batch, size_t index) {
    ++count;
    if (first.size() < kMaxNamed) first.push_back(batch.place(index));
  }

  /// Warns "2 inputs <what> (lines 4, 9)", or among several files "(at a.txt:4, b.txt:9)", if there are any.
  void report(const std::string& what, bool names_files) const {
    if (count == 0) return;
    const char* noun = names_files ? "at" : count == 1 ? "line" : "lines";
    warn(fmt::format("{} {} ({} {}{})", counted(count, "input"), what, noun, fmt::join(first, ", "),
                     count > std::ssize(first) ? ", ..." : ""));
  }

  std::string save() const { return JsonRow().integer("count", count).list("first", first).object(); }

  void restore(const io::Json& saved) {
    count = saved["count"].integer();
    for (const io::Json& line : saved["first"].items()) first.emplace_back(line.string());
  }
};

/// What a job has done so far, over all its runs. It is the state in the job's checkpoint.
struct Tally {
  int64_t inputs = 0, tokens = 0, dropped_tokens = 0, array_rows = 0;
  bool has_ids = false;
  NotedLines blank, cut, unfinished, bad;
  std::optional<uint64_t> seed;
  std::vector<Row> best;  ///< the candidates for --top

  void add(const RecordBatch& batch, size_t index, const Row& row) {
    ++inputs;
    tokens += row.length.tokens;
    dropped_tokens += row.length.dropped;
    array_rows += row.array_rows;
    has_ids |= !batch.origins[index].id.empty() || batch.names_files || !row.error.empty();
    if (!row.error.empty()) return bad.add(batch, index);
    if (is_blank(batch.inputs[index])) blank.add(batch, index);
    if (row.length.dropped > 0) cut.add(batch, index);
    if (row.context_full) unfinished.add(batch, index);
    if (row.seed) seed = row.seed;
  }

  /// Sorts them, best first. Equal scores stay in input order.
  void keep_best(size_t count) {
    std::ranges::stable_sort(best, std::greater(), &Row::score);
    best.resize(std::min(best.size(), count));
  }

  JsonRow save() const {
    JsonRow saved;
    saved.integer("inputs", inputs).integer("tokens", tokens).integer("dropped_tokens", dropped_tokens);
    saved.integer("array_rows", array_rows).boolean("has_ids", has_ids);
    saved.raw("blank", blank.save()).raw("cut", cut.save()).raw("unfinished", unfinished.save()).raw("bad", bad.save());
    if (seed) saved.text("seed", std::to_string(*seed));
    std::vector<JsonRow> rows;
    for (const Row& row : best) rows.emplace_back().number("score", row.score).text("row", row.bytes);
    return saved.list("best", rows);
  }

  void restore(const io::Json& saved) {
    inputs = saved["inputs"].integer();
    tokens = saved["tokens"].integer();
    dropped_tokens = saved["dropped_tokens"].integer();
    array_rows = saved["array_rows"].integer();
    has_ids = saved["has_ids"].boolean();
    blank.restore(saved["blank"]);
    cut.restore(saved["cut"]);
    unfinished.restore(saved["unfinished"]);
    bad.restore(saved["bad"]);
    if (saved.has("seed")) seed = std::stoull(std::string(saved["seed"].string()));
    for (const io::Json& row : saved["best"].items()) {
      best.push_back({.bytes = std::string(row["row"].string()), .score = static_cast<float>(row["score"].number())});
    }
  }
};

}  // namespace sextant::cli
