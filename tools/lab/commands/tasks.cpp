#include "tasks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <random>
#include <span>
#include <sstream>
#include <stdexcept>

#include "io/file.h"
#include "io/json.h"
#include "records/decoded_bytes.h"

namespace sextant::cli {
namespace {

using Words = std::vector<std::string_view>;

// The animals come first, and the marker last.
constexpr auto kTaskWords = std::to_array<std::string_view>(
    {"cat",   "mouse", "dog",    "fox",    "hen",   "owl",   "goat", "frog", "a",       "the",   "one",
     "big",   "small", "old",    "young",  "black", "white", "grey", "ran",  "walked",  "crept", "sat",
     "stood", "hid",   "jumped", "waited", "far",   "just",  "then", "soon", "quietly", "behind"});
constexpr size_t kAnimals = 8;
constexpr std::string_view kMarker = kTaskWords.back();

// The standard distributions differ between libraries; the generator itself does not.
size_t below(size_t limit, std::mt19937_64& random) { return random() % limit; }

std::pair<size_t, size_t> two_below(size_t limit, std::mt19937_64& random) {
  const size_t one = below(limit, random);
  return {one, (one + 1 + below(limit - 1, random)) % limit};
}

Words random_words(std::span<const std::string_view> choices, int length, std::mt19937_64& random) {
  Words words(length);
  for (auto& word : words) word = choices[below(choices.size(), random)];
  return words;
}

Example example_of(const Words& words, size_t answer) {
  return {fmt::to_string(fmt::join(words, " ")), std::string(words[answer])};
}

// Each text comes with its twin, in which the animals change places: a bag of words gets at most one of the two right.
void add_first_animal(int length, std::mt19937_64& random, std::vector<Example>& examples) {
  Words words = random_words(std::span(kTaskWords).subspan(kAnimals), length, random);
  const auto [here, there] = two_below(words.size(), random);
  const auto [animal, other] = two_below(kAnimals, random);
  words[here] = kTaskWords[animal];
  words[there] = kTaskWords[other];
  examples.push_back(example_of(words, std::min(here, there)));
  std::swap(words[here], words[there]);
  examples.push_back(example_of(words, std::min(here, there)));
}

void add_next_word(int length, std::mt19937_64& random, std::vector<Example>& examples) {
  Words words = random_words(std::span(kTaskWords).first(kTaskWords.size() - 1), length, random);
  const size_t marker = below(words.size() - 1, random);
  words[marker] = kMarker;
  examples.push_back(example_of(words, marker + 1));
}

std::string random_digits(int length, std::mt19937_64& random) {
  std::string digits(length, '0');
  for (char& digit : digits) digit = static_cast<char>('0' + below(10, random));
  return digits;
}

void add_copy(int length, std::mt19937_64& random, std::vector<Example>& examples) {
  const std::string digits = random_digits(length, random);
  examples.push_back({digits, digits});
}

void add_reverse(int length, std::mt19937_64& random, std::vector<Example>& examples) {
  const std::string digits = random_digits(length, random);
  examples.push_back({digits, {digits.rbegin(), digits.rend()}});
}

// Every number has its lowest digit first, and the sum ends in the last carry: 57 + 68 = 125 is "75+86" and "521".
void add_sum(int length, std::mt19937_64& random, std::vector<Example>& examples) {
  const std::string one = random_digits(length, random), other = random_digits(length, random);
  std::string sum;
  int carry = 0;
  for (int at = 0; at <= length; ++at, carry /= 10) {
    if (at < length) carry += one[at] - '0' + other[at] - '0';
    sum += static_cast<char>('0' + carry % 10);
  }
  examples.push_back({one + "+" + other, sum});
}

struct Task {
  std::string_view name, question;
  void (*add)(int length, std::mt19937_64& random, std::vector<Example>& examples) = nullptr;
  bool has_prompts = false;
};
constexpr auto kTasks = std::to_array<Task>({{"first", "which of two animals comes first?", add_first_animal},
                                             {"next", "which word follows \"behind\"?", add_next_word},
                                             {"copy", "repeat the digits", add_copy, true},
                                             {"reverse", "repeat the digits from the last", add_reverse, true},
                                             {"add", "add two numbers", add_sum, true},
                                             {"text", "which byte comes next?"},
                                             {"data", "the examples of a file"}});

const Task& find_task(std::string_view name) {
  const auto task = std::ranges::find(kTasks, name, &Task::name);
  if (task == kTasks.end()) throw std::invalid_argument(fmt::format("there is no task \"{}\"", name));
  return *task;
}

double share_of_commonest(const std::vector<std::string>& items) {
  std::map<std::string_view, double> counts;
  double most = 0;
  for (const std::string& item : items) most = std::max(most, ++counts[item]);
  return most / items.size();
}

/// A number or a truth value stands for its JSON.
std::string field_text(const io::Json& row, std::string_view key) {
  const io::Json field = row[key];
  const bool is_scalar = field && !field.is_string() && !field.is_array() && !field.is_object();
  return is_scalar ? field.dump() : std::string(field.string());
}

}  // namespace

std::vector<Example> draw_examples(std::string_view task, const Draw& draw) {
  const Task& chosen = find_task(task);
  if (chosen.add == nullptr) throw std::invalid_argument(fmt::format("the task {} reads a file", task));
  if (draw.length < 2 && !chosen.has_prompts) throw std::invalid_argument("an example needs at least 2 words");

  std::seed_seq seeds{draw.seed, static_cast<uint32_t>(draw.length), static_cast<uint32_t>(draw.purpose)};
  std::mt19937_64 random(seeds);
  std::vector<Example> examples;
  while (std::ssize(examples) < draw.count) chosen.add(draw.length, random, examples);
  examples.resize(draw.count);
  return examples;
}

bool has_prompts(std::string_view task) { return find_task(task).has_prompts; }

double chance_of(std::string_view task, const std::vector<Example>& examples) {
  if (task == "first") return 0.5;
  std::vector<std::string> answers;
  double right = 0;
  for (const Example& example : examples) {
    answers.push_back(example.label);
    if (task != "next") continue;
    std::istringstream text(example.text);
    std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    std::erase(words, kMarker);
    right += share_of_commonest(words);
  }
  return task == "next" ? right / examples.size() : share_of_commonest(answers);
}

std::string_view task_question(std::string_view task) { return find_task(task).question; }

ExampleFile read_examples(const std::filesystem::path& path) {
  const std::string contents = io::File(path).contents();
  MemoryBytes raw(contents);
  const bool is_utf16 = contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF");  // there is no --encoding
  DecodedBytes bytes(raw, path.string(), is_utf16 ? "utf-16" : "");
  Lines lines(bytes, path.string());
  ExampleFile file{.name = path.string()};
  for (std::string_view line; lines.next(line);) {
    line = trimmed(line);
    if (line.empty()) continue;
    if (!line.starts_with('{') || line == "{") lines.fail("JSON Lines has one whole object on each line");
    const io::Json row = io::Json::parse(line, lines.place(lines.number()));
    if (file.examples.empty()) {
      file.has_prompts = row.has("prompt") && row.has("answer");
      if (!file.has_prompts && !(row.has("text") && row.has("label"))) {
        lines.fail(R"(an example needs "prompt" and "answer", or "text" and "label")");
      }
    }
    const auto [question, answer] = example_keys(file.has_prompts);
    std::string text = field_text(row, question), label = field_text(row, answer);
    // 1.0 is the class 1: pandas writes a column of whole numbers so, once it has had a gap.
    if (!file.has_prompts && row[answer].is_number() && label.ends_with(".0")) label.resize(label.size() - 2);
    if (text.find_first_not_of(" \t\r\n") == std::string::npos) row[question].fail("is blank");
    file.examples.emplace_back(std::move(text), std::move(label), lines.number());
  }
  if (file.examples.empty()) throw std::runtime_error(file.name + " holds no example");
  return file;
}

}  // namespace sextant::cli
