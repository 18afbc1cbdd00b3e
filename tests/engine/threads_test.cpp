#include "engine/threads/parallel.h"

#include <omp.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "engine/threads/budget.h"
#include "tiny_model.h"

namespace sextant::test {
namespace {

Inputs many_inputs(int count) {
  Inputs inputs;
  for (int i = 0; i < count; ++i) inputs.emplace_back(some_ids(i % 50 == 7 ? 390 : i % 41, i));
  return inputs;
}

TEST(Threads, EveryWayOfSharingWorkGivesTheSameBits) {
  const TinyModel tiny;
  const Inputs inputs = many_inputs(120);
  for (const Precision precision : {Precision::int8, Precision::bf16, Precision::f32}) {
    for (const Pooling pooling : {Pooling::mean, Pooling::cls, Pooling::last}) {
      const Array serial = tiny.load({.precision = precision, .threads = 1, .pooling = pooling}).embed(inputs).values;
      for (const int threads : {2, 5}) {
        const Model model = tiny.load({.precision = precision, .threads = threads, .pooling = pooling});
        EXPECT_EQ(model.embed(inputs).values.values, serial.values);
        for (const size_t count : {2, 7, 14}) {  // few rows split the columns; more split the rows
          const Array few = model.embed({inputs.begin(), inputs.begin() + count}).values;
          EXPECT_TRUE(near(few.values, std::span(serial.values).first(few.values.size()), 0));
        }
      }
    }
  }
}

TEST(Threads, LoadingAndRunningGiveTheSameBitsOnLargeTeams) {
  const auto outputs = [tiny = TinyModel(true)](Precision precision, int threads) {
    const Model model = tiny.load({.precision = precision, .threads = threads});
    const GenerateOptions sampled{.max_new_tokens = 3, .temperature = 1, .seed = 1};
    return std::pair(model.embed(many_inputs(8)).values.values, model.generate({some_ids(40)}, sampled)[0].tokens);
  };
  for (const Precision precision : kAllPrecisions) {
    const auto serial = outputs(precision, 1);
    for (const int threads : {3, 16, 64}) {
      if (threads > 3 && precision != Precision::int8) continue;  // they are slow on few cores
      EXPECT_EQ(outputs(precision, threads), serial) << to_string(precision) << " on " << threads;
    }
  }
}

TEST(Threads, EightCallersShareAModelThatAnEndedThreadLoaded) {
  std::optional<Model> model;
  std::jthread([&] { model = TinyModel().load({.threads = 3}); }).join();
  const Inputs inputs = many_inputs(30);
  const Array serial = model->embed(inputs).values;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (size_t i = 0; i < inputs.size(); ++i) {
        EXPECT_TRUE(near(model->embed({inputs[i]}).values.values, serial.row(i), 0));
      }
    });
  }
}

TEST(Threads, TheBudgetCapsTheTotalAcrossCallers) {
  engine::ThreadBudget budget(3);
  std::atomic<int> working = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        const engine::ThreadBudget::Lease lease(budget, 2, 1);
        EXPECT_LE(working += lease.threads(), 3);
        if (i % 20 == 0) std::this_thread::yield();
        working -= lease.threads();
      }
    });
  }
  callers.clear();
  EXPECT_EQ(engine::ThreadBudget::Lease(budget, 8, 1).threads(), 3);
}

TEST(Crowding, CountsTheCpusThatAreLostAndTriesThemAgainEverMoreSeldom) {
  using namespace std::chrono_literals;
  engine::Crowding crowding;
  auto now = engine::Crowding::Clock::now();
  crowding.note(10ms, 50ms, now);
  EXPECT_EQ(crowding.lost_cpus(now), 0);
  for (const auto hold : {200ms, 400ms, 800ms, 1600ms, 3000ms, 3000ms}) {
    for (int thread = 0; thread < 16; ++thread) crowding.note(25ms, 50ms, now);
    EXPECT_EQ(crowding.lost_cpus(now + hold - 1ms), 8);
    EXPECT_EQ(crowding.lost_cpus(now += hold), 0);
  }
  crowding.note(25ms, 50ms, now += 500ms);
  EXPECT_EQ(crowding.lost_cpus(now), 1);
  EXPECT_EQ(crowding.lost_cpus(now + 200ms), 0);
  crowding.note(250ms, 300ms, now += 1s);
  EXPECT_EQ(crowding.lost_cpus(now + 1999ms), 1);
}

TEST(Crowding, ShortTurnsGiveWayOnOneCpuUnlessTheThreadsWereAskedFor) {
  if (!std::filesystem::exists("/proc/thread-self/schedstat")) GTEST_SKIP() << "this kernel keeps no such count";
  using Lease = engine::ThreadBudget::Lease;
  engine::ThreadBudget asked(4), by_default(4, /*gives_way=*/true);
  // The team of a new thread inherits its one CPU.
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const auto turn = [](engine::ThreadBudget& budget) {
      const Lease lease(budget, 4, 1);
      engine::parallel(lease, [](const layers::Team&) {
        for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 25;) {
        }
      });
      return lease.threads();
    };
    int turns = 0;
    while (turn(by_default) == 4) ASSERT_LT(++turns, 100);
    EXPECT_EQ(Lease(by_default, 4, 10'000).threads(), 4);
    for (int i = 0; i < 5; ++i) EXPECT_EQ(turn(asked), 4);
  }).join();
}

TEST(Threads, AnExceptionInOneThreadUnwindsTheTeam) {
  const auto work = [](const layers::Team& team) {
    for (int round = 0; round < 10; ++round) {
      if (round == 3 && team.rank == team.size - 1) throw std::range_error("");
      team.sync();
    }
  };
  EXPECT_THROW(engine::parallel(3, work), std::range_error);
}

