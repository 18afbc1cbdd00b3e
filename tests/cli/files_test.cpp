// Several files, compressed ones, other encodings, and going on past bad records.
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <cmath>

#include "records/decoded_bytes.h"
#include "tool.h"

namespace sextant::test {
namespace {

using namespace std::string_literals;

std::string as_gzip(const std::string& text) {
  const TempFolder folder;
  gzFile file = gzopen((folder.path() / "packed").c_str(), "wb1");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_file(folder.path() / "packed");
}

std::string as_zstd(const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int time = 0; time < times; ++time) all += text;
  return all;
}

std::string decoded(std::string_view file, const std::string& encoding = "", size_t step = 1 << 20) {
  cli::MemoryBytes raw(file, step);
  cli::DecodedBytes bytes(raw, "in", encoding);
  std::string text, block(1000, '\0');
  while (const size_t count = bytes.read(block)) text.append(block, 0, count);
  return text;
}

TEST(Decoding, GivesTheTextHoweverTheBytesArrive) {
  const std::string text = repeated("café €1 😀\n", 500);
  const std::string utf16 = "\xFF\xFE"s + repeated("c\0a\0f\0\xE9\0 \0\xAC\x20\x31\0 \0\x3D\xD8\0\xDE\n\0"s, 500);
  for (const size_t step : {1, 7, 100'000}) {
    for (const auto pack : {as_gzip, as_zstd}) {
      EXPECT_TRUE(decoded(pack(text) + pack("") + pack("end"), "", step) == text + "end");
      EXPECT_TRUE(decoded(pack(utf16), "utf-16", step) == text);
    }
    EXPECT_EQ(decoded(as_gzip("a") + "\0\0"s + as_gzip("b") + std::string(512, '\0'), "", step), "ab");  // as Python
    EXPECT_EQ(decoded("caf\xE9 \x80", "windows-1252", step), "café €");
    EXPECT_EQ(decoded("Hoa", "windows-1258", step), "Hoa");  // iconv holds the last letter back
    EXPECT_EQ(decoded("PAR1 is a gene", "", step), "PAR1 is a gene");
  }
}

TEST(Decoding, RefusesAFileThatIsCutOrDamaged) {
  for (const std::string& packed : {as_gzip("one\ntwo\n"), as_zstd("one\ntwo\n")}) {
    for (size_t size = 4; size < packed.size(); ++size) {
      EXPECT_TRUE(fails_with([&] { decoded(packed.substr(0, size)); }, {"in: ", "cut short"})) << size;
    }
    EXPECT_TRUE(fails_with([&] { decoded(packed + "and more"); }, {"in: ", "damaged"}));
  }
}

class TheirFiles : public testing::Test {
 protected:
  Outcome embed(const Call& more, std::string_view input = "") const {
    return run_tool(with({"embed", "-m", kTinyModel}, more), input);
  }
  std::string vector_of(const std::string& text) const {
    return embed({"--field", "text"}, "{\"text\":" + io::json_string(text) + "}").rows().at(0)["embedding"].dump();
  }
  // Each row as "file:line", without the folder.
  std::string places(const Outcome& outcome) const {
    std::string all;
    for (const io::Json& row : outcome.rows()) {
      all += fmt::format("{}:{} ", row["file"].string().substr(root.size()), row["line"].integer());
    }
    return all;
  }

  TempFolder folder;
  std::string root = folder.path().string() + "/";
};

TEST_F(TheirFiles, FilesAndFoldersKeepTheirOrderFormatsAndPlaces) {
  folder.write("docs/b.csv.gz", as_gzip("id,text\nk,two\n"));
  folder.write("docs/a/deep.JSONL.zst", as_zstd("\n{\"text\":\"one\"}\n"));
  folder.write("docs/.git/config", "hidden");
  const Outcome outcome = embed({folder.write("z.txt", "x\ny"), root + "docs"});
  EXPECT_EQ(places(outcome), "z.txt:1 z.txt:2 docs/a/deep.JSONL.zst:2 docs/b.csv.gz:2 ");
  EXPECT_EQ(outcome.rows().at(2)["embedding"].dump(), vector_of("one"));
  EXPECT_EQ(outcome.rows().at(3)["id"].string(), "k");
  EXPECT_EQ(embed({folder.write("c.csv.zstd", as_zstd("id,text\nk,two\n"))}).rows().at(0)["id"].string(), "k");
  EXPECT_TRUE(refused(run_tool({"tokenize", "-o", root + "ids.txt.gz"}), 2, {"not compressed"}));
  EXPECT_FALSE(embed({root + "z.txt"}).rows().at(0).has("file"));

  for (int run = 0; run < 2; ++run) EXPECT_EQ(embed({root + "docs", "-o", root + "out.npy"}).status, 0);
  EXPECT_EQ(places({.out = read_file(root + "out.ids.jsonl")}), "docs/a/deep.JSONL.zst:2 docs/b.csv.gz:2 ");
  EXPECT_TRUE(refused(embed({root + "docs", "-o", root + "docs/a/out.npy"}), 2, {"may not be in the folder"}));
  const std::string second = folder.write("second.jsonl", "{\"text\":\"x\"}\n");
  EXPECT_TRUE(refused(embed({root + "z.txt", second, "-o", second}), 2, {"may not be the input"}));
  EXPECT_TRUE(
      refused(embed({root + "z.txt", folder.write("bad.txt", "x\n\xFF")}), 1, {"bad.txt, line 2", "--encoding"}));
}

TEST_F(TheirFiles, WholeTakesEachFileAsOneText) {
  folder.write("a.csv", "\xEF\xBB\xBFone,\r\n\r\n\"two\r\n\r\n");
  folder.write("b.md", "");
  folder.write("c.pdf", "%PDF-1.7");
  folder.write("d.txt", "x\ncaf\xE9");
  EXPECT_TRUE(refused(embed({folder.path(), "--whole"}), 1, {"c.pdf: this is a PDF"}));
  const Outcome outcome = embed({folder.path(), "--whole", "--on-error", "skip"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(places(outcome), "a.csv:1 b.md:1 c.pdf:1 d.txt:2 ");
  EXPECT_EQ(outcome.rows().at(0)["embedding"].dump(), vector_of("one,\n\n\"two"));
  EXPECT_TRUE(outcome.rows().at(2)["error"].string().starts_with("this is a PDF"));
}

TEST_F(TheirFiles, WhatIsNotUtf8TextIsNamedEvenWhenSkipping) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"PAR1\x15\x04\n", "Parquet"},
                                                                  {"PK\3\4\x14\n", "Excel"},
                                                                  {"\x89PNG\r\n\x1A\n", "image"},
                                                                  {"\xD0\xCF\x11\xE0\xA1\xB1", "Excel"},
                                                                  {"\xFF\xFEx\0\n\0"s, "--encoding utf-16"},
                                                                  {"x\0y\0\n\0"s, "--encoding utf-16le"}};
  for (const auto& [bytes, name] : cases) EXPECT_TRUE(refused(embed({"--on-error", "skip"}, bytes), 1, {name}));
  EXPECT_TRUE(refused(embed({folder.write("in.parquet", cases[0].first), "--field", "body"}), 1, {"Parquet"}));
  EXPECT_TRUE(refused(embed({"--encoding", "latin1"}, "\xEF\xBB\xBFx"), 1, {"--encoding utf-8"}));
  EXPECT_TRUE(refused(embed({"--encoding", "klingon"}), 2, {"klingon", "iconv -l"}));
  // Half a surrogate pair spoils its own line and no other.
  const Outcome outcome = embed({"--encoding", "utf-16le", "--on-error", "skip"}, "\x3D\xD8\n\0\xE9\0\n\0"s);
  EXPECT_TRUE(outcome.rows().at(0)["error"].string().contains("not utf-16le"));
  EXPECT_EQ(outcome.rows().at(1)["embedding"].dump(), vector_of("é"));
}

TEST_F(TheirFiles, AFileThatUnpacksPastTheLimitIsRefused) {
  const std::string gigabyte = repeated(as_zstd(repeated(std::string(4095, 'x') + "\n", 1 << 14)), 1 << 4);
  EXPECT_TRUE(refused(embed({folder.write("in.zst", gigabyte)}), 1, {"in.zst: it unpacks past the limit"}));
  EXPECT_TRUE(
      refused(embed({folder.write("in.gz", as_gzip(repeated(" \n\n", 100'000)))}), 1, {"blank lines", "limit"}));
}

TEST_F(TheirFiles, ACompressedPipeIsAnsweredAsItArrives) {
  Tool tool({"embed", "-m", kTinyModel, "--encoding", "latin1"});
  for (const char* line : {"a\n", "\n", "\xE9\n"}) {
    tool.send(as_gzip(line));
    EXPECT_TRUE(tool.receive().contains("embedding"));
  }
  EXPECT_EQ(tool.finish().status, 0);
}

TEST_F(TheirFiles, RowsPipeIntoTheNextCommand) {
  const std::string row = "{\"id\":1,\"text\":\"a\"}\n";
  EXPECT_EQ(embed({}, row).rows().at(0)["embedding"].dump(), vector_of("a"));
  EXPECT_EQ(embed({"--format", "text"}, row).rows().at(0)["embedding"].dump(), vector_of(row));
  const Outcome after_bad = embed({"--on-error", "skip"}, R"({"file":"a.md","line":4,"error":"cut"})"
                                                          "\n" +
                                                              row);
  EXPECT_EQ(after_bad.rows().at(0)["error"].string(), "an earlier command skipped line 4 of \"a.md\": cut");
  EXPECT_EQ(after_bad.rows().at(1)["embedding"].dump(), vector_of("a"));
  EXPECT_TRUE(refused(run_tool({"generate", "-m", fixture("models/llama")}, row), 1, {"--format text"}));
}

TEST_F(TheirFiles, ABadRecordKeepsItsRow) {
  const std::string file = folder.write("in.jsonl", R"({"text": "a"}
{"id": 7, "body": "b"}
{"text": "past the limit of the model's length"}
{"text": "d", "score": NaN}
)");
  const Call skip = {file, "--max-tokens", "6", "--long", "error", "--on-error", "skip"};
  EXPECT_TRUE(refused(embed({file}), 1, {"line 2"}));
  const Outcome outcome = embed(with(skip, {"--quiet"}));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(outcome.err.contains("line 2: there is no field") && outcome.err.contains("line 3: it has"));
  const std::vector<io::Json> rows = outcome.rows();
  ASSERT_EQ(rows.size(), 4);
  EXPECT_TRUE(rows[1].dump().starts_with(R"({"id":7,"line":2,"error":"there is no field)"));
  EXPECT_TRUE(rows[2].has("error"));
  EXPECT_EQ(rows[3]["embedding"].dump(), vector_of("d"));

  for (int run = 0; run < 2; ++run) EXPECT_EQ(embed(with(skip, {"-o", root + "out.npy"})).status, 3);
  const std::string array = read_file(root + "out.npy");
  std::vector<float> values(4 * 16);
  array.copy(reinterpret_cast<char*>(values.data()), 4 * values.size(), array.size() - 4 * values.size());
  EXPECT_TRUE(array.contains("(4, 16)"));
  for (size_t at = 0; at < values.size(); ++at) EXPECT_EQ(std::isnan(values[at]), at >= 16 && at < 48);
  EXPECT_TRUE(Outcome{.out = read_file(root + "out.ids.jsonl")}.rows().at(2).has("error"));
  EXPECT_EQ(embed({"--on-error", "skip"}, "a\n").status, 0);
  EXPECT_TRUE(refused(embed({}, R"({"text": "a", "n": 1e999, "score": NaN})"), 1, {"too large"}));

  const Call rerank = {"rerank", "a", "-m", fixture("models/bert-reranker"), "--top", "5", "--on-error", "skip"};
  const std::vector<io::Json> best = run_tool(rerank, "\xFF\nb\n").rows();
  ASSERT_EQ(best.size(), 1);
  EXPECT_EQ(best[0]["index"].integer(), 1);
}

TEST_F(TheirFiles, SuchAJobResumesAndRemembersItsBadRecords) {
  folder.write("in/a.txt.gz", as_gzip("\xFF\n" + repeated("a cat\n", 99)));
  folder.write("in/b.txt.zst", as_zstd(repeated("a dog\n", 900)));
  const Call call = {"embed", root + "in", "-m", kTinyModel, "--threads", "1", "--on-error", "skip", "-o"};
  const auto run = [&](const char* name, size_t room = 0) {
    return run_tool(with(call, {root + name}), "", {.file_size_limit = room});
  };
  EXPECT_EQ(run("whole.npy").status, 3);
  EXPECT_EQ(run("out.npy", 40'000).status, 1);
  const Outcome resumed = run("out.npy");
  EXPECT_EQ(resumed.status, 3);
  EXPECT_TRUE(resumed.err.contains("resuming after") && resumed.err.contains("a.txt.gz:1)")) << resumed.err;
  EXPECT_TRUE(read_file(root + "out.npy") == read_file(root + "whole.npy"));
  EXPECT_TRUE(read_file(root + "out.ids.jsonl") == read_file(root + "whole.ids.jsonl"));

  run("out.npy", 40'000);
  std::filesystem::rename(root + "in/a.txt.gz", root + "in/another.txt.gz");  // the rows hold the name
  EXPECT_TRUE(run("out.npy").err.contains("the input has changed"));
}

}  // namespace
}  // namespace sextant::test
