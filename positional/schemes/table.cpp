// A table that the user made: a .npy file, or an array that the checkpoint holds.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "sextant/scheme.h"

namespace sextant::positional {
namespace {

void require_shape(bool fits, const Array& table, const std::string& expected) {
  if (fits && !table.empty()) return;
  std::string shape;
  for (const size_t size : table.shape) shape += (shape.empty() ? "" : ", ") + std::to_string(size);
  throw std::invalid_argument("the table is [" + shape + "], but " + expected);
}

/// A table with a row for each position.
class ByPosition : public Scheme {
 public:
  explicit ByPosition(Array table) : table_(std::move(table)) {}
  double longest() const override { return table_.rows(); }

 protected:
  Array table_;
};

class AddedTable : public ByPosition {
 public:
  AddedTable(Array table, size_t width) : ByPosition(std::move(table)) {
    require_shape(table_.shape.size() == 2 && table_.columns() == width, table_,
                  "kind=add needs [length, " + std::to_string(width) + "]");
  }

  void add(double position, std::span<double> row, const Context& /*context*/) const override {
    between_rows(table_, position, row);
  }
};

class AngleTable : public Scheme {
 public:
  AngleTable(Array table, const SchemeOptions& options) : table_(std::move(table)) {
    const size_t most = options.geometry().head_width / 2;
    require_shape((table_.shape.size() == 1 || holds_angles()) && table_.shape.back() <= most, table_,
                  "kind=rotate needs [pairs] frequencies or [length, pairs] angles, with at most " +
                      std::to_string(most) + " pairs");
    const bool halves = options.choice("pairing", {"halves", "interleaved"}) == "halves";
    rotation_.pairing = halves ? Pairing::halves : Pairing::interleaved;
    rotation_.gain = options.positive("gain", 1);
    if (holds_angles()) {
      rotation_.frequencies.resize(table_.columns());
      rotation_.angle = [this](double position, int pair) { return angle(position, pair); };
    } else {
      rotation_.frequencies.assign(table_.values.begin(), table_.values.end());
    }
  }

  Rotation rotate(const Context& /*context*/) const override { return rotation_; }
  double longest() const override { return holds_angles() ? table_.rows() : Scheme::longest(); }

 private:
  bool holds_angles() const { return table_.shape.size() == 2; }

  /// Stored angles may have wrapped around, so the way from one row to the next is the shorter arc.
  double angle(double position, int pair) const {
    const double row = std::floor(position);
    const double from = between_rows(table_, row, pair), to = between_rows(table_, row + 1, pair);
    return from + (position - row) * std::remainder(to - from, 2 * std::numbers::pi);
  }

  Array table_;
  Rotation rotation_;
};

class DistanceTable : public Scheme {
 public:
  DistanceTable(const Array& table, size_t heads) {
    require_shape(table.shape.size() == 2 && table.rows() == heads && table.columns() % 2 == 1, table,
                  "kind=bias needs [" + std::to_string(heads) + " heads, 2 * length - 1 distances]");
    by_distance_.shape = {table.columns(), heads};
    for (size_t distance = 0; distance < table.columns(); ++distance) {
      for (size_t head = 0; head < heads; ++head) by_distance_.values.push_back(table.row(head)[distance]);
    }
  }

  double bias(int head, double distance, const Context& /*context*/) const override {
    return between_rows(by_distance_, longest() - 1 + distance, head);
  }
  double longest() const override { return (by_distance_.rows() + 1) / 2.0; }

 private:
  Array by_distance_;  // [2 * length - 1, heads]
};

/// [heads, queries, keys]
class PairTable : public Scheme {
 public:
  PairTable(Array table, size_t heads) : table_(std::move(table)), length_(table_.shape[1]) {
    require_shape(table_.shape == std::vector{heads, length_, length_}, table_,
                  "kind=bias needs [" + std::to_string(heads) + " heads, length, length]");
  }

  void pair_bias(const Token& query, const Token& key, std::span<double> heads,
                 const Context& /*context*/) const override {
    const size_t at = static_cast<size_t>(query.position) * length_ + static_cast<size_t>(key.position);
    for (size_t head = 0; head < heads.size(); ++head) heads[head] = table_.row(head)[at];
  }
  double longest() const override { return length_; }

 private:
  Array table_;
  size_t length_;
};

class GainsTable : public ByPosition {
 public:
  GainsTable(Array table, size_t head_width, bool for_keys) : ByPosition(std::move(table)), for_keys_(for_keys) {
    require_shape(table_.shape.size() == 2 && table_.columns() == head_width, table_,
                  "gains need [length, " + std::to_string(head_width) + "]");
  }

