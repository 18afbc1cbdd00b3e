#include "layers/attention.h"

#include "layers/layer_positions.h"

namespace sextant::layers {
namespace {

// Calls visit(key head, query heads) for the runs of `heads` that share a key head.
template <class Visit>
void for_each_group(Range heads, int group_size, Visit visit) {
  for (int first = heads.begin, end = 0; first < heads.end; first = end) {
    end = std::min(heads.end, (first / group_size + 1) * group_size);
    visit(first / group_size, Range{first, end});
  }
}

void normalize_heads(Rows heads, int width, const Norm& norm) {
  for (int row = 0; row < heads.count; ++row) {
    norm.apply({heads[row], heads.width / width, width, static_cast<size_t>(width)}, Team{});
  }
}

// Calls visit(copy, its first row) for copies of a few rows at a time.
template <class Visit>
void for_each_copy(ConstRows rows, const Worker& worker, Visit visit) {
  kernels::for_each_run({0, rows.count}, kernels::kRowsTogether, [&](Range run) {
    const Rows copy = worker.spare_rows(rows.width).slice({0, run.size()});
    for (int row = 0; row < copy.count; ++row) std::copy_n(rows[run.begin + row], rows.width, copy[row]);
    visit(copy, run.begin);
  });
}

}  // namespace

Attention::Attention(const std::string& name, int layer, const AttentionWeights& weights, const SublayerNorms& norms)
    : layer_(layer),
      shape_(weights),
      projection_(name + "query_key_value", LinearWeights(weights.query).append(weights.key).append(weights.value),
                  norms.input),
      output_({name + "output", weights.output}, norms),
      query_norm_(weights.query_norm),
      key_norm_(weights.key_norm) {}

void Attention::project(Range tile, const Pass& pass, const Worker& worker) const {
  const Rows all = worker.tile.output(0, tile.size(), projection_.outputs());
  projection_.apply(pass.x.slice(tile), all, {}, worker);
  pass.for_each_segment(tile, [&](const Segment& segment, Range rows) {
    const Rows part = all.slice(rows.within(tile));
    store_queries(part, segment, rows, pass, worker);
    store_keys_and_values(part, segment, rows, worker);
  });
}

void Attention::attend(Range tile, const Pass& pass, const Worker& worker) const {
  const Rows results = worker.tile.output(1, tile.size(), shape_.heads * shape_.head_width);
  const auto segments = [&](auto visit) { pass.for_each_segment(tile, visit); };
  share_heads(worker.team, shape_.heads, segments, [&](const Segment& segment, Range rows, Range ours) {
    kernels::AttentionTask task = task_for(segment, rows, pass);
    task.results = results.slice(rows.within(tile));
    for_each_group(ours, shape_.heads / shape_.key_heads, [&](int key_head, Range heads) {
      task.heads = heads;
      task.cache = cache_of(segment, key_head);
      kernels::attend(task);
    });
  });
  output_.add(results, pass.x.slice(tile), worker);
}

void Attention::store_queries(Rows projected, const Segment& segment, Range rows, const Pass& pass,
                              const Worker& worker) const {
  const int width = shape_.head_width, words = kernels::row_words(segment.cache.format, width);
  const Range heads = worker.team.share(shape_.heads);
  const Rows queries = projected.columns(heads.begin * width, heads.size() * width);
  const LayerPositions positions(*segment.positions, layer_, width, segment.index_of(rows.begin));
  const auto store = [&](Rows part, int skipped, Turn turn) {
    positions.apply(part, /*are_keys=*/false, turn, skipped);
    const auto out = pass.queries.slice({rows.begin + skipped, rows.end});
    kernels::store_queries(part, width, shape_.scale, segment.cache.format,
                           out.columns(turn * out.width + heads.begin * words, heads.size() * words));
  };
  normalize_heads(queries, width, query_norm_);
  for (const Turn turn : {positional::kFarBehind, positional::kFarAhead}) {
    if (!positions.has_far_pairs() || (shape_.causal && turn == positional::kFarAhead)) break;
    for_each_copy(queries, worker, [&](Rows copy, int skipped) { store(copy, skipped, turn); });
  }
  store(queries, 0, positional::kNear);
}

void Attention::store_keys_and_values(Rows projected, const Segment& segment, Range rows, const Worker& worker) const {
  const int width = shape_.head_width, first = segment.index_of(rows.begin);
  const Range heads = worker.team.share(shape_.key_heads);
  const Rows keys = projected.columns((shape_.heads + heads.begin) * width, heads.size() * width);
  const LayerPositions positions(*segment.positions, layer_, width, first);
  const auto store = [&](Rows part, int skipped, Turn turn) {
    positions.apply(part, /*are_keys=*/true, turn, skipped);
    for (int head = heads.begin; head < heads.end; ++head) {
      const kernels::KeyValues cache = cache_of(segment, head);
      kernels::store_keys(part.columns((head - heads.begin) * width, width), first + skipped,
                          turn == positional::kNear ? cache : cache.far_keys());
    }
  };
  normalize_heads(keys, width, key_norm_);
  if (positions.has_far_pairs())
    for_each_copy(keys, worker, [&](Rows copy, int skipped) { store(copy, skipped, positional::kFarKey); });
  store(keys, 0, positional::kNear);
  for (int head = heads.begin; head < heads.end; ++head) {
    const int column = (shape_.heads + shape_.key_heads + head) * width;
    kernels::store_values(projected.columns(column, width), first, segment.length, cache_of(segment, head));
  }
}

kernels::KeyValues Attention::cache_of(const Segment& segment, int key_head) const {
  return segment.cache.after(layer_ * segment.layer_stride + key_head);
}

kernels::AttentionTask Attention::task_for(const Segment& segment, Range rows, const Pass& pass) const {
  kernels::AttentionTask task{.queries = pass.queries.slice(rows),
                              .first = segment.index_of(rows.begin),
                              .length = segment.length,
                              .blind = &segment.blind};
  if (shape_.window) task.behind = task.ahead = std::min(*shape_.window, segment.length);
  if (shape_.causal) task.ahead = 0;
  LayerPositions(*segment.positions, layer_, shape_.head_width, task.first).add_to(task, shape_.scale);
  if (segment.attention_weights != nullptr) {
    task.weights =
        segment.attention_weights + static_cast<size_t>(layer_) * shape_.heads * segment.length * segment.length;
  }
  return task;
}

}  // namespace sextant::layers
