#include "engine/generation/beam_search.h"

#include <cmath>
#include <set>
#include <utility>

#include "engine/generation/sampler.h"
#include "kernels/vectors.h"

namespace sextant::engine {
namespace {

void log_softmax(std::span<float> values) {
  const float log_total = kernels::log_sum_exp(values.data(), static_cast<int>(values.size()));
  for (float& value : values) value -= log_total;
}

}  // namespace

BeamSearch::BeamSearch(const Request& request, const layers::CacheShape& shape, const layers::KvCache& cache)
    : request_(request),
      shape_(shape),
      beams_(request.rules.beams),
      candidates_(beams_ * std::max<size_t>(2, 1 + request.rules.end_tokens.size())) {
  live_.push_back({layers::KvCache(shape), request.prompt.ids});
  live_[0].cache.copy_prefix(cache, cache.size());
}

void BeamSearch::join(layers::Pass& pass, const positional::PositionTables& tables, const layers::KvCache* memory) {
  for (Beam& beam : live_) pass.add({&beam.tokens.back(), 1}, tables, {0, 1}, &beam.cache).memory = memory;
}

void BeamSearch::score(int beam, std::span<float> logits) {
  const models::GenerationRules& rules = request_.rules;
  Beam& from = live_[beam];
  log_softmax(logits);
  rules.apply(from.tokens, request_.prompt.size(), logits);
  if (rules.repetition_penalty != 1) {
    for (const int id : std::set(from.tokens.begin(), from.tokens.end()))
      penalize(logits[id], rules.repetition_penalty);
  }
  if (rules.renormalize) log_softmax(logits);
  for (from.best.clear(); from.best.size() < candidates_;) {
    const int token = kernels::index_of_largest(logits.data(), static_cast<int>(logits.size()));
    if (!std::isfinite(logits[token])) break;
    from.best.push_back({from.score + std::exchange(logits[token], -INFINITY), beam, token});
  }
}

std::optional<std::vector<int>> BeamSearch::advance() {
  std::vector<Candidate> all, chosen;
  for (const Beam& beam : live_) all.append_range(beam.best);
  std::ranges::stable_sort(all, std::greater(), &Candidate::score);
  for (size_t rank = 0; rank < std::min(all.size(), candidates_) && chosen.size() < beams_; ++rank) {
    const bool ends = request_.is_end_token(all[rank].token) || length() + 1 == request_.max_size;
    if (!ends) chosen.push_back(all[rank]);
    if (ends && rank < beams_) finish(all[rank]);
  }
  if (chosen.empty() && finished_.empty()) throw InputError(request_.id, "the generation settings ban every token");
  if (chosen.empty() || is_decided(chosen.front().score)) return finished_.front().tokens;
  grow(chosen);
  return std::nullopt;
}

float BeamSearch::with_length_penalty(float score, int new_tokens) const {
  return score / static_cast<float>(std::pow(new_tokens, request_.rules.length_penalty));
}

void BeamSearch::finish(const Candidate& candidate) {
  const float score = with_length_penalty(candidate.score, length() + 1 - request_.prompt.size());
  const auto place = std::ranges::upper_bound(finished_, score, std::greater(), &Finished::score);
  finished_.insert(place, {score, live_[candidate.beam].tokens})->tokens.push_back(candidate.token);
  if (finished_.size() > beams_) finished_.pop_back();
}

bool BeamSearch::is_decided(float best_live_score) const {
  using enum models::GenerationRules::EarlyStopping;
  const models::GenerationRules& rules = request_.rules;
  if (finished_.size() < beams_) return false;
  const int best_length =
      rules.early_stopping == when_impossible && rules.length_penalty > 0 ? request_.max_size : length() + 1;
  return rules.early_stopping == at_once ||
         with_length_penalty(best_live_score, best_length - request_.prompt.size()) <= finished_.back().score;
}

// A beam's first child keeps its cache. Any other takes that of a beam with no child, and copies only where they
// differ.
void BeamSearch::grow(std::span<const Candidate> chosen) {
  const int cached = length();
  while (live_.size() < chosen.size()) live_.push_back({layers::KvCache(shape_)});
  std::vector<const Candidate*> heirs(live_.size());
  for (const Candidate& child : chosen) {
    if (heirs[child.beam] == nullptr) heirs[child.beam] = &child;
  }
  for (const Candidate& child : chosen) {
    if (heirs[child.beam] == &child) continue;
    const size_t free = std::ranges::find(heirs, nullptr) - heirs.begin();
    Beam &to = live_[free], &from = live_[child.beam];
    const auto shared = std::ranges::mismatch(to.tokens, from.tokens).in1 - to.tokens.begin();
    to.cache.copy_prefix(from.cache, cached, static_cast<int>(shared));
    to.tokens = from.tokens;
    heirs[free] = &child;
  }
  for (size_t beam = live_.size(); beam-- > 0;) {
    if (heirs[beam] == nullptr) {
      live_.erase(live_.begin() + static_cast<ptrdiff_t>(beam));
    } else {
      live_[beam].tokens.push_back(heirs[beam]->token);
      live_[beam].score = heirs[beam]->score;
    }
  }
}

}  // namespace sextant::engine