  void position_gain(double position, std::span<double> query, std::span<double> key,
                     const Context& /*context*/) const override {
    between_rows(table_, position, for_keys_ ? key : query);
  }

 private:
  bool for_keys_;
};

int table_index(double value) {
  if (value != std::floor(value)) throw std::invalid_argument("a table's keys and windows must be whole numbers");
  return static_cast<int>(std::clamp(value, -0x1p30, 0x1p30));
}

class KeysTable : public ByPosition {
 public:
  explicit KeysTable(Array table) : ByPosition(std::move(table)) {
    require_shape(table_.shape.size() == 3 && table_.shape[2] == 2, table_, "kind=keys needs [length, ranges, 2]");
  }

  std::vector<KeyRange> visible_keys(const Token& query, const Context& /*context*/) const override {
    const std::span<const float> bounds = table_.row(static_cast<size_t>(query.position));
    std::vector<KeyRange> ranges;
    for (size_t at = 0; at < bounds.size(); at += 2)
      ranges.push_back({table_index(bounds[at]), table_index(bounds[at + 1])});
    return ranges;
  }
};

class FarTable : public ByPosition {
 public:
  explicit FarTable(Array table) : ByPosition(std::move(table)) {
    require_shape(table_.shape.size() == 2 && table_.columns() == 4, table_, "kind=far needs [length, 4]");
  }

  FarPositions far_positions(double position, const Context& /*context*/) const override {
    const auto column = [&](size_t index) { return between_rows(table_, position, index); };
    return {table_index(between_rows(table_, std::floor(position), 0)), column(1), column(2), column(3)};
  }
};

class VectorsTable : public Scheme {
 public:
  VectorsTable(Array table, bool for_keys) {
    require_shape(table.shape.size() == 2, table, "vectors need [2n + 1 distances, width]");
    (for_keys ? vectors_.key : vectors_.query) = std::move(table);
  }

  RelativeVectors relative_vectors(int /*farthest*/, const Context& /*context*/) const override { return vectors_; }

 private:
  RelativeVectors vectors_;
};

class PlaceTable : public Scheme {
 public:
  explicit PlaceTable(Array table) : table_(std::move(table)) {
    require_shape(table_.shape.size() == 1, table_, "kind=place needs [length]");
    table_.shape.push_back(1);
    end_ = std::max(std::ranges::max(table_.values), 0.0F) + 1.0;
  }

  double place(double position, const Context& /*context*/) const override {
    if (position < 0 || position >= table_.rows()) {
      throw std::invalid_argument("the table places only the positions below " + std::to_string(table_.rows()));
    }
    return between_rows(table_, position, 0);
  }
  double stretch(double positions) const override {
    return std::ranges::find_if(table_.values, [&](float at) { return at >= positions; }) - table_.values.begin();
  }
  double longest() const override { return end_; }

 private:
  Array table_;
  double end_ = 0;
};

std::unique_ptr<Scheme> make_table(const SchemeOptions& options) {
  const bool from_file = options.has("file");
  const std::string name = options.text(from_file ? "file" : "array", "");
  if (name.empty() || name.ends_with(".npy") != from_file) {
    throw std::invalid_argument("give file=X.npy, or array=NAME for an array of the checkpoint");
  }
  const std::string kind = options.choice("kind", {"add", "rotate", "bias", "keys", "query_gains", "key_gains", "far",
                                                   "query_vectors", "key_vectors", "place"});
  const Geometry& geometry = options.geometry();
  Array table = options.array(name);
  if (kind == "add") return std::make_unique<AddedTable>(std::move(table), geometry.width);
  if (kind == "rotate") return std::make_unique<AngleTable>(std::move(table), options);
  if (kind == "keys") return std::make_unique<KeysTable>(std::move(table));
  if (kind == "place") return std::make_unique<PlaceTable>(std::move(table));
  if (kind == "far") return std::make_unique<FarTable>(std::move(table));
  if (kind.ends_with("gains"))
    return std::make_unique<GainsTable>(std::move(table), geometry.head_width, kind == "key_gains");
  if (kind.ends_with("vectors")) return std::make_unique<VectorsTable>(std::move(table), kind == "key_vectors");
  if (table.shape.size() == 3) return std::make_unique<PairTable>(std::move(table), geometry.heads);
  return std::make_unique<DistanceTable>(table, geometry.heads);
}

}  // namespace

SchemeInfo table_scheme() {
  return {
      "table", "applies a table of your own",
      "file=X.npy, array=NAME, kind=add|rotate|bias|keys|query_gains|key_gains|far|query_vectors|key_vectors|place, "
      "pairing=halves|interleaved, gain=1, scale=1",
      make_table};
}

}  // namespace sextant::positional
