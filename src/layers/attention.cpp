#include "layers/attention.h"

#include <fmt/format.h>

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

}  // namespace

Attention::Attention(int layer, AttentionWeights weights, Linear::Input input)
    : layer_(layer),
      shape_(std::move(weights)),
      projection_(fmt::format("blocks.{}.query_key_value", layer),
                  LinearWeights(shape_.query).append(shape_.key).append(shape_.value), std::move(input)),
      output_(fmt::format("blocks.{}.output", layer), shape_.output),
      query_norm_(shape_.query_norm),
      key_norm_(shape_.key_norm) {}

void Attention::project(Range tile, const Pass& pass, const Worker& worker) const {
  const int width = shape_.head_width, query_width = shape_.heads * width, key_width = shape_.key_heads * width;
  const Rows projected = worker.tile.output(0, tile.size(), projection_.outputs());
  projection_.apply(pass.x.slice(tile), projected, {}, worker);

  const Range heads = worker.team.share(shape_.heads), key_heads = worker.team.share(shape_.key_heads);
  pass.for_each_segment(tile, [&](const Segment& segment, Range rows) {
    const Rows part = projected.slice({rows.begin - tile.begin, rows.end - tile.begin});
    const int first = segment.past + rows.begin - segment.row;
    for (int row = 0; row < part.count; ++row) {
      float* queries = pass.queries[rows.begin + row] + heads.begin * width;
      std::copy_n(part[row] + heads.begin * width, heads.size() * width, queries);
      prepare_heads(queries, heads.size(), query_norm_, segment, first + row);
      prepare_heads(part[row] + query_width + key_heads.begin * width, key_heads.size(), key_norm_, segment,
                    first + row);
    }
    for (int head = key_heads.begin; head < key_heads.end; ++head) {
      const int keys = query_width + head * width, values = keys + key_width;
      kernels::store_keys_and_values(part.columns(keys, width), part.columns(values, width), first, segment.length,
                                     cache_of(segment, head));
    }
  });
}

void Attention::add_to_x(Range tile, const Pass& pass, const Worker& worker) const {
  // The team splits the list of every head of every segment.
  int segments = 0, skipped = 0;
  pass.for_each_segment(tile, [&](const Segment&, Range) { ++segments; });
  const Range share = worker.team.share(segments * shape_.heads);
  pass.for_each_segment(tile, [&](const Segment& segment, Range rows) {
    kernels::AttentionTask task = task_for(segment, rows, pass);
    const Range ours{std::max(share.begin - skipped, 0), std::min(share.end - skipped, shape_.heads)};
    for_each_group(ours, shape_.heads / shape_.key_heads, [&](int key_head, Range heads) {
      task.heads = heads, task.cache = cache_of(segment, key_head);
      kernels::attend(task);
    });
    skipped += shape_.heads;
  });
  worker.team.sync();
  output_.apply(pass.queries.slice(tile), pass.x.slice(tile), {.accumulate = true}, worker);
}

void Attention::prepare_heads(float* first, int count, const Norm& norm, const Segment& segment, int index) const {
  norm.apply({first, count, shape_.head_width, static_cast<size_t>(shape_.head_width)}, Team{});
  if (const positional::RotationTable* table = segment.positions->rotations[layer_].get()) {
    const size_t at = static_cast<size_t>(index) * table->pairs;
    kernels::rotate(first, count, shape_.head_width,
                    {&table->cosines[at], &table->sines[at], table->pairs, table->pairing == Pairing::interleaved});
  }
}

kernels::KeyValues Attention::cache_of(const Segment& segment, int key_head) const {
  return segment.cache.after((segment.cache_has_layers ? layer_ * shape_.key_heads : 0) + key_head);
}

kernels::AttentionTask Attention::task_for(const Segment& segment, Range rows, const Pass& pass) const {
  kernels::AttentionTask task{.queries = pass.queries.slice(rows),
                              .first = segment.past + rows.begin - segment.row,
                              .length = segment.length,
                              .scale = shape_.scale};
  if (shape_.window) task.behind = task.ahead = std::min(*shape_.window, segment.length);
  if (shape_.causal) task.ahead = 0;
  if (const positional::BiasTable* table = segment.positions->biases[layer_].get()) {
    task.bias = {table->values.data(), table->head_stride, table->query_slots.data(),
                 table->consecutive_keys ? nullptr : table->key_slots.data()};
  }
  if (segment.attention_weights != nullptr) {
    task.weights =
        segment.attention_weights + static_cast<size_t>(layer_) * shape_.heads * segment.length * segment.length;
  }
  return task;
}

}  // namespace sextant::layers
