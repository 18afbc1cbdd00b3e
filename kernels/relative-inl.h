// The terms that relative vectors add to attention's scores. Highway includes this file once per instruction set.
//
// A query is multiplied with each distance's vector once, and so is a key. A pair then only picks its two products.
#if defined(SEXTANT_RELATIVE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SEXTANT_RELATIVE_INL
#undef SEXTANT_RELATIVE_INL
#else
#define SEXTANT_RELATIVE_INL
#endif

#include <hwy/aligned_allocator.h>

#include <cmath>
#include <span>

#include "kernels/scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {

/// For one head of a task, a tile of queries at a time.
template <Format kFormat>
class RelativeScores {
 public:
  /// Packs the vectors that the task can need: the queries' as panels, and the keys' as rows.
  RelativeScores(const AttentionTask& task, int head) : task_(task), terms_(task.relative) {
    const int width = task.cache.head_width, words = row_words(kFormat, width);
    places_ = extremes({task.first, task.first + task.queries.count});
    const auto vectors = [&](const DistanceVectors& table, Range& wanted) {
      wanted = distances(table, {0, round_up(task.length, kPanel)});
      const int reach = table.rows.count / 2;
      return table.rows.slice({reach + wanted.begin, reach + wanted.end}).columns(head * table.head_stride, width);
    };
    if (terms_.for_query.rows.count > 0) {
      const ConstRows rows = vectors(terms_.for_query, query_distances_);
      query_vectors_ = {room<Word, 0>(round_up(rows.count, kPanel), words).data, kFormat, 0, width};
      kernels::store_keys(rows, 0, query_vectors_);
      by_query_ = room<float, 0>(kQueryTile, row_stride(rows.count));
    }
    if (terms_.for_key.rows.count > 0) {
      const ConstRows rows = vectors(terms_.for_key, key_distances_);
      key_vectors_ = room<Word, 1>(rows.count, words).columns(0, divide_up(width, values_per_word(kFormat)));
      kernels::store_queries(rows, width, terms_.scale, kFormat, key_vectors_);
    }
  }

  /// Starts a tile, whose first token is at `index`.
  void begin(RowsOf<const Word> queries, int index) {
    queries_ = queries;
    index_ = index;
    places_ = extremes({index, index + queries.count});
    multiplied_ = {};
  }

  /// [queries, kPanel], for the panel of keys that starts at `key`.
  const float* operator()(int key) {
    const bool has_query_terms = terms_.for_query.rows.count > 0;
    if (has_query_terms) add_query_terms(key);
    if (terms_.for_key.rows.count > 0) add_key_terms(key, has_query_terms);
    return scores_;
  }

 private:
  /// It grows with a table's rows, and stays with the thread.
  template <class T, int kWhich>
  static RowsOf<T> room(int rows, size_t width) {
    thread_local hwy::AlignedVector<T> values;
    values.resize(std::max(values.size(), rows * width));
    return {values.data(), rows, static_cast<int>(width), width};
  }

  static void multiply(RowsOf<const Word> left, const Word* panel, Rows out) {
    dot<kFormat>(left, RowBlocks<kFormat>(left.count), panel, {reinterpret_cast<const char*>(panel)},
                 RawScores{{QueryTile{}, 0}, out});
  }

  std::ranges::minmax_result<float> extremes(Range tokens) const {
    if (terms_.consecutive) return {terms_.positions[tokens.begin], terms_.positions[tokens.end - 1]};
    return std::ranges::minmax(std::span(terms_.positions + tokens.begin, tokens.size()));
  }

  /// The table's distances that lie between the queries in hand and these keys.
  Range distances(const DistanceVectors& table, Range keys) const {
    const float reach = table.rows.count >> 1;
    const auto [lowest, highest] = extremes(keys);
    return {static_cast<int>(std::clamp(std::floor(lowest - places_.max), -reach, reach)),
            static_cast<int>(std::clamp(std::ceil(highest - places_.min), -reach, reach)) + 1};
  }

  /// The pair in a row and a column then has the distance near.begin + column + the last row - row.
  bool is_diagonal(Range near) const { return terms_.consecutive && near.size() == kPanel + queries_.count - 1; }

