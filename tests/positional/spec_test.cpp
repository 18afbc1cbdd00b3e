#include "helpers.h"

namespace sextant::positional {
namespace {

const Geometry kSixLayers{.width = 4, .layers = 6};
const std::string kTwoBases = "rope:base=160000,layers=0/3+rope:base=10000,layers=1-2/4-5";
const std::string kLlama3 = "rope:base=500,scaling=llama3,factor=8,original=64,low=1,high=4";

Positions over(const std::string& native, const std::string& spec) {
  const Arrays arrays = {{"learned", counting(512, 4)}, {"t5", counting(32, 4)}, {"odd", counting(4, 9)}};
  return make_positions(spec, kSixLayers, arrays, native);
}

TEST(Spec, WritesOutNativeAndInheritedOptions) {
  const struct {
    std::string native, spec, written;
  } cases[] = {
      {"", " sine : base = 1e+3 + shift:by=+2 ", "sine:base=1e+3+shift:by=+2"},
      {"", "alibi:layers=4/0/2-3", "alibi:layers=0/2-4"},
      {"learned+t5:buckets=32", "native+shift:by=3", "learned+t5:buckets=32+shift:by=3"},
      {"learned", "rope", "rope"},
      {"rope:base=500,factor=1", "native", "rope:base=500,factor=1"},
      {kLlama3, "rope:factor=16", "rope:base=500,scaling=llama3,factor=16,original=64,low=1,high=4"},
      {kLlama3, "rope:scaling=none", "rope:base=500,scaling=none,original=64"},
      {kTwoBases, "rope:scaling=yarn,factor=4",
       "rope:base=160000,scaling=yarn,factor=4,layers=0/3+rope:base=10000,scaling=yarn,factor=4,layers=1-2/4-5"},
      {kTwoBases, "rope:layers=0-1", "rope:base=160000,layers=0+rope:base=10000,layers=1"},
      {"rope:base=5,layers=0-2", "rope", "rope:base=5,layers=0-2"},
      {"rope:base=5,layers=0-2", "rope:layers=0-5", "rope:base=5,layers=0-5"},
      {"table:array=learned+table:array=odd,kind=bias", "table:array=learned", "table:array=learned"},
  };
  for (const auto& [native, spec, written] : cases) {
    EXPECT_EQ(over(native, spec).spec(), written);
    EXPECT_EQ(over(native, written).spec(), written) << "a spec that was written out must mean itself";
  }
}

TEST(Spec, NamesEachMistake) {
  const std::map<std::string, std::string> cases = {
      {"", "expected name"},
      {"rope+", "expected name"},
      {"rop", "no scheme \"rop\"; there are native, none, integer"},
      {"native", "there is no checkpoint"},
      {"native:base=3", "native takes no options"},
      {"rope:", "expected key=value"},
      {"rope:base", "expected key=value but found \"base\""},
      {"rope:base=1,base=2", "base is given twice"},
      {"rope:bsae=1", "rope: there is no option \"bsae\"; it takes base=10000"},
      {"rope:factor=2", "factor has no effect"},
      {"rope:base=ten", "base must be a finite number, not \"ten\""},
      {"rope:base=nan", "finite"},
      {"rope:base=1e999", "finite"},
      {"rope:base=0", "base must be above 0"},
      {"rope:scaling=ntk", "scaling must be none or linear"},
      {"rope:scaling=yarn", "needs a factor"},
      {"rope:fraction=0.2", "even number"},
      {"rope:fraction=2", "even number"},
      {"rope:scaling=llama3,factor=2,low=4", "high must be above low"},
      {"rope:scaling=longrope,factor=2,short=1/2", "short must list 8"},
      {"rope+rope:layers=2", "layer 2 would get two rotations"},
      {"alibi:layers=6", "layer 6 is past the last, 5"},
      {"alibi:layers=3-1", "backwards"},
      {"alibi:layers=1/", "a list such as"},
      {"sine:layers=1", "layers must include 0"},
      {"integer:dims=5", "dims must not pass the width, 4"},
      {"group:size=1.5", "whole number"},
      {"t5:buckets=16", "not [16 buckets, 4 heads]"},
      {"t5:max_distance=8", "max_distance must be above 8"},
      {"learned+shift:by=-1", "learned has 512 positions from 0 up, but a token is placed at -1"},
      {"learned+shift:by=512", "placed at 512"},
      {"integer+shift:by=1e39", "shift gives 1e+39"},
      {"table", "give file=X.npy"},
      {"table:file=learned", "give file=X.npy"},
      {"table:array=odd", "the table is [4, 9], but kind=add needs [length, 4]"},
      {"table:array=odd,kind=rotate", "at most 8 pairs"},
      {"table:array=t5,kind=bias", "needs [4 heads"},
  };
  for (const auto& mistake : cases) {
    EXPECT_TRUE(fails_with([&] { over("", mistake.first); }, {"spec \"" + mistake.first + '"', mistake.second}));
  }
  EXPECT_TRUE(fails_with([] { over("rope", "native+rope:base=5"); }, {"two rotations"}));
  EXPECT_TRUE(fails_with([] { over("rope:bsae=5", "native"); }, {"no option \"bsae\""}));
  EXPECT_TRUE(fails_with([] { make_positions("none", {.heads = 0}); }, {"from 1"}));
  std::string crowded = "rope:base=1";
  for (int option = 0; option < 256; ++option) crowded += ",k" + std::to_string(option) + "=1";
  EXPECT_TRUE(fails_with([&] { over("", crowded); }, {"over the limit of 256"}));
}

TEST(Spec, MovesTheLengthLimit) {
  const struct {
    std::string native, spec;
    int native_limit, limit, longest;
  } cases[] = {
      {"learned", "native", 256, 256, 512},
      {"learned", "native", 514, 512, 512},
      {"learned", "native+interpolate:factor=4", 512, 2048, 2048},
      {"learned", "native+group:size=3", 256, 768, 1536},
      {"learned", "native+shift:by=100", 512, 412, 412},
      {"learned", "native+interpolate:factor=2+shift:by=12", 512, 1000, 1000},
      {"learned", "native+wrap:every=512", 512, kMaxTokens, kMaxTokens},
      {"learned", "native+wrap:every=600", 512, 512, 512},
      {"learned", "native+rope:scaling=linear,factor=4", 512, 512, 512},
      {"learned", "alibi", 512, 512, kMaxTokens},
      {"learned", "table:array=odd,kind=bias+shift:by=100", 512, 5, 5},
      {"rope", "native+shift:by=100", 512, 512, kMaxTokens},
      {kTwoBases, "rope:scaling=yarn,factor=4", 512, 2048, kMaxTokens},
      {kLlama3, "native", 512, 512, kMaxTokens},
      {kLlama3, "rope:factor=16", 512, 1024, kMaxTokens},
  };
  for (const auto& [native, spec, native_limit, limit, longest] : cases) {
    const Positions positions = over(native, spec);
    EXPECT_EQ(positions.limit(native_limit), limit) << spec;
    EXPECT_EQ(positions.longest(), longest) << spec;
    if (longest == kMaxTokens) continue;
    EXPECT_EQ(positions.tables(longest)->rows, longest) << spec;
    const int too_long = longest + 1;
    EXPECT_TRUE(fails_with([&] { positions.tables(too_long); }, {"tokens at most"})) << spec;
  }
}

TEST(Registry, RefusesBadAndTakenNames) {
  const std::map<std::string, std::string> cases = {
      {"rope", "taken"}, {"native", "taken"}, {"2d", "cannot name"}, {"a+b", "cannot name"}, {"", "cannot name"}};
  for (const auto& bad : cases) {
    EXPECT_TRUE(fails_with([&] { register_scheme({.name = bad.first, .make = make_scheme<Scheme>}); }, {bad.second}));
  }
  EXPECT_TRUE(fails_with([] { register_scheme({.name = "unmade"}); }, {"no function"}));
}

}  // namespace
}  // namespace sextant::positional
