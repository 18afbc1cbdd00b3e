#include "layers/cross_attention.h"

#include <utility>

namespace sextant::layers {

CrossAttention::CrossAttention(const std::string& name, int layer, const AttentionWeights& weights,
                               const SublayerNorms& norms)
    : layer_(layer),
      shape_(weights),
      key_value_(name + "cross_key_value", LinearWeights(weights.key).append(weights.value)),
      query_(name + "cross_query", weights.query, norms.input),
      output_({name + "cross_output", weights.output}, norms) {}

void CrossAttention::remember(Range tile, const Pass& pass, const Worker& worker) const {
  const Rows all = worker.tile.output(0, tile.size(), key_value_.outputs());
  key_value_.apply(pass.x.slice(tile), all, {}, worker);
  const int width = shape_.head_width;
  const Range heads = worker.team.share(shape_.heads);
  pass.for_each_segment(tile, [&](const Segment& segment, Range rows) {
    const Rows part = all.slice(rows.within(tile));
    const int first = segment.index_of(rows.begin);
    for (int head = heads.begin; head < heads.end; ++head) {
      const kernels::KeyValues cache = cache_of(segment, head);
      kernels::store_keys(part.columns(head * width, width), first, cache);
      kernels::store_values(part.columns((shape_.heads + head) * width, width), first, segment.length, cache);
    }
  });
}

void CrossAttention::attend(Range tile, const Pass& pass, const Worker& worker) const {
  const Rows x = pass.x.slice(tile), queries = worker.tile.output(0, x.count, query_.outputs());
  query_.apply(x, queries, {}, worker);
  const Range ours = worker.team.share(x.count);
  kernels::store_queries(queries.slice(ours), shape_.head_width, shape_.scale, pass.segments[0].cache.format,
                         pass.queries.slice(tile).slice(ours));
  worker.team.sync();

  // The beams of one input follow one another, and read its memory together.
  const auto runs = [&](auto visit) {
    int first = tile.begin;
    pass.for_each_segment(tile, [&](const Segment& segment, Range rows) {
      if (rows.end < tile.end && (&segment + 1)->memory == segment.memory) return;
      visit(segment, Range{std::exchange(first, rows.end), rows.end});
    });
  };
  const Rows results = worker.tile.output(1, x.count, queries.width);
  share_heads(worker.team, shape_.heads, runs, [&](const Segment& segment, Range rows, Range heads) {
    for (int head = heads.begin; head < heads.end; ++head) {
      kernels::attend({.queries = pass.queries.slice(rows),
                       .results = results.slice(rows.within(tile)),
                       .heads = {head, head + 1},
                       .length = segment.memory->size(),
                       .cache = cache_of(segment, head)});
    }
  });
  output_.add(results, x, worker);
}

}  // namespace sextant::layers
