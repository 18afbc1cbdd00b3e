#include <algorithm>
#include <deque>
#include <list>
#include <ranges>

#include "engine/batch.h"
#include "engine/generation/stream.h"

namespace sextant {
namespace {

constexpr size_t kMaxStreams = 32;
// The oldest streams, as many as could reach their full length within this, always run. A budget is seldom spent, so
// younger ones run too while all together hold less.
constexpr size_t kMaxCacheBytes = size_t{1} << 30;
constexpr int kStepRowsPerThread = 256;
constexpr size_t kMaxDraftRows = layers::Head::kMaxRows - kMaxStreams;  // so that a step's logits are one tile

// The encoder is faster on many rows, so a full decoder admits inputs only once so many of its places are free.
constexpr size_t kPlacesForSources = 8;
constexpr int kSourceRowsPerThread = 1024;  // that one step gives the encoder, while the other streams wait

static_assert(models::kMaxBeams <= kMaxStreams);

}  // namespace

struct Decoder::State {
  // Whatever `work` throws ends that stream alone. It returns whether the stream has ended.
  template <class Work>
  bool ends_in(Id id, Work work) {
    try {
      return work();
    } catch (...) {
      events.push_back({.stream = id, .error = std::current_exception()});
      return true;
    }
  }

  bool fits(size_t tokens) const {
    return tokens * model->network.pass_shape(engine::Side::target).cache.bytes_per_token() <= kMaxCacheBytes;
  }

  size_t tokens_held() const {
    size_t tokens = 0;
    for (const engine::Stream& stream : running) tokens += stream.tokens_held();
    return tokens;
  }

  void admit() {
    if (!spares) spares = std::make_shared<layers::SpareMemory>(kMaxStreams);
    size_t free = kMaxStreams;
    for (const engine::Stream& stream : running) free -= stream.request.rules.beams;
    if (model->network.decoder && free < kPlacesForSources) return;
    for (int rows = 0; !waiting.empty() && rows < kSourceRowsPerThread * model->info.threads; waiting.pop_front()) {
      engine::Request& next = waiting.front();
      if (std::cmp_greater(next.rules.beams, free)) return;
      if (!running.empty() && !fits(tokens_held() + next.tokens_held(next.prompt.size()))) return;
      free -= next.rules.beams;
      rows += next.source.size();
      ends_in(next.id, [&] { return running.emplace_back(*model, std::move(next), spares), false; });
    }
  }

  // The new streams' sources go through the encoder together. One that is at fault ends, and the others go again.
  void encode() {
    while (std::ranges::any_of(running, &engine::Stream::needs_memory)) {
      auto streams = running | std::views::filter(&engine::Stream::needs_memory);
      std::vector<engine::Sequence> sources;
      for (const engine::Stream& stream : streams)
        sources.emplace_back(stream.request.source).input = stream.request.id;
      const auto end = [&](Id id) {
        events.push_back({.stream = id, .error = std::current_exception()});
        running.remove_if([&](const engine::Stream& stream) { return stream.request.id == id; });
      };
      try {
        std::vector<layers::KvCache> memories = remember(*model, sources, spares);
        for (size_t next = 0; engine::Stream& stream : streams) stream.memory = std::move(memories[next++]);
      } catch (const InputError& error) {
        end(error.index);
      } catch (...) {
        end(sources.back().input);
      }
    }
  }

  bool holds_up_a_short_one(const engine::Stream& stream) const {
    return std::ranges::any_of(running, [&](const engine::Stream& other) {
      return other.request.id > stream.request.id && 2 * other.request.prompt.size() < stream.request.prompt.size();
    });
  }

  // Shares out the rows of the next pass, to the oldest streams first, and returns their number. A long prompt leaves
  // half of them to any much shorter one behind it.
  int plan() {
    int rows = 0;
    const int max_draft = static_cast<int>(kMaxDraftRows / std::max<size_t>(running.size(), 1));
    const bool has_room = fits(tokens_held());
    size_t promised = 0;
    stepping.clear();
    running.remove_if([&](engine::Stream& stream) {
      promised += stream.request.tokens_held(stream.request.max_size);
      if (!has_room && !fits(promised) && &stream != &running.front()) return false;
      const int left = kStepRowsPerThread * model->info.threads - rows;
      if (left <= 0) return false;
      return ends_in(stream.request.id, [&] {
        int count = stream.prepare(running, max_draft);
        if (count > left) count = stream.is_searching() ? 0 : holds_up_a_short_one(stream) ? (left + 1) / 2 : left;
        if (count > 0) stepping.emplace_back(&stream, count);
        rows += count;
        return false;
      });
    });
    return rows;
  }

