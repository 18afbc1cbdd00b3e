#include "kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sextant::kernels::HWY_NAMESPACE {
namespace {

// Key tiles start at multiples of kKeyTile in the sequence, and a masked key adds an exact zero. So a query's result
// does not depend on which other queries share its tile.
constexpr int kKeyTile = 256, kQueryTile = 32;

// values[slots[lane]]. Neighbouring tokens mostly have neighbouring slots, and then a shuffle saves the slow gather.
HWY_INLINE Floats at_slots(const float* values, const int* slots) {
  const Ints all = hn::LoadU(kInts, slots), offsets = all - hn::Set(kInts, slots[0]);
  if (HWY_UNLIKELY(!hn::AllTrue(kWords, hn::BitCast(kWords, offsets) < hn::Set(kWords, kLanes)))) {
    return hn::GatherIndex(kFloats, values, all);
  }
  return hn::TableLookupLanes(load(values + slots[0]), hn::IndicesFromVec(kFloats, offsets));
}

// One query of one head, and the state of its softmax. Scores are kept in units of ln 2.
struct Query {
  float* values;  // the query, and in the end its result
  int head, index;
  Range keys;
  float top, total;  // the largest score so far, and the sum of 2^(score - top)
  float fade;        // what the last tile did to the weights of the tiles before it
};

template <Format kFormat>
class QueryTile {
 public:
  explicit QueryTile(const AttentionTask& task)
      : task_(task), width_(task.cache.head_width), padded_(round_up(width_, kPanel)) {}

  void add(int row, int head) {
    const int index = task_.first + row;
    const Range keys{std::max(0, index - task_.behind), std::min(task_.length, index + task_.ahead + 1)};
    float* values = task_.queries[row] + head * width_;
    convert<kFormat>(values, width_, task_.scale * kLog2E, encoded_ + count_ * padded_);
    queries_[count_++] = {values, head, index, keys, -3e38f, 0, 0};
    if (count_ == kQueryTile) flush();
  }

  void flush() {
    if (count_ == 0) return;
    for (int tile = seen_by({0, count_}).begin / kKeyTile * kKeyTile; tile < seen_by({0, count_}).end;
         tile += kKeyTile) {
      for (int first = 0; first < count_; first += kBlockRows) {
        const Range block{first, std::min(first + kBlockRows, count_)}, seen = seen_by(block);
        const Range keys{std::max(tile, seen.begin / kPanel * kPanel), std::min(tile + kKeyTile, seen.end)};
        if (keys.size() <= 0) continue;
        score(block, keys);
        soften(block, keys);
        mix(block, keys, /*start=*/seen.begin >= tile, /*finish=*/seen.end <= tile + kKeyTile);
      }
    }
    if (task_.weights != nullptr)
      std::for_each_n(queries_, count_, [&](const Query& query) { scores_to_weights(query); });
    count_ = 0;
  }

 private:
  static constexpr int kBlockRows = kDotRows<kFormat>;
  static constexpr int kPerWord = values_per_word(kFormat);
  static constexpr Accuracy kAccuracy = accuracy_for(kFormat);

  Range seen_by(Range block) const { return {queries_[block.begin].keys.begin, queries_[block.end - 1].keys.end}; }
  // A decoding step reads its cache from memory, once.
  static Prefetch ahead_of(const Word* panel) {
    return {reinterpret_cast<const char*>(panel) + kLeadBytes, kPanel * sizeof(Word)};
  }

  void score(Range block, Range keys) {
    const RowsOf<const Word> left{encoded_ + block.begin * padded_, block.size(), divide_up(width_, kPerWord),
                                  static_cast<size_t>(padded_)};
    for (int key = keys.begin; key < keys.end; key += kPanel) {
      const Word* panel = task_.cache.key_panel(key);
      dot<kFormat>(left, panel, &scores_[0][key - keys.begin], kKeyTile, ahead_of(panel));
    }
  }

  // Adds the bias to one query's scores, hides the keys that it does not see, and returns the largest score.
  HWY_INLINE float adjust(const Query& query, Range keys, float* scores) const {
    const ScoreBias& bias = task_.bias;
    const float* biases =
        bias.values != nullptr ? bias.values + query.head * bias.head_stride + bias.query_slots[query.index] : nullptr;
    const Range seen = query.keys;
    const int* slots = bias.key_slots;
    Floats top = splat(query.top);
    for (int key = keys.begin; key < round_up(keys.end, kPanel); key += kLanes, scores += kLanes) {
      Floats score = load(scores);
      if (biases != nullptr) {
        const Floats added = slots == nullptr ? load(biases + key) : at_slots(biases, slots + key);
        store(score = hn::MulAdd(added, splat(kLog2E), score), scores);
      }
      if (key < seen.begin || key + kLanes > seen.end) {
        const auto offset =
            hn::Iota(kWords, 0) + hn::Set(kWords, key - seen.begin);  // wraps round before the first key
        const auto visible = hn::RebindMask(kFloats, offset < hn::Set(kWords, seen.size()));
        store(score = hn::IfThenElse(visible, score, splat(-INFINITY)), scores);
      }
      top = hn::Max(top, score);
    }
    return hn::ReduceMax(kFloats, top);
  }

