#include <atomic>
#include <cmath>
#include <semaphore>
#include <thread>

#include "helpers.h"
#include "positional/tables.h"

namespace sextant::positional {
namespace {

using Bias = std::function<double(double distance, const Context&)>;

/// Registers a scheme, and returns its name.
template <class Kind>
std::string registered(const Kind& scheme) {
  const std::string name = "scheme" + std::to_string(schemes().size());
  register_scheme({.name = name, .make = [scheme](const SchemeOptions&) { return std::make_unique<Kind>(scheme); }});
  return name;
}

std::string biasing(const Bias& bias) {
  struct Biasing : Scheme {
    explicit Biasing(Bias given) : answer(std::move(given)) {}
    double bias(int /*head*/, double distance, const Context& context) const override {
      return answer(distance, context);
    }
    Bias answer;
  };
  return registered(Biasing(bias));
}

std::string logarithmic() {
  struct Logarithmic : Scheme {
    double place(double position, const Context& /*context*/) const override { return std::log1p(position); }
  };
  return registered(Logarithmic());
}

TEST(Tables, AreAbsentWhereASchemeSaysNothing) {
  const auto tables = make_positions("none+shift", {.layers = 2}).tables(100);
  EXPECT_EQ(tables->bytes(), 0);
  EXPECT_EQ(tables->rotations.size(), 2);
  EXPECT_EQ(tables->biases.size(), 2);
  EXPECT_FALSE(make_positions("rope+" + logarithmic()).tables(20000)->biases[0]);
}

TEST(Tables, AreSharedByLengthsUnlessTheSchemeReadTheLength) {
  const Positions fixed = make_positions("sinusoidal");
  EXPECT_EQ(fixed.tables(65), fixed.tables(128));
  EXPECT_EQ(fixed.tables(129)->rows, 256);
  EXPECT_EQ(fixed.tables(3)->rows, 64);

  const Positions dynamic = make_positions("rope:scaling=dynamic,factor=2,original=8");
  const auto before = dynamic.tables(10);
  EXPECT_NE(dynamic.describe(40, 0).sines.row(1)[1], before->rotations[0]->sines[9]);
  EXPECT_EQ(dynamic.tables(10), before);
  EXPECT_EQ(before->rows, 10);

  // This one shows only far out that it reads the length.
  const auto late =
      biasing([](double distance, const Context& context) { return distance > 9 ? context.length() : 0; });
  const Positions positions = make_positions(late);
  for (const int length : {20, 30, 20}) EXPECT_EQ(positions.describe(length, 0).biases.values.back(), length);
}

TEST(Tables, AreSharedByLayersUnlessTheyDiffer) {
  const auto tables = make_positions("rope:layers=0/3+rope:base=5,layers=1+alibi", {.layers = 4}).tables(8);
  EXPECT_EQ(tables->rotations[0], tables->rotations[3]);
  EXPECT_NE(tables->rotations[0]->sines, tables->rotations[1]->sines);
  EXPECT_FALSE(tables->rotations[2]);

  const auto by_layer = biasing([](double, const Context& context) { return context.layer(); });
  const auto layered = make_positions("rope+" + by_layer, {.layers = 3}).tables(8);
  EXPECT_FALSE(layered->biases[0]);
  EXPECT_EQ(layered->biases[1]->values[0], 1);
  EXPECT_EQ(layered->biases[2]->values[0], 2);
  EXPECT_EQ(layered->rotations[0], layered->rotations[2]);
}

TEST(Tables, BiasEveryPairByItsPlacedDistance) {
  constexpr int kLength = 64;
  const std::string itself = biasing([](double distance, const Context&) { return distance; }) + "+";
  const struct {
    std::string map;
    size_t stride;
    bool consecutive, even;
  } cases[] = {{"shift:by=1e6", 127, true, true},  {"interpolate:factor=3+shift:by=77", 127, true, true},
               {"group:size=4", 31, false, false}, {"wrap:every=5", 9, false, false},
               {"group:size=64", 0, false, true},  {logarithmic(), 4096, true, false}};
  for (const auto& [map, stride, consecutive, even] : cases) {
    const Positions positions = make_positions(itself + map, {.heads = 2});
    const auto table = positions.tables(kLength)->biases[0];
    ASSERT_EQ(table ? table->head_stride : 0, stride) << map;
    if (!table) continue;
    EXPECT_EQ(table->consecutive_keys, consecutive) << map;
    EXPECT_EQ(table->values.size(), 2 * stride + BiasTable::kSpare);
    EXPECT_EQ(table->key_slots.size(), kLength + BiasTable::kSpare);

    const Tables described = positions.describe(kLength, 0);
    ASSERT_EQ(described.biases.shape.size(), even ? 2 : 3) << map;
    std::vector<float> expected, for_kernels, for_people;
    for (int i = 0; i < kLength; ++i) {
      for (int j = 0; j < kLength; ++j) {
        expected.push_back(described.positions[j] - described.positions[i]);
        for_kernels.push_back(table->values[stride + table->query_slots[i] + table->key_slots[j]]);
        for_people.push_back(described.biases.row(1)[even ? kLength - 1 + j - i : i * kLength + j]);
      }
    }
    EXPECT_TRUE(near(for_kernels, expected, 1e-7)) << map;
    EXPECT_EQ(for_people, for_kernels) << map;
  }
}

TEST(Tables, RefuseAnAnswerThatIsNotFiniteOnlyWhereItIsNeeded) {
  const std::string name = biasing([](double distance, const Context&) { return std::sqrt(10 - distance); });
  const Positions positions = make_positions(name);
  EXPECT_EQ(positions.tables(11)->rows, 11);
  EXPECT_TRUE(fails_with([&] { positions.tables(12); }, {name + " gives", "nan", "distance 11"}));
}

TEST(Tables, GrowWithTheLengthAloneUnlessABiasVariesFreely) {
  const Arrays arrays{{"shaw", counting(9, 16)}};
  for (const char* spec :
       {"xpos+logn:original=8", "rope+sinks+self_extend", "kerple+shaw", "alibi+randomized:range=16384"}) {
    EXPECT_LT(make_positions(spec, {}, arrays).tables(8192)->bytes(), 8192 * 400) << spec;
  }
}

TEST(Tables, ScaleWhatAnySchemeAdds) {
  const Arrays arrays{{"shaw", counting(9, 16)}, {"fire", counting(2, 6)}};
  const std::pair<std::string, Array Tables::*> cases[] = {{"binary", &Tables::added},
                                                           {"alibi", &Tables::biases},
                                                           {"fire", &Tables::biases},
                                                           {"shaw", &Tables::query_vectors}};
  for (const auto& [name, table] : cases) {
    std::vector<float> expected = (tables_of(name, 5, {}, arrays).*table).values;
    for (float& value : expected) value *= -2;
    EXPECT_EQ((tables_of(name + ":scale=-2", 5, {}, arrays).*table).values, expected) << name;
  }
  EXPECT_TRUE(fails_with([] { make_positions("logn:scale=2"); }, {"no option \"scale\""}));
}

TEST(Tables, ScaleTheAnglesOfARotation) {
  for (const std::string name : {"rope", "xpos"}) {
    const Array sines = tables_of(name + ":scale=4", 3).sines;
    EXPECT_FLOAT_EQ(sines.row(2)[1], std::sin(2 * 4 * std::pow(10000, -1.0 / 8))) << name;
  }
  // YaRN chooses the pairs to slow by their turns in the original length.
  EXPECT_EQ(tables_of("rope:scaling=yarn,factor=2,original=64,scale=4", 9).sines.values,
            tables_of("rope:scaling=yarn,factor=2,original=256+interpolate:factor=0.25", 9).sines.values);
}

TEST(Tables, FollowTheOptionsOfBinaryAlibiAndShift) {
  EXPECT_EQ(tables_of("binary:centred=1,scale=2", 3, {.width = 2}).added.values,
            (std::vector<float>{-2, -2, 2, -2, -2, 2}));
  EXPECT_EQ(tables_of("alibi:slopes=1/3", 2, {.heads = 2}).biases.values, (std::vector<float>{-1, 0, -1, -3, 0, -3}));
  EXPECT_EQ(tables_of("shift:by=10,from=1", 3).positions, (std::vector<double>{0, 11, 12}));
  EXPECT_TRUE(fails_with([] { make_positions("alibi:slopes=1/2"); }, {"each of the 4 heads"}));
}

TEST(Tables, RefuseAHugeAllocation) {
  EXPECT_TRUE(
      fails_with([] { make_positions("fire", {}, {{"fire", counting(2, 6)}}).tables(20000); }, {"up to 8192 tokens"}));
  EXPECT_TRUE(fails_with([] { make_positions("sine", {.width = 4096}).tables(100000); }, {"1.5 GiB"}));
  EXPECT_TRUE(fails_with([] { make_positions("alibi+" + logarithmic()).tables(20000); }, {"6.0 GiB"}));
}

TEST(TableCache, DropsWhatWasUsedLongestAgo) {
  TableCache cache;
  const auto insert = [&](int length, double share_of_budget) {
    const std::vector<float> added(static_cast<size_t>(share_of_budget * TableCache::kBudget / sizeof(float)));
    cache.insert(std::make_shared<PositionTables>(PositionTables{.rows = length, .added = added}), length);
  };
  insert(1, 0.4);
  insert(2, 0.4);
  EXPECT_TRUE(cache.find(1));
  insert(3, 0.4);
  EXPECT_FALSE(cache.find(2));
  EXPECT_TRUE(cache.find(1));
  insert(4, 1.1);
  EXPECT_FALSE(cache.find(1));
  EXPECT_TRUE(cache.find(4));
}

TEST(TableCache, AnswersWhileAnotherThreadIsInAHook) {
  std::binary_semaphore entered(0), may_leave(0);
  std::atomic<bool> waited_in_vain = false;
  const std::string waiting = biasing([&](double distance, const Context&) {
    if (distance != 100) return 1;
    entered.release();
    waited_in_vain = !may_leave.try_acquire_for(std::chrono::seconds(20));
    return 1;
  });
  const Positions positions = make_positions(waiting, {.heads = 1});
  const auto cached = positions.tables(10);
  std::thread other([&] { positions.tables(128); });
  entered.acquire();
  EXPECT_EQ(positions.tables(20), cached);
  may_leave.release();
  other.join();
  EXPECT_FALSE(waited_in_vain);
}

struct FarOnly : Scheme {
  double bias(int /*head*/, double distance, const Context& /*context*/) const override { return distance > 9 ? 1 : 0; }
  double longest() const override { return 16; }
};

TEST(Hooks, ABiasThatIsZeroNearlyEverywhereIsKept) {
  const auto band = [](double distance) { return std::abs(distance) > 2.2 && std::abs(distance) < 2.3 ? 1 : 0; };
  const std::string banded = biasing([&](double distance, const Context&) { return band(distance); });
  const Array biases = tables_of(logarithmic() + "+" + banded, 40).biases;
  ASSERT_EQ(biases.shape, (std::vector<size_t>{4, 40, 40}));
  for (int query = 0; query < 40; ++query) {
    for (int key = 0; key < 40; ++key) {
      EXPECT_EQ(biases.row(1)[query * 40 + key], band(std::log1p(key) - std::log1p(query)));
    }
  }
}

TEST(Hooks, ABiasThatIsZeroNearbyIsStillRelative) {
  const std::string name = registered(FarOnly());
  EXPECT_EQ(tables_of(name + "+shift:by=100", 16).biases.values, tables_of(name, 16).biases.values);
}

TEST(Tables, ADecodingStepGetsTheLastRowsOfItsLength) {
  const std::string spec = "normalized+rope:scaling=dynamic,factor=2,original=8+alibi+" + logarithmic();
  const auto whole = make_positions(spec).tables(30), step = make_positions(spec).tables(30, 29);
  EXPECT_TRUE(near(step->added, std::span(whole->added).last(64), 0));
  EXPECT_TRUE(near(step->rotations[0]->sines, std::span(whole->rotations[0]->sines).last(8), 0));
  const auto last_query = [](const BiasTable& table) {
    return std::span(table.values).subspan(2 * table.head_stride + table.query_slots[29], 30);
  };
  EXPECT_TRUE(near(last_query(*step->biases[0]), last_query(*whole->biases[0]), 0));
}

}  // namespace
}  // namespace sextant::positional
