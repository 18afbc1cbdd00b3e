#include "tool.h"

namespace sextant::test {

TEST(Call, AWrongOneEndsWithStatus2) {
  EXPECT_TRUE(refused(run_tool({}), 2, {"name a command"}));
  EXPECT_TRUE(refused(run_tool({"embde"}), 2, {"embde", "--help"}));
}

TEST(Call, WrongOptionsEndWithStatus2) {
  const std::vector<std::pair<Call, std::string>> cases = {
      {{"embed", "--threads", "two"}, "--threads: \"two\" is not a whole number"},
      {{"embed", "--precision", "f16"}, "f16"},
      {{"embed", "-p", "ropey"}, "ropey"},
      {{"embed", "--dimensions", "999"}, "999"},
      {{"embed", "-o", "out.txt"}, ".npy or .jsonl"},
      {{"embed", "--tokens", "--prefix", "x"}, "exactly as given"},
      {{"embed", "texts.txt", "--field", "body"}, "--format"},
      {{"forward", "--long", "chunk"}, "only embed"},
      {{"rerank"}, "QUERY"},
      {{"rerank", "caf\xE9"}, "QUERY: byte 4"},
      {{"generate", "--input", "-", "--prefix", "caf\xE9"}, "--prefix: byte 4"},
      {{"generate", "x", "--stop", "\xA9"}, "--stop: byte 1"},
      {{"classify", "--labels", "caf\xE9"}, "--labels: byte 4"},
      {{"chat", "x", "--field", "turns"}, "--field needs --input"},
      {{"tokenize", "--keep-special"}, "--decode"},
      {{"generate", "x", "--top-p", "nan"}, "not a number"},
      {{"generate", "x", "--input", "-"}, "not both"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(refused(run_tool(with(call, {"-m", kTinyModel})), 2, {cause}));
}

TEST(Call, HelpAndVersionGoToStandardOutput) {
  const Outcome help = run_tool({"--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_TRUE(help.out.contains("--version"));
  EXPECT_TRUE(run_tool({"--version"}).out.starts_with("sextant 0."));
}

TEST(Call, QuietLeavesOnlyWarningsAndErrors) {
  const Call call = {"embed", "-m", kTinyModel};
  const Outcome usual = run_tool(call, "\na\n");
  EXPECT_TRUE(usual.err.contains("tokens/s") && !usual.err.contains("debug")) << usual.err;
  for (const Call& quiet : {with({"--quiet"}, call), with(call, {"--quiet"})}) {
    const Outcome outcome = run_tool(quiet, "\na\n");
    EXPECT_EQ(outcome.out, usual.out);
    EXPECT_EQ(outcome.err, "sextant: warning: 1 input blank, with the row kept (line 1)\n");
    EXPECT_TRUE(refused(run_tool(quiet, "\xFF\n"), 1, {"UTF-8"}));
  }
  EXPECT_TRUE(refused(run_tool(with(call, {"--quiet", "--verbose"})), 2, {"--quiet", "--verbose"}));
}

TEST(Call, VerboseAddsThePhasesOfLoading) {
  const Call call = {"embed", "-m", kTinyModel};
  for (const Call& verbose : {with({"--verbose"}, call), with(call, {"--verbose"})}) {
    const std::string said = run_tool(verbose, "a\n").err;
    EXPECT_TRUE(said.starts_with("sextant: debug: ") && said.contains(" s: ") && said.contains("tokens/s")) << said;
  }
}

TEST(Call, NumbersAreDecimal) { EXPECT_EQ(run_tool({"examples", "--count", "010"}).rows().size(), 10); }

}  // namespace sextant::test