  // weights = 2^(scores - top)
  void soften(Range block, Range keys) {
    for (int row = 0; row < block.size(); ++row) {
      Query& query = queries_[block.begin + row];
      const float top = adjust(query, keys, scores_[row]);
      query.fade = query.total == 0 ? 0 : query.top == top ? 1 : std::exp2(query.top - top);
      query.top = top;
      if (task_.weights != nullptr) std::copy_n(scores_[row], keys.size(), weights_of(query) + keys.begin);
    }
    for (int row = 0; row < block.size(); ++row) {
      Query& query = queries_[block.begin + row];
      const Floats top = splat(query.top);
      Floats total = splat(0);
      for (int key = 0; key < round_up(keys.size(), kPanel); key += 2 * kLanes) {
        const Floats first = exp2<kAccuracy>(load(scores_[row] + key) - top);
        const Floats second = exp2<kAccuracy>(load(scores_[row] + key + kLanes) - top);
        store_as<kFormat>(first, second, weights_[row], key);
        total += first + second;
      }
      query.total = query.total * query.fade + hn::ReduceSum(kFloats, total);
    }
  }

  // mixed = mixed * fade + weights . values; after the last tile, result = mixed / total.
  void mix(Range block, Range keys, bool start, bool finish) {
    const RowsOf<const Word> left{weights_[0], block.size(), divide_up(keys.size(), kPerWord), kKeyTile / kPerWord};
    HWY_ALIGN float sums[kBlockRows][kPanel];
    for (int dimension = 0; dimension < width_; dimension += kPanel) {
      const Word* panel = task_.cache.value_panel(dimension, keys.begin);
      dot<kFormat>(left, panel, sums[0], kPanel, ahead_of(panel));
      for (int row = 0; row < block.size(); ++row) {
        const Query& query = queries_[block.begin + row];
        float *mixed = mixed_ + (block.begin + row) * padded_, *result = query.values;
        const Floats fade = splat(query.fade), share = splat(1 / query.total);
        for (int lane = 0; lane < kPanel; lane += kLanes) {
          const int at = dimension + lane;
          const Floats value =
              start ? load(sums[row] + lane) : hn::MulAdd(load(mixed + at), fade, load(sums[row] + lane));
          if (!finish) store(value, mixed + at);
          if (finish && at < width_) store(value * share, result + at, width_ - at);
        }
      }
    }
  }

  float* weights_of(const Query& query) const {
    return task_.weights + (static_cast<size_t>(query.head) * task_.length + query.index) * task_.length;
  }
  void scores_to_weights(const Query& query) const {
    float* row = weights_of(query);
    for (int key = 0; key < task_.length; ++key) {
      row[key] = key >= query.keys.begin && key < query.keys.end ? std::exp2(row[key] - query.top) / query.total : 0;
    }
  }

  const AttentionTask& task_;
  const int width_, padded_;
  int count_ = 0;
  Query queries_[kQueryTile];  // in the order of their indices
  HWY_ALIGN Word encoded_[kQueryTile * kWidestHead];
  HWY_ALIGN float mixed_[kQueryTile * kWidestHead];
  HWY_ALIGN float scores_[kBlockRows][kKeyTile];
  HWY_ALIGN Word weights_[kBlockRows][kKeyTile / kPerWord];
};

template <Format kFormat>
void attend_as(const AttentionTask& task) {
  QueryTile<kFormat> tile(task);
  for (int row = 0; row < task.queries.count; ++row) {
    for (int head = task.heads.begin; head < task.heads.end; ++head) tile.add(row, head);
  }
  tile.flush();
}

}  // namespace

void attend(const AttentionTask& task) {
  if constexpr (kHasBf16Cache) {
    if (task.cache.format == Format::bf16) return attend_as<Format::bf16>(task);
  }
  attend_as<Format::f32>(task);
}

}  // namespace sextant::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sextant::kernels {

HWY_EXPORT(attend);

void attend(const AttentionTask& task) { SEXTANT_DISPATCH(attend)(task); }

}  // namespace sextant::kernels
#endif
