#pragma once

#include <algorithm>
#include <vector>

#include "io/json.h"
#include "job/presenter.h"

namespace sextant::cli {

/// The rows with the highest scores so far, for --top. Equal scores stay in input order.
class BestRows {
 public:
  explicit BestRows(size_t count) : count_(count) {}

  void add(std::vector<Row> rows) {
    std::ranges::move(rows, std::back_inserter(rows_));
    if (rows_.size() >= 2 * count_) cut();  // only when the list has doubled, which keeps the time linear
  }

  /// Best first.
  std::vector<Row> take() {
    cut();
    return std::move(rows_);
  }

  std::vector<JsonRow> save() const {
    std::vector<JsonRow> saved;
    for (const Row& row : rows_) saved.emplace_back().number("score", row.score).text("row", row.bytes);
    return saved;
  }

  void restore(const io::Json& saved) {
    for (const io::Json& row : saved.items()) {
      rows_.push_back({.bytes = std::string(row["row"].string()), .score = static_cast<float>(row["score"].number())});
    }
  }

 private:
  void cut() {
    std::ranges::stable_sort(rows_, std::greater(), &Row::score);
    rows_.resize(std::min(rows_.size(), count_));
  }

  size_t count_;
  std::vector<Row> rows_;
};

}  // namespace sextant::cli
