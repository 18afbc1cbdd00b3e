#include "engine/generation/stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/vectors.h"

namespace sextant::engine {

Stream::Stream(const ModelState& model, Request given, std::shared_ptr<layers::SpareMemory> spares)
    : request(std::move(given)),
      model_(model),
      own_caches_(model.network.pass_shape(Side::target).cache),
      tokens_(request.prompt.ids),
      reported_(static_cast<int>(tokens_.size())),
      sampler_(request.options, model.language_head().outputs(), tokens_),
      text_(model.checkpoint.tokenizer.get(), request.options.stop, /*is_new=*/!request.source.ids.empty()) {
  tokens_.reserve(request.max_size);
  own_caches_.spares = std::move(spares);
}

Stream::~Stream() {
  if (prefix_ && !memory) model_.prefixes.keep(std::move(*prefix_));
}

void Stream::start(const std::list<Stream>& running) {
  update_tables(0);
  if (memory) {  // keys that depend on a source are of no use to another prompt
    prefix_ = Prefix{layers::KvCache(own_caches_)};
  } else {
    const std::optional<int> key = tables_->reuse_key;
    const Stream& nearest = *std::ranges::max_element(
        running, {}, [&](const Stream& other) { return other.prefix_ ? other.prefix_->shared_with(tokens_, key) : 0; });
    prefix_ = model_.prefixes.take(tokens_, key, model_.network.pass_shape(Side::target).cache,
                                   nearest.prefix_ ? &*nearest.prefix_ : nullptr);
  }
  prefix_->tokens.reserve(request.max_size);
  cached_tokens_ = prefix_->cache.size();
  // Where padding takes no position, it would move the drafts behind it.
  const auto& decoder = model_.checkpoint.architecture.decoder;
  if (!request.options.draft || request.rules.beams > 1 || (decoder && decoder->embedding.padding_id >= 0)) return;
  history_.reserve(request.source.size() + request.max_size);
  history_.append_range(request.source.ids);
  history_.append_range(request.prompt.ids);
  drafter_.emplace(history_, request.source.size() + request.max_size);
}

void Stream::update_tables(int first) {
  if (tables_ && tables_->rows >= length()) return;
  tables_ = model_.tables(length(), first, request.prompt.positions, request.id, Side::target);
}

int Stream::prepare(const std::list<Stream>& running, int max_draft) {
  const int length = this->length();
  if (length == request.max_size) return 0;
  if (!prefix_) start(running);
  layers::KvCache& cache = prefix_->cache;
  const int last_short = model_.checkpoint.architecture.reread_after;
  if (tables_->rows <= last_short && length > last_short) cache.resize(0);
  update_tables(search_ ? length - 1 : cache.size());
  if (search_) return search_->size();
  is_reusable_ = is_reusable_ && prefix_->tables && prefix_->tables == tables_->reuse_key;

  // Drafts stay within the tables in hand, so no scheme is asked for their sake, and one that reads the length gets
  // none.
  const int limit = std::min({max_draft, tables_->rows - length, request.max_size - 1 - length});
  const bool drafts = drafter_ && length > request.prompt.size() && cache.size() == length - 1;
  draft_ = drafts ? drafter_->draft(history_, limit, static_cast<int>(running.size())) : std::span<const int>();
  const int end = length + logit_rows() - 1;
  cache.reserve(end);
  return end - cache.size();
}

void Stream::join(layers::Pass& pass, int count) {
  const layers::KvCache* source = memory ? &*memory : nullptr;
  has_scores_ = is_searching();
  if (search_) return search_->join(pass, *tables_, source);
  const int past = prefix_->cache.size(), last_known = static_cast<int>(tokens_.size()) - 1 - past;
  const std::span<const int> unread = draft_.empty() ? std::span<const int>(tokens_).subspan(past) : draft_;
  pass.add(unread.first(count), *tables_, {std::min(last_known, count), count}, &prefix_->cache).memory = source;
}

void Stream::choose(int segment, layers::Rows logits) {
  for (int row = 0; row < logits.count; ++row) {
    if (row > 0 && (tokens_.back() != draft_[row] || request.is_end_token(tokens_.back()))) break;
    if (!std::isfinite(kernels::inner_product(logits[row], logits[row], logits.width))) {
      // A NaN in a later row's values spoils this row too, as its weight of zero does not hide it. So try it alone.
      is_finite_ = logits.count > 1;
      if (is_finite_) drafter_.reset();
      break;
    }
    const std::span<float> next(logits[row], logits.width);
    if (search_) return search_->score(segment, next);
    std::vector<int>& reusable = prefix_->tokens;  // only now are their keys known to be good
    if (is_reusable_) reusable.insert(reusable.end(), tokens_.begin() + std::ssize(reusable), tokens_.end());
    if (request.rules.beams > 1) {
      has_scores_ = true;
      return search_.emplace(request, own_caches_, prefix_->cache).score(0, next);
    }
    request.rules.apply(tokens_, request.prompt.size(), next);
    tokens_.push_back(sampler_.choose(next));
    if (!drafter_) continue;
    history_.push_back(tokens_.back());
    drafter_->advance(history_);
  }
  if (!search_) prefix_->cache.resize(static_cast<int>(tokens_.size()) - 1);
}

void Stream::note_blind(int token) {
  if (token >= blind_) return;
  blind_ = token;
  is_reusable_ = false;
  prefix_->tokens.clear();
}

bool Stream::report(std::vector<Decoder::Event>& events) {
  if (!is_finite_) model_.fail_as_not_finite();
  if (search_ && std::exchange(has_scores_, false)) {
    if (const std::optional<std::vector<int>> best = search_->advance()) tokens_ = *best, search_.reset();
  }
  std::optional<Finish> finish;
  do {
    Decoder::Event event{.stream = request.id};
    if (reported_ < std::ssize(tokens_)) {
      if (reported_ > blind_) model_.fail_as_blind(request.id, blind_);
      const int id = tokens_[reported_++];
      const bool is_end = request.is_end_token(id);
      event.text = text_.add_token(id, is_end, is_end || reported_ == request.max_size);
      if (is_end || text_.stopped()) finish = is_end ? Finish::end_token : Finish::stop_string;
    }
    if (!finish && reported_ == request.max_size) {
      const bool had_budget = request.max_size - request.prompt.size() < request.rules.max_new_tokens;
      finish = had_budget ? Finish::context_full : Finish::max_new_tokens;
    }
    if (finish) event.result = result(*finish);
    if (finish || !event.text.empty()) events.push_back(std::move(event));
  } while (!finish && reported_ < std::ssize(tokens_));
  return finish.has_value();
}

Generation Stream::result(Finish finish) const {
  return {.text = text_.text(),
          .tokens = {tokens_.begin() + request.prompt.size(), tokens_.begin() + reported_},
          .finish = finish,
          .prompt_tokens = (request.source.ids.empty() ? request.prompt : request.source).size(),
          .seed = request.options.temperature > 0 ? request.options.seed : std::nullopt,
          .cached_tokens = cached_tokens_,
          .dropped_tokens = request.source.dropped};
}

}  // namespace sextant::engine