  void run_pass(int rows) {
    int logit_rows = 0;
    for (const auto& [stream, count] : stepping) logit_rows += stream->logit_rows();
    const layers::PassShape shape = model->network.pass_shape(engine::Side::target, logit_rows);
    const engine::ThreadBudget::Lease lease(model->budget, shape.threads_for(rows, logit_rows), rows,
                                            /*may_overtake=*/false);
    std::unique_ptr<layers::Pass> pass = model->passes.take();
    pass->reset(shape, rows, lease.threads(), &model->passes);
    owners.clear();
    for (const auto& [stream, count] : stepping) {
      stream->join(*pass, count);
      for (int part = 0; owners.size() < pass->segments.size(); ++part) owners.emplace_back(stream, part);
    }
    engine::parallel(lease, [this, &pass](const layers::Team& team) {
      const layers::Transformer& stack = model->network.stack(engine::Side::target);
      stack.forward(*pass, {0, stack.depth()}, team);
      model->network.token_head().for_each_segment(*pass, team, [&](int segment, layers::Rows logits) {
        owners[segment].first->choose(owners[segment].second, logits);
      });
    });
    for (size_t at = 0; at < owners.size(); ++at) owners[at].first->note_blind(pass->segments[at].blind);
    model->passes.give_back(std::move(pass));
  }

  std::shared_ptr<const engine::ModelState> model;
  std::shared_ptr<layers::SpareMemory> spares;  // while there are streams
  Id next_id = 0;
  std::deque<engine::Request> waiting;
  std::list<engine::Stream> running;
  std::vector<std::pair<engine::Stream*, int>> stepping;  // the streams of the pass, and their rows
  std::vector<std::pair<engine::Stream*, int>> owners;    // for each segment, its stream and its place among that one's
  std::vector<Event> events;
};

Decoder::Decoder(const Model& model) : state_(new State{model.state_}) {
  model.state_->check_can_generate();
  state_->events.reserve(kMaxStreams + kMaxDraftRows);
}

Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

Decoder::Id Decoder::add(const Input& prompt, GenerateOptions options) {
  if (options.on_text || options.progress) throw std::invalid_argument("a Decoder has no use for on_text or progress");
  state_->waiting.emplace_back(make_request(*state_->model, prompt, std::move(options))).id = state_->next_id;
  return state_->next_id++;
}

void Decoder::cancel(Id stream) {
  std::erase_if(state_->waiting, [&](const engine::Request& request) { return request.id == stream; });
  state_->running.remove_if([&](const engine::Stream& running) { return running.request.id == stream; });
}

std::span<const Decoder::Event> Decoder::step() {
  State& state = *state_;
  state.events.clear();
  state.admit();
  state.encode();
  std::exception_ptr failure;  // of the whole pass, as when the weights' file has changed
  try {
    if (const int rows = state.plan(); rows > 0) state.run_pass(rows);
  } catch (...) {
    failure = std::current_exception();
  }
  state.running.remove_if([&](engine::Stream& stream) {
    return state.ends_in(stream.request.id, [&] {
      if (failure) std::rethrow_exception(failure);
      return stream.report(state.events);
    });
  });
  if (size() == 0) state.spares.reset();
  return state.events;
}

size_t Decoder::size() const { return state_->waiting.size() + state_->running.size(); }

std::vector<Generation> Model::generate(const Inputs& prompts, const GenerateOptions& options) const {
  Decoder decoder(*this);
  GenerateOptions each = settle_options(*state_, options).options;  // so that all have one seed
  each.on_text = nullptr;
  each.progress = nullptr;
  for (const Input& prompt : prompts) {
    try {
      decoder.add(prompt, each);
    } catch (const InputError& error) {
      throw InputError(decoder.size(), error.reason);
    }
  }

  std::vector<Generation> results(prompts.size());
  while (!options.progress || options.progress(prompts.size() - decoder.size(), prompts.size())) {
    if (decoder.size() == 0) return results;
    for (const auto& [stream, text, result, error] : decoder.step()) {
      if (error) std::rethrow_exception(error);
      if (!text.empty() && options.on_text && !options.on_text(stream, text)) throw Cancelled();
      if (result) results[stream] = *result;
    }
  }
  throw Cancelled();
}

}  // namespace sextant
