// Which files are read, and which are refused.
#include "fixtures.h"

namespace sextant::tokenizer {
namespace {

TEST(Load, PrefersTokenizerJsonAndIsNullWithNoFile) {
  const test::TempFolder folder;
  folder.write("config.json", "{}");
  const auto load = [&] { return Tokenizer::load(io::Repository(folder.path())); };
  EXPECT_EQ(load(), nullptr);
  folder.write("vocab.txt", "[UNK]\na\n");
  folder.write("tokenizer.json", R"({"truncation": {"max_length": 1}, "padding": {"strategy": {"Fixed": 9}},
                                     "model": {"vocab": {"a": 0, "b": 1, "ab": 5}, "merges": ["a b"]}})");
  EXPECT_EQ(load()->source(), "tokenizer.json");
  EXPECT_EQ(load()->wrap(load()->encode("aab")).ids, Ids({0, 5}));
  EXPECT_EQ(load()->size(), 6);
  EXPECT_EQ(load()->token(3), "");
}

TEST(Load, ReadsVocabTxtAsEditorsSaveIt) {
  for (const char* lines : {"a\n[UNK]\n[CLS]\n[SEP]\n[PAD]\n[MASK]\nb", "a\r[UNK]\r[CLS]\r[SEP]\r[PAD]\r[MASK]\rb\r",
                            "\uFEFFa\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[PAD]\r\n[MASK]\r\nb\r\n\r\n"}) {
    const test::TempFolder folder;
    folder.write("vocab.txt", lines);
    const auto tokenizer = Tokenizer::load(io::Repository(folder.path()));
    EXPECT_EQ(tokenizer->wrap(tokenizer->encode("A b c")).ids, Ids({2, 0, 6, 1, 3}));
    EXPECT_EQ(tokenizer->size(), 7);
    EXPECT_EQ(tokenizer->description(), "BertNormalizer, BertPreTokenizer, WordPiece");
  }
}

TEST(Load, T5MakesNoTokenOfALastLineBreak) {
  const test::TempFolder folder;
  folder.write("config.json", R"({"model_type": "t5"})");
  folder.write("tokenizer.json", R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
                                     "model": {"vocab": [["<unk>", 0], ["▁", -1], ["▁a", -1]], "unk_id": 0}})");
  EXPECT_EQ(Tokenizer::load(io::Repository(folder.path()))->encode("a a \n"), Ids({2, 2}));
}

TEST(Load, RefusesABadVocabTxt) {
  const test::TempFolder folder;
  const auto load = [&] { Tokenizer::load(io::Repository(folder.path())); };
  folder.write("vocab.txt", "");
  EXPECT_TRUE(test::fails_with(load, {"vocab.txt", "empty"}));
  std::filesystem::resize_file(folder.path() / "vocab.txt", (256 << 20) + 1);
  EXPECT_TRUE(test::fails_with(load, {"vocab.txt", "over the limit"}));
  folder.write("vocab.txt", "[UNK]\ncaf\xE9\n");
  EXPECT_TRUE(test::fails_with(load, {"vocab.txt", "line 2", "UTF-8"}));
  folder.write("vocab.txt", "a\n");
  EXPECT_TRUE(test::fails_with(load, {"vocab.txt", "[UNK]", "not in the vocabulary"}));
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  EXPECT_TRUE(test::fails_with(load, {"tokenizer_config.json", "BertJapaneseTokenizer", "not supported"}));
}

TEST(Load, NamesWhatItRefusesAndWhere) {
  struct Case {
    const char *members, *place, *problem;
  };
  for (
      const Case& each : std::initializer_list<Case>{
          {R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]})", "normalizers[0].type", "Nmt"},
          {R"("normalizer": {"type": "Sequence"})", "normalizers", "missing"},
          {R"("pre_tokenizer": {"type": "UnicodeScripts"})", "pre_tokenizer.type", "UnicodeScripts"},
          {R"("post_processor": {"type": "Mystery"})", "post_processor.type", "Mystery"},
          {R"("decoder": {"type": "CTC"})", "decoder.type", "CTC"},
          {R"("model": {"type": "Mystery"})", "model.type", "Mystery"},
          {R"("model": null)", "model.vocab", "no tokens"},
          {R"("model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1})", "model.dropout", "not supported"},
          {R"("model": {"vocab": {"a": 0}, "merges": [], "end_of_word_suffix": "</w>"})", "suffix", "not supported"},
          {R"("model": {"vocab": {"a": 4000000000}, "merges": []})", "model.vocab.a", "4000000000"},
          {R"("model": {"vocab": {"a": -1}, "merges": []})", "model.vocab.a", "-1"},
          {R"("model": {"vocab": {"a": 0, "b": 0}, "merges": []})", "model.vocab.b", "as does \"a\""},
          {R"("model": {"vocab": {"a": 0}, "merges": ["a b"]})", "merges[0]", "\"b\""},
          {R"("model": {"vocab": {"a": 0}, "merges": [["a", "a"]]})", "merges[0]", "\"aa\""},
          {R"("model": {"vocab": {"a": 0}, "merges": ["a"]})", "merges[0]", "two tokens"},
          {R"("model": {"vocab": {"a": 0}, "unk_token": "?"})", "unk_token", "not in the vocabulary"},
          {R"("model": {"vocab": [["a", 0]], "unk_id": 1})", "unk_id", "names no token"},
          {R"("model": {"vocab": [["a"]]})", "vocab[0]", "score"},
          {R"("added_tokens": [{"id": 99999999999, "content": "b"}])", "added_tokens[0].id", "99999999999"},
          {R"("post_processor": {"type": "BertProcessing", "cls": ["a", 0], "sep": ["b", 1]})", "sep[1]", "no token"},
          {R"("post_processor": {"type": "TemplateProcessing", "single": []})", "single", "sequence A"},
          {R"("post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "b", "type_id": 0}}]})",
           "single[0]", "special tokens"},
          {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "/P///wAA"})", "charsmap", "trie"},
          {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "?"})", "charsmap", "base64"},
          {R"("normalizer": {"type": "StripAccents"},
               "pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"})",
           "prepend_scheme", "after these steps"},
          {R"("pre_tokenizer": {"type": "Metaspace", "replacement": ""})", "replacement", "one character"},
          {R"("pre_tokenizer": {"type": "Split", "pattern": {"String": ""}})", "pattern.String", "empty"},
          {R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a"}})", "pattern.Regex", "parenthesis"},
          {R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[a-z&&[^b]]"}})", "pattern.Regex", "&&"},
          {R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a{1,3}+"}})", "pattern.Regex", "}+"},
      }) {
    const std::string file = fmt::format(R"({{"model": {{"vocab": {{"a": 0}}, "merges": []}}, {}}})", each.members);
    EXPECT_TRUE(test::fails_with([&] { parse(file); }, {"tokenizer.json", each.place, each.problem})) << each.members;
  }
}

TEST(Encode, StopsAPatternThatRunsAway) {
  const auto tokenizer = parse(R"({"model": {"vocab": {"a": 0}, "merges": []},
                                   "pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a|aa)+$"}}})");
  EXPECT_TRUE(test::fails_with([&] { tokenizer->encode(std::string(80, 'a') + "b"); }, {"(a|aa)+$", "limit"}));
}

}  // namespace
}  // namespace sextant::tokenizer
