#include "engine/network.h"

#include <algorithm>
#include <utility>

#include "engine/threads/parallel.h"
#include "kernels/cpu.h"

namespace sextant::engine {

using layers::Linear;

namespace {

layers::PassShape shape_of(const models::Stack& stack, const positional::Positions& positions) {
  const layers::AttentionShape& attention = stack.blocks.front().attention;
  return {stack.width(),
          attention.heads,
          {.layers = static_cast<int>(stack.blocks.size()),
           .key_heads = attention.key_heads,
           .head_width = attention.head_width,
           .has_far_keys = positions.has_far_keys()}};
}

}  // namespace

Network::Network(const models::Checkpoint& checkpoint, const SidePositions& positions, Precision precision,
                 ThreadBudget& budget)
    : transformer(checkpoint.architecture.embedding, checkpoint.architecture.blocks,
                  checkpoint.architecture.final_norm),
      sequence_head("classifier", checkpoint.architecture.sequence_head),
      embedding_head("dense", checkpoint.embedding.dense),
      causal(checkpoint.architecture.causal() || checkpoint.architecture.decoder),
      attention_format(precision == Precision::f32 || precision == Precision::int16 ? layers::Format::f32
                                                                                    : kernels::cpu().fast_attention),
      token_head_("head", checkpoint.architecture.token_head) {
  shapes_.fill(shape_of(checkpoint.architecture, positions.source));
  if (const auto& second = checkpoint.architecture.decoder) {
    decoder.emplace(second->embedding, second->blocks, second->final_norm, "decoder.");
    shapes_.back() = shape_of(*second, positions.target);
  }
  const auto make_room = [&](const std::vector<Linear*>& linears, int& widest_output) {
    for (const Linear* linear : linears) {
      widths_.input = std::max(widths_.input, linear->inputs());
      widest_output = std::max(widest_output, linear->outputs());
    }
  };
  make_room(block_linears(), widths_.output);
  make_room(token_head_.linears(), widths_.logits);
  for (layers::Head* head : {&sequence_head, &embedding_head}) {
    make_room(head->linears(), widths_.output);
    pack_f32(head->linears(), 1);  // they see one row an input, so f32 costs nothing
  }

  if (precision == Precision::f32) {
    pack_f32(large_linears(), budget.threads());
  } else {
    calibration = calibrate(*this, precision, checkpoint, positions, budget);
  }
}

const layers::Head& Network::token_head() const {
  if (!causal) std::call_once(token_head_packed_, [&] { pack_f32(token_head_.linears(), 1); });
  return token_head_;
}

layers::PassShape Network::pass_shape(Side side, int logit_rows) const {
  layers::PassShape shape = shapes_[std::to_underlying(side)];
  // An encoder's sensitive blocks magnify only the rounding before them, and so none of its decoder's.
  const bool is_past_them = side == Side::target && decoder && calibration.wide_blocks <= transformer.depth();
  shape.cache.format = is_past_them && !calibration.large_scores ? usual_attention_ : attention_format;
  shape.widths = widths_;
  shape.widths.logit_rows = logit_rows;
  return shape;
}

layers::KvCache Network::memory(int tokens, std::shared_ptr<layers::SpareMemory> spares) const {
  layers::CacheShape shape = pass_shape(Side::target).cache;
  shape.has_far_keys = false;
  shape.spares = std::move(spares);
  return {shape, tokens};
}

std::vector<Linear*> Network::block_linears() {
  std::vector<Linear*> all;
  const auto add = [&](layers::Block& block) { all.append_range(block.linears()); };
  std::ranges::for_each(transformer.blocks, add);
  if (decoder) std::ranges::for_each(decoder->blocks, add);
  return all;
}

std::vector<Linear*> Network::large_linears() {
  std::vector<Linear*> all = block_linears();
  if (causal) all.append_range(token_head_.linears());
  return all;
}

void Network::pack_f32(const std::vector<Linear*>& linears, int threads) const {
  parallel(threads, [&](const layers::Team& team) {
    for (Linear* linear : linears) {
      linear->pack(layers::Format::f32, f32_arena_, team);
      if (team.leads()) linear->release();
    }
  });
}

}  // namespace sextant::engine
