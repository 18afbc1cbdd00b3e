// Awkward text, and the parts that have no counterpart in the library.
#include <algorithm>
#include <set>

#include "fixtures.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

std::string repeat(std::string_view part, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += part;
  return text;
}

TEST(Encode, RefusesWhatIsNotUtf8AndGoesOn) {
  const auto tokenizer = family("gpt2");
  const Ids before = tokenizer->encode("stars");
  for (const char* bad : {"\xE2\x80", "\x80", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE0\x9F\x80", "\xFF"}) {
    EXPECT_THROW(tokenizer->encode(bad), std::invalid_argument);
    EXPECT_TRUE(test::fails_with([&] { tokenizer->encode(std::string("café au lait") + bad); }, {"UTF-8", "byte 14"}));
  }
  EXPECT_EQ(tokenizer->encode("stars"), before);
}

// At this length a quadratic step would not finish, and a recursive one would overflow the stack.
TEST(Encode, KeepsEveryByteOfALongRun) {
  const std::vector<std::pair<const char*, std::string>> cases = {
      {"gpt2", "a"}, {"llama3", " "}, {"qwen", "\n "}, {"bloom", {'\0'}}, {"llama2", "star"}, {"unigram_bytes", "北"}};
  for (const auto& [name, part] : cases) {
    const auto tokenizer = family(name);
    const std::string text = "x" + repeat(part, 300'000 / part.size()) + "x";
    EXPECT_TRUE(tokenizer->decode(tokenizer->encode(text), true) == text) << name;
  }
}

TEST(Encode, OrdersALongRunOfMarks) {
  const auto tokenizer = family("modernbert");
  const std::string text = "x" + repeat("\u0301\u0323", 100'000);
  EXPECT_TRUE(tokenizer->decode(tokenizer->encode(text), true) ==
              "x" + repeat("\u0323", 100'000) + repeat("\u0301", 100'000));
}

TEST(Encode, GivesOneUnknownTokenForAMegabyteOfOneLetter) {
  const auto tokenizer = family("bert");
  EXPECT_EQ(tokenizer->encode(repeat("a", 1'000'000)), tokenizer->encode("<unk>"));
}

TEST(Encode, LowersTheTextFirstOnRequest) {
  const auto lowering = family("smollm2", true), plain = family("smollm2");
  EXPECT_EQ(lowering->encode("MÜLLER Stars"), plain->encode("müller stars"));
  EXPECT_EQ(lowering->description(), "Lowercase, Digits, ByteLevel, BPE");
}

TEST(HashedWords, DependOnTheLoweredWordAlone) {
  const auto tokenizer = Tokenizer::hashed_words(1000);
  const Ids ids = tokenizer->encode("A cat,  a CAT 猫");
  ASSERT_EQ(ids.size(), 6);
  EXPECT_EQ(ids, Ids({ids[0], ids[1], ids[2], ids[0], ids[1], ids[5]}));
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 4);
  EXPECT_EQ(tokenizer->wrap(ids).ids, ids);
  EXPECT_EQ(tokenizer->size(), 1000);
  EXPECT_EQ(tokenizer->decode(Ids{7, 999}, true), "<7> <999>");
  EXPECT_THROW(Tokenizer::hashed_words(0), std::invalid_argument);
}

TEST(HashedWords, ReachEveryIdAndNoOther) {
  std::string text;
  for (int word = 0; word < 2000; ++word) text += fmt::format("w{} ", word);
  const Ids ids = Tokenizer::hashed_words(50)->encode(text);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 50);
  EXPECT_EQ(std::ranges::min(ids), 0);
  EXPECT_EQ(std::ranges::max(ids), 49);
}

TEST(TakeCharacters, HoldsBackOnlyWhatCanStillBecomeACharacter) {
  struct Case {
    std::string bytes, taken, left, flushed;
  };
  for (const auto& [bytes, taken, left, flushed] : std::vector<Case>{
           {"a€", "a€", "", "a€"},
           {"a\xF0\x9F\x9A", "a", "\xF0\x9F\x9A", "a\uFFFD"},
           {"\xE2\x82z", "\uFFFDz", "", "\uFFFDz"},
           {"\xED\xA0", "\uFFFD\uFFFD", "", "\uFFFD\uFFFD"},
           {"\x80\xC3", "\uFFFD", "\xC3", "\uFFFD\uFFFD"},
       }) {
    std::string pending = bytes, text;
    take_characters(pending, text, false);
    EXPECT_EQ(text, taken);
    EXPECT_EQ(pending, left);
    take_characters(pending, text, true);
    EXPECT_EQ(text, flushed);
    EXPECT_EQ(pending, "");
  }
}

}  // namespace
}  // namespace sextant::tokenizer
