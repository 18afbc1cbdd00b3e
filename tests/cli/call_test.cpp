#include "tool.h"

namespace sextant::test {

TEST(Call, AWrongOneEndsWithStatus2) {
  EXPECT_TRUE(refused(run_tool({}), 2, {"name a command"}));
  EXPECT_TRUE(refused(run_tool({"embde"}), 2, {"embde", "--help"}));
}

TEST(Call, HelpAndVersionGoToStandardOutput) {
  const Outcome help = run_tool({"--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_TRUE(contains(help.out, "--version"));
  EXPECT_TRUE(run_tool({"--version"}).out.starts_with("sextant 0."));
}

}  // namespace sextant::test
