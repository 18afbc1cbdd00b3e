#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/attention.h"
#include "layers/kv_cache.h"
#include "layers/pool.h"
#include "layers/worker.h"
#include "positional/tables.h"

namespace sextant::layers {

/// One sequence's rows in a pass. An encoder has `past` = 0; a decoding step has `count` = 1.
struct Segment {
  int row = 0, count = 0;
  int past = 0;    // the tokens before these, whose keys are in the cache
  int length = 0;  // the tokens that there are keys for
  Range wanted;    // which of its `count` rows the caller will read; the last block works out only those
  const int* ids = nullptr;
  const int* types = nullptr;  // null means all 0
  const positional::PositionTables* positions = nullptr;
  kernels::KeyValues cache;
  int layer_stride = 0;                // in key heads; with 0, each layer overwrites the last one's keys
  const KvCache* memory = nullptr;     // of an encoder-decoder: the source's keys and values for cross-attention
  float* attention_weights = nullptr;  // if not null, gets [layers, heads, length, length]
  mutable int blind = INT_MAX;         // becomes the first token whose query sees no key, in any layer or head

  /// In its sequence, of the token in that row of the pass.
  int index_of(int pass_row) const { return past + pass_row - row; }
};

/// A tile of fewer rows spends more time on reading the weights than on multiplying.
constexpr int kRowsWorthATile = 32;

/// The sizes of a model that a pass needs.
struct PassShape {
  int width = 0, heads = 0;
  CacheShape cache;
  Widths widths;

  /// The most threads that a pass has work for. In a tile, each needs a panel of the narrowest linear, or a sequence.
  int threads_for(int rows, int sequences) const;
  /// The most rows for which a pass keeps its memory, even if padding makes its keys take three times as many.
  int rows_kept() const;
  /// Of one row of queries; with far keys, a pass has three such sets.
  int query_words() const { return heads * kernels::row_words(cache.format, cache.head_width); }
};

/// One run of some sequences, laid end to end with no padding, through the layers. The team shares it.
class Pass {
 public:
  /// Empties the pass, and gives it the memory for `rows` tokens and up to `threads` threads. With `idle`, each thread
  /// but the first has its scratch in a pass from there, until clear(). A model thus keeps one arena for each thread.
  void reset(const PassShape& shape, int rows, int threads, Pool<Pass>* idle = nullptr);
  /// Adds the next tokens of a cache's sequence, or with no cache, a whole sequence.
  Segment& add(std::span<const int> ids, const positional::PositionTables& positions, Range wanted,
               KvCache* cache = nullptr);
  /// Leaves only the wanted rows of each segment, packed to the front. The keys of the others are already stored.
  void keep_wanted_rows(const Team& team);
  /// Gives back the passes that it borrowed, and its memory if there is very much of it.
  void clear();

  /// Calls visit(rows, worker) for tiles that cover x. A second call gives each thread the same tiles.
  template <class Visit>
  void for_each_tile(const Team& team, Visit visit, int max_rows = kernels::kTileRows) const {
    const int crews = crew_count(team.size);
    const Team crew = team.crew(crews);
    const int first = team.rank - crew.rank;
    const Worker worker{crew, workers[first].tile, workers[team.rank].spare};
    // Each round has a slot of rows for every thread, and a crew's slots are its tile. Odd rounds go in reverse order,
    // since under a causal mask later rows cost more.
    const int64_t rows = x.count, slots = team.size;
    const int64_t needed = kernels::divide_up(rows * kernels::divide_up(team.size, crews), max_rows * slots);
    const int64_t rounds = crews > 1 && needed > 1 ? needed + needed % 2 : needed;
    const auto edge = [&](int64_t slot) { return static_cast<int>(rows * slot / (rounds * slots)); };
    for (int round = 0; round < rounds; ++round) {
      const int64_t slot = round * slots + (round % 2 == 0 ? first : slots - first - crew.size);
      visit(Range{edge(slot), edge(slot + crew.size)}, worker);
    }
  }

  /// Calls visit(segment, rows) for the rows that each segment has among `tile`.
  template <class Visit>
  void for_each_segment(Range tile, Visit visit) const {
    auto segment =
        std::ranges::partition_point(segments, [&](const Segment& s) { return s.row + s.count <= tile.begin; });
    for (; segment != segments.end() && segment->row < tile.end; ++segment) {
      const Range rows{std::max(tile.begin, segment->row), std::min(tile.end, segment->row + segment->count)};
      if (rows.size() > 0) visit(*segment, rows);
    }
  }

  std::vector<Segment> segments;
  Rows x;                                  // the residual stream: [tokens, width]
  kernels::RowsOf<kernels::Word> queries;  // of every head, as the keys are; with far keys, three such sets
  std::vector<Worker> workers;             // one per thread, each alone
  /// With so many rows each, threads take whole tiles. With fewer, a crew shares each tile and splits its columns.
  int rows_worth_a_thread = kRowsWorthATile;

 private:
  int crew_count(int threads) const;

  kernels::Arena arena_;
  Pool<Pass>* idle_ = nullptr;
  std::vector<std::unique_ptr<Pass>> borrowed_;
  CacheShape one_layer_;
  bool wants_all_ = true;
};

}  // namespace sextant::layers
