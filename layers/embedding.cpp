#include "layers/embedding.h"

namespace sextant::layers {

Embedding::Embedding(EmbeddingWeights weights)
    : weights_(std::move(weights)), words_(weights_.words), norm_(weights_.norm) {
  if (weights_.projection) projection_.emplace("embedding", *weights_.projection).pack(Format::f32, arena_, {});
}

void Embedding::forward(Range tile, const Pass& pass, const Worker& worker) const {
  const size_t width = weights_.word_width();
  const Rows out = projection_ ? worker.tile.output(1, tile.size(), weights_.word_width()) : pass.x.slice(tile);
  pass.for_each_segment(worker.team.share(tile), [&](const Segment& segment, Range rows) {
    const std::vector<float>& added = segment.positions->added;
    int token = rows.begin - segment.row;
    size_t position = segment.index_of(rows.begin) - segment.positions->first;
    const int padding_id = segment.positions->given ? -1 : weights_.padding_id;  // which takes no position
    if (padding_id >= 0) position -= std::count(segment.ids, segment.ids + token, padding_id);

    const Rows ours = out.slice(rows.within(tile));
    words_.gather({segment.ids + token, static_cast<size_t>(rows.size())}, ours.data, ours.stride);
    for (int row = 0; row < ours.count; ++row, ++token) {
      float* x = ours[row];
      const auto add = [&](const float* values) { kernels::add_scaled(values, 1, ours.width, x); };
      const int id = segment.ids[token];
      if (weights_.scale != 1) std::for_each_n(x, width, [&](float& value) { value *= weights_.scale; });
      if (!weights_.types.empty()) add(&weights_.types[segment.types != nullptr ? segment.types[token] * width : 0]);
      if (!added.empty()) {
        add(id == padding_id ? weights_.padding_position.data() : &added[position++ * width]);
      }
    }
    norm_.apply(ours, Team{});
  });
  if (projection_) projection_->apply(out, pass.x.slice(tile), {}, worker);
}

}  // namespace sextant::layers
