#include "engine/batch.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "engine/threads/packs.h"

namespace sextant::engine {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTurnRowsPerThread = 128;  // a shared pack with more takes a turn for each layer
constexpr Clock::duration kLongestTurn = std::chrono::milliseconds(500);
constexpr int kTableRowsPerThread = 1024;
constexpr int kWaveRowsPerThread = 1 << 16;
constexpr size_t kSpareMemories = 32;
constexpr size_t kWaveBytes = size_t{64} << 20;

// A call runs in waves, each of which holds its position tables and its sources' memories only while it runs.
class BatchRun {
 public:
  BatchRun(const ModelState& model, std::span<const Sequence> sequences, const RunOptions& options,
           std::span<const layers::KvCache> memories = {})
      : model_(model),
        sequences_(sequences),
        options_(options),
        side_(options.sources.empty() ? Side::source : Side::target),
        threads_(model.info.threads),
        layers_(options.layers.value_or(model.network.stack(side_).depth())),
        shape_(model.network.pass_shape(side_, options.uses_token_head ? layers::Head::kMaxRows : 0)),
        memories_(memories),
        tables_(sequences.size()),
        total_(std::ranges::count_if(sequences, &Sequence::ends_input)) {
    shape_.widths.logits_in_every_tile = true;
  }

  void run() {
    const auto spares = side_ == Side::target ? std::make_shared<layers::SpareMemory>(kSpareMemories) : nullptr;
    for (size_t next = 0; next < sequences_.size();) {
      const size_t first = next;
      const Pack wave = next_wave(next);
      std::vector<layers::KvCache> memories;
      if (side_ == Side::target) {
        memories_ = memories = remember(model_, options_.sources.subspan(first, next - first), spares);
        first_with_memory_ = first;
      }
      if (wave.rows > 0) run_wave(wave);
      std::fill(tables_.begin() + first, tables_.begin() + next, nullptr);
    }
    report();
  }

 private:
  // Given positions need tables of their own. Built-in schemes make those of the next few sequences on all the threads;
  // other schemes are asked on the calling thread.
  void make_tables(size_t first) {
    const auto make = [&](size_t offset) {
      const Sequence& sequence = sequences_[first + offset];
      tables_[first + offset] = model_.tables(sequence.size(), 0, sequence.positions, sequence.input, side_);
    };
    size_t count = 0;
    int rows = 0;
    for (; first + count < sequences_.size() && rows < kTableRowsPerThread * threads_; ++count) {
      if (sequences_[first + count].positions.values.empty() || !model_.positions.source.built_in()) break;
      rows += sequences_[first + count].size();
    }
    if (count < 2) return make(0);
    const ThreadBudget::Lease lease(model_.budget, threads_, rows);
    parallel_for(lease, count, 1, make);
  }

  Pack next_wave(size_t& next) {
    Pack wave;
    std::vector<const positional::PositionTables*> distinct;
    for (size_t bytes = 0; next < sequences_.size() && wave.rows < kWaveRowsPerThread * threads_ && bytes < kWaveBytes;
         ++next) {
      const Sequence& sequence = sequences_[next];
      if (sequence.ids.empty()) {
        ++done_;
        continue;
      }
      if (!tables_[next]) make_tables(next);
      if (tables_[next]->given) {
        bytes += tables_[next]->bytes();
      } else if (!std::ranges::contains(distinct, tables_[next].get())) {
        bytes += distinct.emplace_back(tables_[next].get())->bytes();
      }
      if (side_ == Side::target)
        bytes += kernels::round_up(options_.sources[next].size(), kernels::kPanel) * shape_.cache.bytes_per_token();
      wave.add(next, sequence.size());
    }
    return wave;
  }

  void run_wave(const Pack& wave) {
    const auto length = [&](size_t index) { return sequences_[index].size(); };
    const auto [shared, lone] = plan_packs(wave, length, threads_, shape_.rows_kept());
    for (const Pack& pack : shared) run_shared(pack);
    for (size_t next = 0; next < lone.size();) next += run_apart(std::span(lone).subspan(next));
  }

  void run_shared(const Pack& pack) {
    const int wanted = std::min(threads_, shape_.threads_for(pack.rows, static_cast<int>(pack.sequences.size())));
    const bool is_one_turn = pack.rows <= kTurnRowsPerThread * std::max(wanted, 2);
    std::unique_ptr<layers::Pass> pass;
    kernels::Range layers;
    do {
      layers = {layers.end, is_one_turn ? layers_ : std::min(layers.end + 1, layers_)};
      const ThreadBudget::Lease lease = begin_turn(wanted, pack.rows);
      if (!pass) lay_out(pack, *(pass = model_.passes.take()), is_one_turn ? lease.threads() : wanted);
      parallel(lease, [&](const layers::Team& team) { run_layers(pack, *pass, layers, team); });
      if (layers.end == layers_) model_.passes.give_back(std::exchange(pass, nullptr));
    } while (layers.end < layers_);
  }

