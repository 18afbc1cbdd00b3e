#include "layers/transformer.h"

namespace sextant::layers {
namespace {

// Leaves one row of each segment, packed to the front. The keys of the others are already stored.
void narrow(Pass& pass, Keep keep, const Team& team) {
  if (team.leads()) {
    int kept = 0;
    for (Segment& segment : pass.segments) {
      const int offset = keep == Keep::first ? 0 : segment.count - 1;
      for (const Rows& rows : {pass.x, pass.queries}) {
        std::memmove(rows[kept], rows[segment.row + offset], rows.width * sizeof(float));
      }
      segment.row = kept++, segment.count = 1, segment.past += offset;
    }
    pass.x.count = kept;
  }
  team.sync();
}

}  // namespace

void Transformer::forward(Pass& pass, const Plan& plan, const Team& team) const {
  pass.for_each_tile(team, [&](Range tile, const Worker& worker) { embedding_.forward(tile, pass, worker); });

  const int count = plan.blocks.value_or(layers());
  for (int layer = 0; layer < count && !pass.stopped; ++layer) {
    blocks_[layer].project(pass, team);
    if (layer == count - 1 && plan.keep != Keep::all) narrow(pass, plan.keep, team);
    blocks_[layer].update(pass, team);
    if (team.leads() && pass.wants_to_stop) pass.stopped = pass.wants_to_stop();
    team.sync();  // the next block overwrites the keys
  }

  if (count == layers()) final_norm_.apply(pass.x, team);
  team.sync();
}

Transformer::Transformer(const EmbeddingWeights& embedding, const std::vector<BlockWeights>& blocks,
                         const NormWeights& final_norm, Format attention_format)
    : embedding_(embedding), final_norm_(final_norm), attention_format_(attention_format) {
  for (const BlockWeights& block : blocks) {
    const int layer = layers();
    blocks_.emplace_back(layer, block, layer == 0 ? embedding.norm : blocks[layer - 1].feed_forward_norm);
  }
}

void Transformer::allocate(Pass& pass, int rows, int threads, Widths widths, kernels::Arena& arena) const {
  pass.x = arena.take_rows<float>(rows, embedding_.width());
  pass.queries = arena.take_rows<float>(rows, shape().heads * shape().head_width);
  pass.workers.resize(threads);
  for (Worker& worker : pass.workers) {
    worker = {.tile = TileScratch(arena, std::min(rows, kernels::kTileRows), widths),
              .spare_row = arena.take<float>(kernels::padded_width(Format::int8, widths.input))};
  }
  pass.segments.clear();
  pass.wants_to_stop = nullptr;
  pass.stopped = false;
}

kernels::KeyValues Transformer::new_cache(int tokens, int cached_layers, kernels::Arena& arena) const {
  kernels::KeyValues cache{nullptr, attention_format_, kernels::round_up(tokens, kernels::kPanel), shape().head_width};
  cache.data = arena.take<kernels::Word>(cache.words() * shape().key_heads * cached_layers);
  return cache;
}

std::vector<Linear*> Transformer::linears() {
  std::vector<Linear*> all;
  for (Block& block : blocks_) {
    for (Linear* linear : block.linears()) all.push_back(linear);
  }
  return all;
}

}  // namespace sextant::layers
