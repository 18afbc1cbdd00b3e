#include <pty.h>
#include <unistd.h>

#include "tool.h"

namespace sextant::test {
namespace {

struct ChatCommand : testing::Test {
  ChatCommand() {
    folder.write("chat_template.jinja",
                 "{% for m in messages %}{% if m.content == 'no' %}{{ raise_exception('not that') }}{% endif %}"
                 "{{ m.role[0] }}:{{ m.content }};{% endfor %}{{ strftime_now('%Y') if dated }}a:");
  }

  Call call(const char* command, const Call& more) const {
    return with({command, "-m", folder.path(), "--max-new-tokens", "4", "--temperature", "1", "--seed", "5"}, more);
  }
  // What `generate` makes of the prompt, as JSON.
  std::string continued(const std::string& prompt) const { return run_tool(call("generate", {prompt, "--json"})).out; }

  TempFolder folder{fixture("models/llama")};
};

TEST_F(ChatCommand, AnswersAnArgumentOrAPipe) {
  EXPECT_EQ(run_tool(call("chat", {"Hi", "--system", "Be", "--json"})).rows().at(0).dump(),
            io::Json::parse(continued("s:Be;u:Hi;a:"), "").dump());
  EXPECT_EQ(run_tool(call("chat", {"--json"}), "1 2\r\n3\r\n").out, continued("u:1 2\n3;a:"));
  EXPECT_EQ(run_tool(call("chat", {"--json", "--encoding", "latin1"}), "caf\xE9").out, continued("u:café;a:"));
  EXPECT_EQ(run_tool(call("chat", {"Hi"})).out, run_tool(call("generate", {"u:Hi;a:"})).out);
  const Call shown = {"Hi", "--show-prompt", "--variables", R"({"dated": true})", "--date", "1999-01-02"};
  EXPECT_EQ(run_tool(call("chat", shown)).out, "u:Hi;1999a:");
}

TEST_F(ChatCommand, AnswersEachConversationOfAFile) {
  const std::string file = folder.write("in.jsonl", R"({"id": 7, "messages": [{"role": "user", "content": "A"}]}
{"messages": [{"role": "system", "content": "B"}, {"role": "user", "content": "C", "name": null}]})");
  const Outcome answers = run_tool(call("chat", {"--input", file, "--system", "S"}));
  EXPECT_EQ(answers.out, "{\"id\":7," + continued("s:S;u:A;a:").substr(1) + continued("s:B;u:C;a:"));
  EXPECT_EQ(run_tool(call("chat", {"--input", file, "--show-prompt"})).rows().at(1)["text"].string(), "s:B;u:C;a:");
}

TEST_F(ChatCommand, NamesTheLineOfABadConversation) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"messages": []})", "one message or more"},
      {R"({"text": "a"})", "no field \"messages\""},
      {R"([{"role": "user", "content": "a"}])", "a bare list"},
      {R"({"messages": [{"role": "User ", "content": "a"}]})", "should be spelled \"user\""},
      {R"({"messages": [{"role": "user"}]})", "messages[0].content"},
      {R"({"messages": [{"role": "user", "content": "a", "tool_calls": [1]}]})", "tool_calls"},
      {R"({"messages": [{"role": "user", "content": "no"}]})", "not that"},
      {R"({"messages": [{"role": "user", "content": ")" + std::string(99, 'x') + "\"}]}", "64"}};
  for (const auto& [line, cause] : cases) {
    const std::string file = folder.write("in.jsonl", R"({"messages": [{"role": "user", "content": "a"}]})"
                                                      "\n" +
                                                          line);
    const Outcome outcome = run_tool(call("chat", {"--input", file}));
    EXPECT_TRUE(refused(outcome, 1, {"line 2", cause}));
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_TRUE(refused(run_tool(call("chat", {"a", "--input", "-"})), 2, {"not both"}));
  EXPECT_TRUE(refused(run_tool(call("chat", {})), 2, {"empty"}));
  EXPECT_TRUE(refused(run_tool(call("chat", {"--input", "-", "--date", "today"})), 2, {"the date"}));
  EXPECT_TRUE(refused(run_tool({"chat", "a", "-m", fixture("models/llama")}), 2, {"no chat template"}));
}

TEST_F(ChatCommand, ConversesAtATerminalAndSurvivesARefusedMessage) {
  int keyboard = 0, terminal = 0;
  ASSERT_EQ(openpty(&keyboard, &terminal, nullptr, nullptr, nullptr), 0);
  const std::string typed = "A\n\nno\n" + std::string(99, 'x') + "\nB\n\x04";
  ASSERT_EQ(write(keyboard, typed.data(), typed.size()), std::ssize(typed));
  const Outcome outcome = run_tool(call("chat", {"--json"}), "", {.input_file = ttyname(terminal)});
  close(keyboard);
  close(terminal);
  const std::string first(outcome.rows().at(0)["text"].string());
  const std::string second = run_tool(call("generate", {"--json"}), "u:A;a:" + first + ";u:B;a:").out;
  EXPECT_EQ(outcome.out, continued("u:A;a:") + second);
  EXPECT_TRUE(outcome.err.contains("not that") && outcome.err.contains("the context holds 64")) << outcome.err;
}

TEST_F(ChatCommand, IsWhatGeneratePointsToWhenTheModelStopsAtOnce) {
  const auto points = [&](const Call& more) {
    return run_tool(call("generate", more), "a\n").err.contains("sextant chat");
  };
  EXPECT_FALSE(points({"a"}));
  folder.write("generation_config.json", R"({"eos_token_id": 0, "sequence_bias": [[[0], 1000]]})");
  EXPECT_TRUE(points({"a"}));
  EXPECT_TRUE(points({"--input", "-"}));
  std::filesystem::remove(folder.path() / "chat_template.jinja");
  EXPECT_FALSE(points({"a"}));
}

}  // namespace
}  // namespace sextant::test
