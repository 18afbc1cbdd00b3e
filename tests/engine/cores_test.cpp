// What many cores would cost, in counts that do not depend on how many this machine has.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <numeric>
#include <set>

#include "engine/batch.h"
#include "engine/threads/packs.h"
#include "tiny_model.h"

namespace sextant::test {
namespace {

// The mean over the largest: the share of the time in which the threads are busy.
double evenness(const std::vector<int64_t>& loads) {
  return std::reduce(loads.begin(), loads.end(), 0.0) / std::ssize(loads) / std::ranges::max(loads);
}

std::set<std::string> thread_ids() {
  std::set<std::string> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) ids.insert(task.path());
  return ids;
}

class ManyCores : public testing::TestWithParam<int> {
 protected:
  // One block of MiniLM's sizes.
  static constexpr const char* kName = "random:layers=1,width=384,heads=12,vocabulary=64,causal=1";

  struct Counts {
    std::vector<int64_t> products;  // of rows with panels, for each thread
    int team_barriers = 0, crew_barriers = 0;
  };
  Counts count_one_pass(int rows) const {
    engine::ModelState model(kName, {.threads = threads});
    const layers::PassShape shape = model.network.pass_shape(engine::Side::source);
    const int size = std::min(threads, shape.threads_for(rows, 1));
    thread_local int64_t products = 0;
    for (layers::Linear* linear : model.network.large_linears()) {
      linear->on_input = [linear](layers::ConstRows input, const layers::Worker& worker) {
        products += int64_t{input.count} * input.width * worker.team.share(linear->panel_count()).size();
      };
    }
    const std::vector<int> ids = some_ids(rows);
    const auto tables = model.tables(rows, 0, {}, 0);
    layers::Pass pass;
    pass.reset(shape, rows, size);
    pass.add(ids, *tables, {0, rows});
    Counts counts{std::vector<int64_t>(size)};
    engine::parallel(size, [&](const layers::Team& team) {
      products = 0;
      model.network.transformer.forward(pass, {0, 1}, team);
      counts.products[team.rank] = products;
      if (!team.leads()) return;
      counts.team_barriers = static_cast<int>(team.barrier->rounds()) - 1;  // the last is the pass's, not the block's
      for (int crew = 1; crew <= layers::kMaxCrews; ++crew)
        counts.crew_barriers = std::max<int>(counts.crew_barriers, team.barrier[crew].rounds());
    });
    return counts;
  }

  const int threads = GetParam();
};

TEST_P(ManyCores, APromptIsEvenAndItsTeamMeetsTwiceABlock) {
  for (const int rows : {512, 2048}) {
    const Counts counts = count_one_pass(rows);
    EXPECT_EQ(std::ssize(counts.products), threads);
    EXPECT_GE(evenness(counts.products), 0.95) << rows;
    EXPECT_EQ(counts.team_barriers, 2) << rows;
    EXPECT_EQ(counts.crew_barriers, rows / threads >= layers::kRowsWorthATile ? 0 : 9) << rows;
  }
}

TEST_P(ManyCores, AFewRowsTakeOnlyTheThreadsThatTheyHaveWorkFor) {
  for (const int rows : {1, 28}) {
    const Counts counts = count_one_pass(rows);
    EXPECT_EQ(std::ssize(counts.products), std::min(threads, 12));
    EXPECT_GE(evenness(counts.products), 0.85) << rows;  // 12 panels go to 8 threads
    EXPECT_EQ(counts.team_barriers + counts.crew_barriers, 11) << rows;
  }
}

TEST_P(ManyCores, PacksAreDealtEvenlyAndFewAreShared) {
  constexpr int kRowsKept = 7000;
  const std::vector<std::function<int(size_t)>> mixes = {[](size_t) { return 8; }, [](size_t) { return 512; },
                                                         [](size_t index) { return 3 + index * index % 61; },
                                                         [](size_t index) { return index % 50 == 0 ? 900 : 20; }};
  for (const auto& length : mixes) {
    for (const int rows_per_thread : {100, 700, 1100, 5000}) {
      engine::Pack wave;
      for (size_t index = 0; wave.rows < rows_per_thread * threads; ++index) wave.add(index, length(index));
      const auto [shared, lone] = engine::plan_packs(wave, length, threads, kRowsKept);
      std::vector<int64_t> loads(threads);
      std::vector<size_t> all;
      for (const engine::Pack& pack : shared) {
        EXPECT_LE(pack.rows, kRowsKept);
        for (int rank = 0; rank < threads; ++rank) loads[rank] += layers::Team{rank, threads}.share(pack.rows).size();
        all.append_range(pack.sequences);
      }
      for (const engine::Pack& pack : lone) {  // the thread that is free first takes the next
        *std::ranges::min_element(loads) += pack.rows;
        all.append_range(pack.sequences);
      }
      std::ranges::sort(all);
      EXPECT_EQ(all, wave.sequences);
      EXPECT_GE(evenness(loads), 0.9) << rows_per_thread;
      EXPECT_LE(std::ssize(shared), 1 + wave.rows / 4000) << rows_per_thread;  // each costs two barriers a block
    }
  }
}

TEST_P(ManyCores, ASecondCallFaultsInNoScratch) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer hands out fresh memory on purpose";
#endif
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // so that a fault is 4 KiB, and a row of scratch takes several
  const engine::ModelState model(kName, {.threads = threads});
  std::vector<engine::Sequence> sequences(6 * threads);
  for (engine::Sequence& sequence : sequences) sequence.ids = some_ids(32);
  const auto faults_of_a_call = [&] {
    rusage before{}, after{};
    getrusage(RUSAGE_SELF, &before);
    run_batch(model, sequences, {});
    getrusage(RUSAGE_SELF, &after);
    return static_cast<double>(after.ru_minflt - before.ru_minflt) / (std::ssize(sequences) * 32);
  };
  const double first = faults_of_a_call(), second = faults_of_a_call();
  prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  EXPECT_GT(first, 0.5);
  EXPECT_LT(second, 0.02);
}

TEST_P(ManyCores, TeamsOfOtherSizesStartNoThread) {
  const Model model("random:causal=1", {.threads = threads});
  const Inputs many(threads, some_ids(40));
  const Array before = model.embed(many).values;
  const std::set<std::string> started = thread_ids();
  model.generate({some_ids(3)}, {.max_new_tokens = 2});
  model.embed({some_ids(70)});
  EXPECT_EQ(model.embed(many).values.values, before.values);
  EXPECT_TRUE(std::ranges::includes(started, thread_ids()));
}

INSTANTIATE_TEST_SUITE_P(Threads, ManyCores, testing::Values(8, 16, 64), testing::PrintToStringParamName());

}  // namespace
}  // namespace sextant::test