  void add_query_terms(int key) {
    const Range near = distances(terms_.for_query, {key, key + kPanel});
    // Products are made as they are first needed, so that they are still in the cache.
    const Range needed{(near.begin - query_distances_.begin) / kPanel * kPanel, near.end - query_distances_.begin};
    if (needed.begin < multiplied_.begin || needed.begin > multiplied_.end) multiplied_ = {needed.begin, needed.begin};
    for (; multiplied_.end < needed.end; multiplied_.end += kPanel) {
      multiply(queries_, query_vectors_.key_panel(multiplied_.end), by_query_.columns(multiplied_.end, kPanel));
    }
    const int last_row = queries_.count - 1;
    const Rows products = by_query_.columns(near.begin - query_distances_.begin, near.size());
    if (near.size() == 1)
      return write(false, [&](int row, int /*column*/) SEXTANT_INLINE { return splat(*products[row]); });
    if (is_diagonal(near))
      return write(false,
                   [&](int row, int column) SEXTANT_INLINE { return load(products[row] + column + last_row - row); });
    look_up(false, key, near,
            [&](int row, int /*column*/, Ints slots) SEXTANT_INLINE { return SlotReader(slots)(products[row]); });
  }

  void add_key_terms(int key, bool adds) {
    const Range near = distances(terms_.for_key, {key, key + kPanel});
    const int last_row = queries_.count - 1;
    const Rows products = room<float, 1>(near.size(), kPanel);
    multiply(key_vectors_.slice(near.within(key_distances_)), task_.cache.key_panel(key), products);
    if (near.size() == 1)
      return write(adds, [&](int /*row*/, int column) SEXTANT_INLINE { return load(products.data + column); });
    if (!is_diagonal(near)) {
      return look_up(adds, key, near, [&](int /*row*/, int column, Ints slots) SEXTANT_INLINE {
        return hn::GatherIndex(kFloats, products.data + column, slots * hn::Set(kInts, kPanel) + hn::Iota(kInts, 0));
      });
    }
    // A barrel shifter moves each lane up by as many rows as its index, far faster than a gather reads a diagonal.
    for (int column = 0; column < kPanel; column += kLanes) {
      for (int shift = kLanes / 2; shift > 0; shift /= 2) {
        const auto moves = hn::RebindMask(kFloats, hn::TestBit(hn::Iota(kInts, 0), hn::Set(kInts, shift)));
        float* at = products[column] + column;
        for (int row = 0; row < last_row + shift; ++row, at += kPanel)
          store(hn::IfThenElse(moves, load(at + shift * kPanel), load(at)), at);
      }
    }
    write(adds, [&](int row, int column) SEXTANT_INLINE { return load(products[column + last_row - row] + column); });
  }

  /// For any positions. pick(row, column, slots) reads the products at each lane's distance less the first of `near`.
  HWY_INLINE void look_up(bool adds, int key, Range near, auto pick) {
    const Floats least = splat(near.begin), most = splat(near.end - 1);
    write(adds, [&](int row, int column) SEXTANT_INLINE {
      const Floats apart = load(terms_.positions + key + column) - splat(terms_.positions[index_ + row]);
      const Floats distance = hn::Clamp(apart, least, most), below = hn::Floor(distance);
      const auto at = [&](Floats whole)
                          SEXTANT_INLINE { return pick(row, column, hn::ConvertInRangeTo(kInts, whole - least)); };
      const Floats term = at(below);
      return terms_.whole ? term : term + (distance - below) * (at(hn::Ceil(distance)) - term);
    });
  }

  HWY_INLINE void write(bool adds, auto term) {
    for (int row = 0, rows = queries_.count; row < rows; ++row) {
      for (int column = 0; column < kPanel; column += kLanes) {
        float* to = scores_ + row * kPanel + column;
        store(adds ? load(to) + term(row, column) : term(row, column), to);
      }
    }
  }

  const AttentionTask& task_;
  const RelativeTerms terms_;
  Range query_distances_, key_distances_;  // that are packed
  KeyValues query_vectors_;
  RowsOf<Word> key_vectors_;

  RowsOf<const Word> queries_;
  int index_ = 0;
  std::ranges::minmax_result<float> places_{};  // of the queries
  Rows by_query_;                               // [queries, query_distances_]: their products
  Range multiplied_;                            // the columns of it that hold them
  HWY_ALIGN float scores_[kQueryTile * kPanel];
};

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
