// The tasks. `sextant examples` hands them to the trainer and `sextant compare` tests on them, so that they are drawn
// or read here alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sextant::cli {

/// A text and its label, or a prompt and its answer.
struct Example {
  std::string text, label;
  size_t line = 0;  ///< in its file; 0 if it was drawn
};

inline std::pair<const char*, const char*> example_keys(bool has_prompts) {
  return {has_prompts ? "prompt" : "text", has_prompts ? "answer" : "label"};
}

/// Training and testing draw from separate streams, whatever their seeds.
enum class Purpose { training, testing };

struct Draw {
  int length = 0;  ///< in words, at least 2; or in digits
  int count = 0;
  uint32_t seed = 0;
  Purpose purpose = Purpose::testing;
};

/// `task` is "first", "next", "copy", "reverse" or "add". The examples are the same on every platform.
std::vector<Example> draw_examples(std::string_view task, const Draw& draw);

bool has_prompts(std::string_view task);

/// The accuracy of a guess. For "first" and "next" that is the best that a bag of words can do, and otherwise that of
/// always giving the commonest answer.
double chance_of(std::string_view task, const std::vector<Example>& examples);

/// What a task asks, for people. It also knows "text" and "data".
std::string_view task_question(std::string_view task);

struct ExampleFile {
  std::string name;
  bool has_prompts = false;
  std::vector<Example> examples;
};

/// JSON Lines, whose first row decides which pair of keys all must have.
ExampleFile read_examples(const std::filesystem::path& path);

}  // namespace sextant::cli
