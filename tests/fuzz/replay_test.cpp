// Replays the kept cases. Those named good-* must be accepted, and the rest refused.
#include "targets.h"

namespace sextant::fuzz {
namespace {

void replay(Target target, const std::string& name) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(SEXTANT_FUZZ_CASES) / name)) {
    SCOPED_TRACE(entry.path().string());
    const std::string bytes = test::read_file(entry.path());
    if (entry.path().filename().string().starts_with("good-")) {
      EXPECT_NO_THROW(target(bytes));
    } else {
      EXPECT_FALSE(accepts(target, bytes));
    }
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Replay, Safetensors) { replay(safetensors, "safetensors"); }
TEST(Replay, TorchFile) { replay(torch_file, "torch_file"); }
TEST(Replay, Npy) { replay(npy, "npy"); }
TEST(Replay, Csv) { replay(csv, "csv"); }
TEST(Replay, Jsonl) { replay(jsonl, "jsonl"); }
TEST(Replay, Tokens) { replay(tokens, "tokens"); }
TEST(Replay, Config) { replay(config, "config"); }
TEST(Replay, ChatTemplate) { replay(chat_template, "chat_template"); }
TEST(Replay, SentencePiece) { replay(sentencepiece, "sentencepiece"); }
TEST(Replay, Request) { replay(request, "request"); }
TEST(Replay, Spec) { replay(spec, "spec"); }
TEST(Replay, TokenizerJson) { replay(tokenizer_json, "tokenizer_json"); }

}  // namespace
}  // namespace sextant::fuzz
