#include "engine/network.h"

#include <map>
#include <numeric>

#include "engine/threads.h"
#include "kernels/cpu.h"

namespace sextant::engine {
namespace {

using layers::Format;
using layers::Linear;

// The load-time check's input: the same words for every model, or ids from all over a vocabulary that has no tokenizer.
std::vector<int> probe_ids(const models::Checkpoint& checkpoint, int vocabulary, int longest) {
  std::vector<int> ids(kernels::kPanel);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int>((i * 7919 + 5) % vocabulary);
  if (const auto& tokenizer = checkpoint.tokenizer) {
    std::vector<int> words = tokenizer->encode(
        "In 1731, two sailors on opposite sides of the ocean built the same instrument. \"Where are we?\" they asked, "
        "and "
        "measured the height of the sun at noon.");
    words.resize(std::min(words.size(), ids.size() - std::min(ids.size(), tokenizer->wrap({}).ids.size())));
    if (!words.empty()) ids = tokenizer->wrap(words).ids;
  }
  ids.resize(std::min<size_t>(ids.size(), longest));
  return ids;
}

void cover(layers::Widths& widths, const std::vector<Linear*>& linears, int& widest_output) {
  for (const Linear* linear : linears) {
    widths.input = std::max(widths.input, linear->inputs()), widest_output = std::max(widest_output, linear->outputs());
  }
}

// The largest go first, so that no thread is left with one at the end.
void for_each_linear(const std::vector<Linear*>& linears, int threads,
                     const std::function<void(Linear&, size_t)>& work) {
  std::vector<size_t> order(linears.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return int64_t{linears[i]->inputs()} * linears[i]->outputs(); });
  parallel_for(threads, order.size(), 1, [&](size_t i) {
    work(*linears[order[i]], order[i]);
    linears[order[i]]->release();
  });
}

}  // namespace

Network::Network(const models::Checkpoint& checkpoint, const positional::Positions& positions, Precision precision,
                 int threads)
    : transformer_(checkpoint.architecture.embedding, checkpoint.architecture.blocks,
                   checkpoint.architecture.final_norm,
                   precision == Precision::f32 ? Format::f32 : kernels::cpu().fast_attention),
      token_head_("head", checkpoint.architecture.token_head, checkpoint.architecture.final_norm),
      sequence_head_("classifier", checkpoint.architecture.sequence_head),
      embedding_head_("dense", checkpoint.embedding.dense) {
  std::vector<Linear*> large = transformer_.linears();
  cover(widths_, large, widths_.output);
  cover(widths_, token_head_.linears(), widths_.logits);
  for (layers::Head* head : {&sequence_head_, &embedding_head_}) {  // they see one row an input, so f32 costs nothing
    cover(widths_, head->linears(), widths_.output);
    pack(head->linears(), Format::f32, 1);
  }
  if (transformer_.shape().causal) std::ranges::copy(token_head_.linears(), std::back_inserter(large));

  pack(large,
       precision == Precision::int8   ? Format::int8
       : precision == Precision::bf16 ? Format::bf16
                                      : Format::f32,
       threads);
  if (precision == Precision::int8) {
    check_int8(large, probe_ids(checkpoint, transformer_.embedding().vocabulary(), positions.longest()), positions,
               threads);
  }
}

const layers::Head& Network::token_head() const {
  if (!transformer_.shape().causal)
    std::call_once(token_head_packed_, [&] { pack(token_head_.linears(), Format::f32, 1); });
  return token_head_;
}

void Network::pack(const std::vector<Linear*>& linears, Format format, int threads) const {
  for_each_linear(linears, threads, [&](Linear& linear, size_t) { linear.pack(format, arena_); });
}

// Runs the probe once and keeps every linear's input, then holds each linear against f32 on its own input.
void Network::check_int8(const std::vector<Linear*>& linears, const std::vector<int>& probe,
                         const positional::Positions& positions, int threads) {
  kernels::Arena scratch;
  std::map<const Linear*, kernels::Rows> inputs;
  const layers::Observer keep_input = [&](const Linear& linear, kernels::ConstRows rows) {
    const kernels::Rows copy = inputs[&linear] = scratch.take_rows<float>(rows.count, rows.width);
    for (int row = 0; row < rows.count; ++row) std::copy_n(rows[row], rows.width, copy[row]);
  };
  const int length = static_cast<int>(probe.size());
  const auto tables = positions.tables(length);
  layers::Pass pass;
  transformer_.allocate(pass, length, 1, widths(transformer_.shape().causal ? length : 0), scratch);
  pass.segments = {{.count = length,
                    .length = length,
                    .ids = probe.data(),
                    .positions = tables.get(),
                    .cache = transformer_.new_cache(length, 1, scratch)}};
  pass.workers[0].observer = &keep_input;
  parallel(1, [&](const layers::Team& team) {
    transformer_.forward(pass, {}, team);
    if (transformer_.shape().causal) token_head_.apply(pass.x, pass.workers[0]);
  });

  reports_.resize(linears.size());
  for_each_linear(linears, threads, [&](Linear& linear, size_t index) {
    const double error = linear.error_on(inputs.at(&linear));
    const bool good = error <= kMostInt8Error;
    if (!good) linear.pack(Format::f32, arena_);
    reports_[index] = {linear.name(), good ? Precision::int8 : Precision::f32, error};
  });
}

}  // namespace sextant::engine