TEST(Threads, ALongCallLetsAnotherCallerIn) {
  const Model model = TinyModel(true).load({.threads = 1});
  const auto another_finishes_during = [&](const std::function<void(const Progress&)>& call) {
    std::atomic<bool> finished = false;
    std::jthread other;
    EXPECT_THROW(call([&](size_t done, size_t total) {
                   if (!other.joinable()) other = std::jthread([&] { model.embed({some_ids(3)}), finished = true; });
                   std::this_thread::sleep_for(std::chrono::milliseconds(10));
                   return !finished || done == total;
                 }),
                 Cancelled);
  };
  another_finishes_during([&](const Progress& progress) { model.embed(many_inputs(2000), {.progress = progress}); });
  another_finishes_during(
      [&](const Progress& progress) { model.generate({some_ids(2)}, {.max_new_tokens = 390, .progress = progress}); });
}

TEST(Threads, ACallbackMayCallTheModel) {
  const Model model = TinyModel(true).load({.threads = 2});
  const Array expected = model.embed({some_ids(5)}).values;
  const auto embed_again = [&](size_t, size_t) { return model.embed({some_ids(5)}).values.values == expected.values; };
  EXPECT_EQ(model.generate({some_ids(2)}, {.max_new_tokens = 20, .progress = embed_again})[0].tokens,
            model.generate({some_ids(2)}, {.max_new_tokens = 20})[0].tokens);
}

TEST(Threads, ACallbackMayWaitForAnotherCaller) {
  const Model model = TinyModel(true).load({.threads = 2});
  int waits = 0;
  const auto wait = [&](auto...) { return std::jthread([&] { model.embed({some_ids(5)}); }).join(), ++waits > 0; };
  model.embed(many_inputs(3), {.progress = wait});
  model.embed(many_inputs(150), {.progress = wait});
  model.perplexity(some_ids(390), wait);
  const int by_batches = waits;
  model.generate({some_ids(2)}, {.max_new_tokens = 5, .progress = wait, .draft = false});
  EXPECT_GE(by_batches, 6);
  EXPECT_EQ(waits, by_batches + 6);

  const Model words("random:causal=1");
  words.generate({"a"}, {.max_new_tokens = 3,
                         .on_text = [&](auto...) { return std::jthread([&] { words.embed({"b"}); }).join(), true; }});
}

TEST(Threads, AForkedChildCanRunTheModel) {
  const Model model = TinyModel().load({.threads = 2});
  const Array before = model.embed(many_inputs(20)).values;
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(model.embed(many_inputs(20)).values.values == before.values ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(model.embed(many_inputs(20)).values.values, before.values);
}

TEST(Threads, AHostsOpenMpKeepsItsSettingAndMayCallFromItsOwnRegion) {
  omp_set_num_threads(5);
  const Model model = TinyModel().load({.threads = 2});
  const Array outside = model.embed(many_inputs(20)).values;
  EXPECT_EQ(omp_get_max_threads(), 5);
#pragma omp parallel num_threads(2)
  EXPECT_EQ(model.embed(many_inputs(20)).values.values, outside.values);
}

TEST(Threads, TheDefaultFollowsTheQuotaAndTheAffinity) {
  const auto with = [](const std::string& own, const std::map<std::string, std::string>& files) {
    const TempFolder root;
    for (const auto& [name, text] : files) root.write(name, text);
    return engine::default_threads(root.path(), root.write("own", own));
  };
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  EXPECT_EQ(with("0::/\n", {{"cpu.max", "max 100000\n"}}), CPU_COUNT(&allowed));
  EXPECT_EQ(with("0::/\n", {{"cpu.max", "100000 100000\n"}}), 1);
  EXPECT_EQ(with("0::/a/b\n", {{"a/cpu.max", "20000 100000\n"}, {"a/b/cpu.max", "max 100000\n"}}), 1);
  EXPECT_EQ(with("3:cpu,cpuacct:/\n",
                 {{"cpu,cpuacct/cpu.cfs_quota_us", "100000"}, {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            1);
  EXPECT_EQ(with("3:cpuacct,cpu:/\n", {{"cpu/cpu.cfs_quota_us", "100000"}, {"cpu/cpu.cfs_period_us", "100000"}}), 1);
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    EXPECT_EQ(TinyModel().load({}).info().threads, 1);
    EXPECT_EQ(TinyModel().load({.threads = 2}).info().threads, 2);
  }).join();
}

TEST(Progress, ComesOnTheCallingThreadAndCanCancel) {
  const Model model = TinyModel().load({.threads = 2});
  for (const size_t count : {3, 150}) {
    const Inputs inputs = many_inputs(count);
    size_t last = 0;
    const Result whole =
        model.embed(inputs, {.progress = [&, caller = std::this_thread::get_id()](size_t done, size_t total) {
                      EXPECT_EQ(std::this_thread::get_id(), caller);
                      EXPECT_EQ(total, count);
                      EXPECT_GE(done, std::exchange(last, done));
                      return true;
                    }});
    EXPECT_EQ(last, count);
    EXPECT_THROW(model.embed(inputs, {.progress = [](size_t, size_t) { return false; }}), Cancelled);
    EXPECT_THROW(model.embed(inputs, {.progress = [](size_t, size_t) -> bool { throw std::range_error(""); }}),
                 std::range_error);
    EXPECT_EQ(model.embed(inputs).values.values, whole.values.values);
  }
}

}  // namespace
}  // namespace sextant::test
