#include <algorithm>
#include <cmath>

#include "io/npy.h"
#include "sextant/sextant.h"
#include "tool.h"

namespace sextant::test {
namespace {

io::Json properties_of(const Call& call) { return run_tool(with({"positions"}, call)).rows().at(0); }

TEST(PositionsCommand, ListsEveryScheme) {
  std::vector<std::string> listed, registered;
  for (const io::Json& row : run_tool({"positions"}).rows()) listed.emplace_back(row["name"].string());
  for (const SchemeInfo& scheme : schemes()) registered.push_back(scheme.name);
  EXPECT_EQ(listed, registered);
  EXPECT_EQ(std::ranges::count(listed, "binary"), 1);
  EXPECT_TRUE(run_tool({"positions"}, "", {.terminal = true}).out.contains("order=lsb|msb"));
}

TEST(PositionsCommand, StatesTheGeometry) {
  EXPECT_TRUE(run_tool({"positions", "rope", "--width=8"}, "", {.terminal = true}).out.contains("1 head of 8,"));
  EXPECT_TRUE(run_tool({"positions", "rope"}, "", {.terminal = true}).out.contains("4 heads of 16,"));
}

TEST(PositionsCommand, ComputesTheProperties) {
  const struct {
    const char* spec;
    bool depends_on_length, shift_is_linear;
  } cases[] = {{"none", false, true},         {"integer", false, false},
               {"normalized", true, false},   {"binary", false, false},
               {"sine", false, false},        {"sinusoidal", false, true},
               {"rope", false, true},         {"alibi", false, true},
               {"alibi+group", false, false}, {"rope:scaling=dynamic,factor=2", true, true}};
  for (const auto& [spec, depends_on_length, shift_is_linear] : cases) {
    const io::Json row = properties_of({spec});
    EXPECT_EQ(row["depends_on_length"].boolean(), depends_on_length) << spec;
    EXPECT_EQ(row["shift_is_linear"].boolean(), shift_is_linear) << spec;
  }
  EXPECT_TRUE(properties_of({"sinusoidal+group:size=3", "--shift", "3"})["shift_is_linear"].boolean());
  EXPECT_FALSE(properties_of({"learned", "-m", "random:max_tokens=100"})["shift_is_linear"]) << "too few rows to judge";
  EXPECT_FALSE(properties_of({"learned", "-m", "random:seed=0"})["shift_is_linear"].boolean());
  EXPECT_EQ(properties_of({"integer", "--length", "251"})["largest_value"].number(), 250);
  EXPECT_EQ(properties_of({"sinusoidal:ladder=linear", "--length", "400"})["closest"].dump(), "[0,355]");

  const io::Json binary = properties_of({"binary", "--length", "16", "--similarity", "3:5,7:8"});
  EXPECT_EQ(binary["largest_step"].number(), 2);
  EXPECT_EQ(binary["largest_step_between"].dump(), "[7,8]");
  EXPECT_NEAR(binary["similarity"].items().at(0)["cosine"].number(), 0.5, 1e-12);
  EXPECT_EQ(binary["similarity"].items().at(1)["distance"].number(), 2);
}

TEST(PositionsCommand, ScalesRopeFromTheModelsTrainedLength) {
  const auto similarity = [](const Call& call) {
    return properties_of(with(call, {"--similarity", "0:30"}))["similarity"].dump();
  };
  const std::string yarn = "rope:scaling=yarn,factor=4";
  EXPECT_EQ(similarity({yarn, "-m", "random:max_tokens=32"}), similarity({yarn + ",original=32"}));
  EXPECT_NE(similarity({yarn}), similarity({yarn + ",original=32"}));
}

TEST(PositionsCommand, DrawsAtATerminal) {
  const auto drawn = [](const Call& call) { return run_tool(call, "", {.terminal = true}).out; };
  EXPECT_TRUE(drawn({"positions", "binary:order=msb", "--width", "4"}).contains("2  0.00··  0.00··  1.00██  0.00··"));
  EXPECT_TRUE(drawn({"positions", "binary", "--width", "10"}).contains("5  ██··██··············"));
  EXPECT_TRUE(drawn({"positions", "sine", "--length", "256"}).contains("mean of 4 by 1"));
  EXPECT_TRUE(drawn({"positions", "rope+alibi+group", "--length", "4"}).contains("placed at 0 0 1 1"));
}

TEST(PositionsCommand, WritesTablesThatTheTableSchemeReadsBack) {
  const TempFolder folder;
  const std::string file = folder.path() / "x.npy";
  const std::string spec =
      "sinusoidal+rope:pairing=interleaved,fraction=0.5,scaling=yarn,factor=4+alibi+shift:by=131000";
  std::string read_back;
  for (const io::Json& row : run_tool({"positions", spec, "--length", "72", "-o", file}).rows()) {
    read_back += (read_back.empty() ? "" : "+") + std::string(row["spec"].string());
  }
  const Tables expected = tables(spec, {}, 72), actual = tables(read_back, {}, 72);
  EXPECT_TRUE(near(actual.added.values, expected.added.values, 0));
  EXPECT_TRUE(near(actual.cosines.values, expected.cosines.values, 1e-6));
  EXPECT_TRUE(near(actual.sines.values, expected.sines.values, 1e-6));
  EXPECT_EQ(actual.pairing, Pairing::interleaved);
  EXPECT_TRUE(near(actual.biases.values, expected.biases.values, 0));
  EXPECT_EQ(io::read_npy(folder.path() / "x.rotate.npy").shape, (std::vector<size_t>{72, 4}));

  run_tool({"positions", spec, "--length", "5", "--kind", "bias", "--heads", "2", "-o", file});
  EXPECT_EQ(io::read_npy(file).shape, (std::vector<size_t>{2, 9}));
  run_tool({"positions", "none", "--length", "3", "--width", "2", "-o", file});
  EXPECT_EQ(io::read_npy(file).values, std::vector<float>(6));
}

/// An array of `shape` whose values are `value(0)`, `value(1)` and so on.
std::string npy_file(const TempFolder& folder, const std::string& name, const std::vector<size_t>& shape,
                     const std::function<float(size_t)>& value) {
  Array array{shape};
  for (size_t at = 0; at < array.rows() * array.columns(); ++at) array.values.push_back(value(at));
  return folder.write(
      name, io::npy_header(shape).append(reinterpret_cast<const char*>(array.values.data()), 4 * array.values.size()));
}

/// One spec or more for each kind of table, for 4 heads of 16 and up to 12 tokens.
std::vector<std::string> specs_of_every_kind(const TempFolder& folder) {
  const auto wave = [](size_t at) { return std::sin(at * at + 1.0); };
  const auto mask = [](size_t at) { return at % 23 < 8 ? -INFINITY : 0.1 * (at % 5); };
  const std::string vectors = npy_file(folder, "v.npy", {7, 16}, wave);
  return {"xpos:span=4",
          "rope+logn:original=4",
          "kerple+group",
          "rope+sinks:first=1,window=3+rerope:window=3",
          "rope:fraction=0.5,scaling=yarn,factor=4+self_extend:group=2,window=3",
          "rope+rerope:window=2,factor=3",
          "rope+alibi+randomized:range=99",
          "shaw:file=" + vectors + "+shift",
          "table:kind=key_vectors,file=" + vectors,
          "fire:threshold=2,file=" + npy_file(folder, "f.npy", {3, 6}, wave),
          "table:kind=bias,file=" + npy_file(folder, "m.npy", {4, 23}, mask),
          "table:kind=bias,file=" + npy_file(folder, "m.npy", {4, 23}, mask) + "+wrap:every=7"};
}

TEST(PositionsCommand, ThePrintedSpecGivesTheSameOutputForEveryKind) {
  const TempFolder arrays;
  for (const std::string name : {"random:seed=1", "random:seed=1,causal=1"}) {
    const auto states = [&](const std::string& spec) {
      const Model model(name, {.positional = spec, .precision = Precision::f32});
      return model.forward({std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}).values.values;
    };
    for (const std::string& spec : specs_of_every_kind(arrays)) {
      const TempFolder folder;
      const io::Json row = properties_of({spec, "-m", name, "--length", "12", "-o", folder.path() / "x.npy"});
      EXPECT_TRUE(near(states(std::string(row["full_spec"].string())), states(spec), 1e-5)) << spec;
      EXPECT_FALSE(near(states("none"), states(spec), 1e-3)) << spec;
    }
  }
}

TEST(PositionsCommand, PrintsNoSpecThatWouldGiveOtherTables) {
  const TempFolder arrays;
  const std::string shaw = "shaw:file=" + npy_file(arrays, "v.npy", {7, 16}, [](size_t at) { return at; });
  for (const std::string& spec : {shaw + "+group", std::string("rope+rerope:window=4+interpolate")}) {
    const TempFolder folder;
    const Outcome outcome = run_tool({"positions", spec, "-o", folder.path() / "x.npy"});
    EXPECT_FALSE(outcome.rows().at(0).has("spec"));
    EXPECT_TRUE(outcome.err.contains("without the map"));
  }
}

TEST(PositionsCommand, DrawsEveryKindAndItsAttention) {
  const TempFolder folder;
  for (const std::string& spec : specs_of_every_kind(folder)) {
    for (const Call& call : {Call{"positions", spec, "--length", "12"}, Call{"order", "--attention", "-p", spec}}) {
      const Outcome outcome = run_tool(call, "", {.terminal = true});
      EXPECT_TRUE(outcome.out.contains("█") && !outcome.out.contains("nan")) << spec << outcome.out << outcome.err;
    }
  }
  const auto weights = run_tool({"order", "--attention", "-p", "sinks:first=1,window=1"})
                           .rows()
                           .at(0)["attention"]
                           .items()
                           .at(0)["weights"]
                           .items();
  for (size_t key = 0; key < 6; ++key) EXPECT_EQ(weights.at(4).items().at(key).number() > 0, key == 0 || key == 4);
}

TEST(PositionsCommand, ReportsMasksAndFarDistances) {
  // Of the 10 pairs of a causal input of 4, 2:1, 3:1 and 3:2 are hidden.
  const io::Json sinks =
      properties_of({"sinks:first=1,window=1", "--length", "4", "--causal", "--similarity", "3:0,3:1"});
  EXPECT_NEAR(sinks["hidden_share"].number(), 0.3, 1e-12);
  EXPECT_EQ(sinks["similarity"].dump(), R"([{"positions":[3,0],"values":[1]},{"positions":[3,1],"values":[0]}])");
  EXPECT_FALSE(sinks["shift_is_linear"].boolean());
  EXPECT_TRUE(properties_of({"sinks:first=0,window=3"})["shift_is_linear"].boolean());
  EXPECT_EQ(properties_of({"rope+rerope:window=5", "--kind", "far"})["largest_value"].number(), 5);
  // 31 / 4 + 8 - 8 / 4
  EXPECT_EQ(properties_of({"rope+self_extend:window=8", "--kind", "far"})["largest_value"].number(), 13);

  const TempFolder folder;
  const auto mask = [](size_t at) { return at < 2 ? -INFINITY : 3.0 * at; };  // hides distances -3 and -2
  const Call call = {"table:kind=bias,file=" + npy_file(folder, "m.npy", {1, 7}, mask), "--heads", "1", "--length",
                     "4"};
  const io::Json row = properties_of(with(call, {"--similarity", "3:0"}));
  EXPECT_EQ(row["hidden_share"].number(), 3.0 / 16);
  EXPECT_EQ(row["largest_value"].number(), 18);
  EXPECT_EQ(row["largest_step"].number(), 3);
  EXPECT_EQ(row["closest"].dump(), "[-1,0]");
  EXPECT_FALSE(row["depends_on_length"].boolean());
  EXPECT_EQ(row["similarity"].items().at(0)["biases"].dump(), "[null]");
  EXPECT_TRUE(run_tool(with({"positions"}, call), "", {.terminal = true}).out.contains("-infxx  -infxx  6.00··"));
}

TEST(PositionsCommand, TakesGivenPositions) {
  EXPECT_EQ(properties_of({"integer", "--positions", "3,40.5,7"})["largest_value"].number(), 40.5);
  EXPECT_EQ(properties_of({"rope:axes=2", "--positions", "[[0,0],[0,9],[0,0]]"})["closest"].dump(), "[0,2]");
}

TEST(PositionsCommand, RefusesAWrongCall) {
  const std::pair<Call, std::string> cases[] = {
      {{"positions", "rop"}, "no scheme \"rop\""},
      {{"positions", "learned"}, "comes from a model"},
      {{"positions", "-o", "x.npy"}, "name the spec"},
      {{"positions", "sine", "--kind", "bias"}, "no bias table"},
      {{"positions", "sine", "--similarity", "5"}, "pairs such as"},
      {{"positions", "sine", "--similarity", "5:9", "--length", "9"}, "position 9"},
      {{"positions", "sine", "-m", "random:seed=0", "--width", "8"}, "--width is set by --model"},
      {{"positions", "sine", "--positions", "0,x"}, "--positions"},
      {{"positions", "sine", "--positions", "0,1", "--length", "3"}, "has 2 tokens"},
      {{"positions", "sine", "--length", "2000000"}, "tokens at most"},
  };
  for (const auto& [call, reason] : cases) EXPECT_TRUE(refused(run_tool(call), 2, {reason}));
}

}  // namespace
}  // namespace sextant::test