  // One turn, which returns how many packs it ran. Threads may idle at its end, so it ends only when each has had as
  // many packs as the others, and turns grow longer as the call does.
  size_t run_apart(std::span<const Pack> packs) {
    const ThreadBudget::Lease lease = begin_turn(threads_, packs.size() * packs[0].rows);
    const Clock::time_point deadline = Clock::now() + std::min(Clock::now() - start_, kLongestTurn);
    std::mutex mutex;
    int next = 0;
    const auto next_pack = [&]() -> const Pack* {
      const std::scoped_lock lock(mutex);
      const bool should_report = next > 0 && options_.progress && Clock::now() > deadline;
      const bool should_yield = next >= kPacksPerThread * lease.threads() && lease.outdated();
      const bool ends = next == std::ssize(packs) || (next % lease.threads() == 0 && (should_report || should_yield));
      return ends ? nullptr : &packs[next++];
    };
    parallel(lease, [&](const layers::Team&) {
      std::unique_ptr<layers::Pass> pass = model_.passes.take();
      while (const Pack* pack = next_pack()) {
        lay_out(*pack, *pass, 1);
        run_layers(*pack, *pass, {0, layers_}, {});
      }
      model_.passes.give_back(std::move(pass));
    });
    return next;
  }

  ThreadBudget::Lease begin_turn(int threads, size_t rows) {
    report();
    return {model_.budget, threads, rows, /*may_overtake=*/turns_++ == 0};
  }

  void lay_out(const Pack& pack, layers::Pass& pass, int threads) const {
    pass.reset(shape_, pack.rows, threads, &model_.passes);
    for (const size_t index : pack.sequences) {
      const Sequence& sequence = sequences_[index];
      const kernels::Range wanted{options_.wanted == Wanted::last ? sequence.size() - 1 : 0,
                                  options_.wanted == Wanted::first ? 1 : sequence.size()};
      layers::Segment& segment = pass.add(sequence.ids, *tables_[index], wanted);
      segment.types = sequence.types.empty() ? nullptr : sequence.types.data();
      if (!memories_.empty()) segment.memory = &memories_[index - first_with_memory_];
      segment.attention_weights = options_.attention_weights;
    }
  }

  void run_layers(const Pack& pack, layers::Pass& pass, kernels::Range layers, const layers::Team& team) {
    model_.network.stack(side_).forward(pass, layers, team);
    if (layers.end < layers_) return;
    for (size_t at = 0; at < pass.segments.size(); ++at) {
      const int blind = pass.segments[at].blind;
      if (blind < INT_MAX) model_.fail_as_blind(sequences_[pack.sequences[at]].input, blind);
    }
    if (options_.consume) options_.consume(pass, pack.sequences, team);
    if (team.leads()) {
      done_ += std::ranges::count_if(pack.sequences, [&](size_t index) { return sequences_[index].ends_input; });
    }
  }

  void report() const {
    if (options_.progress && !options_.progress(done_, total_)) throw Cancelled();
  }

  const ModelState& model_;
  std::span<const Sequence> sequences_;
  const RunOptions& options_;
  const Side side_;
  const int threads_, layers_;
  layers::PassShape shape_;
  std::span<const layers::KvCache> memories_;  // of the sequences from first_with_memory_ on
  size_t first_with_memory_ = 0;
  std::vector<std::shared_ptr<const positional::PositionTables>> tables_;
  const Clock::time_point start_ = Clock::now();
  size_t total_, turns_ = 0;
  std::atomic<size_t> done_ = 0;
};

}  // namespace

void run_batch(const ModelState& model, std::span<const Sequence> sequences, const RunOptions& options) {
  BatchRun(model, sequences, options).run();
}

std::vector<layers::KvCache> remember(const ModelState& model, std::span<const Sequence> sources,
                                      const std::shared_ptr<layers::SpareMemory>& spares) {
  std::vector<layers::KvCache> memories;
  memories.reserve(sources.size());
  for (const Sequence& source : sources) memories.push_back(model.network.memory(source.size(), spares));
  const auto consume = [&](const layers::Pass& pass, std::span<const size_t>, const layers::Team& team) {
    for (const layers::Block& block : model.network.decoder->blocks) block.remember(pass, team);
  };
  BatchRun(model, sources, {.consume = consume}, memories).run();
  return memories;
}

}  // namespace sextant::engine
