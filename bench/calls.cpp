// Times one feature through the C++ interface, and prints one JSON row.
//
//   bench_calls FEATURE MODEL FILE [key=value...]
//
// FILE has one text a line, and FEATURE is one of those in call() below. For rerank, the first line is the query.
// FEATURE may also be perplexity or generate, which take the file as one text. The keys, with their defaults:
//   precision=int8 threads=0 positional=native max_tokens=0 lines=all repeats=3
//   batch=all   inputs in each call        callers=1   threads that share the calls
//   prompt=16   tokens in each prompt      new=128     tokens to generate      prompts=1      beams=1
//   given=whole or given=fractions gives each input positions of its own, at random below its length
//   values=FILE keeps the results there, as bare floats    paced=1 times it again for each line of standard input
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <ranges>
#include <thread>

#include "sextant/text.h"

namespace {

using namespace sextant;

class Arguments {
 public:
  explicit Arguments(std::span<char*> words) {
    for (const std::string word : words) values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  std::string text(const std::string& key, const std::string& fallback) const {
    return values_.contains(key) ? values_.at(key) : fallback;
  }
  int number(const std::string& key, int fallback) const { return std::stoi(text(key, std::to_string(fallback))); }

 private:
  std::map<std::string, std::string> values_;
};

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double best_seconds(const Arguments& arguments, const std::function<void()>& work) {
  double best = seconds(work);
  for (int i = 1; i < arguments.number("repeats", 3); ++i) best = std::min(best, seconds(work));
  return best;
}

size_t total(const auto& items, auto count) {
  return std::ranges::fold_left(items | std::views::transform(count), size_t{0}, std::plus());
}

// Returns the number of tokens that it read or wrote.
size_t call(const Model& model, const std::string& feature, const std::string& query, const Inputs& inputs,
            const Arguments& arguments, Array& values) {
  const auto keep = [&](Result result) {
    values = std::move(result.values);
    return total(result.lengths, &Length::tokens);
  };
  const auto write = [&](const Inputs& prompts) {
    const GenerateOptions options{.max_new_tokens = arguments.number("new", 128),
                                  .ignore_end_tokens = true,
                                  .beams = arguments.number("beams", 1)};
    return total(model.generate(prompts, options), [](const Generation& made) { return made.tokens.size(); });
  };
  if (feature == "embed") return keep(model.embed(inputs));
  if (feature == "forward") return keep(model.forward(inputs));
  if (feature == "classify") return keep(model.classify(inputs));
  if (feature == "rerank") return keep(model.rerank(query, inputs));
  if (feature == "labels") return keep(zero_shot(model, inputs, {"sport", "science"}));
  if (feature == "entities") return total(find_entities(model, inputs), &Entities::tokens);
  if (feature == "split")
    return total(split(model, inputs), [](const auto& parts) { return total(parts, &Part::tokens); });
  if (feature == "tokenize") return total(model.tokenize(inputs), std::ranges::size);
  if (feature == "offsets")
    return total(model.tokenizer().tokens(inputs), [](const Tokens& text) { return text.ids.size(); });
  if (feature == "complete") return write(inputs);
  if (feature != "chat") throw std::invalid_argument("no such feature: " + feature);
  Inputs prompts;
  for (const Input& input : inputs) prompts.push_back(model.chat_prompt({{"user", input.text}}));
  return write(prompts);
}

std::string time_inputs(const Model& model, const std::string& feature, std::span<const std::string> lines,
                        const Arguments& arguments) {
  const std::string query = lines.front();
  if (feature == "rerank") lines = lines.subspan(1);
  std::vector<Inputs> calls;
  std::mt19937 random;
  for (const std::string& line : lines) {
    if (calls.empty() || std::ssize(calls.back()) == arguments.number("batch", -1)) calls.emplace_back();
    Input& input = calls.back().emplace_back(line);
    const std::string given = arguments.text("given", "");
    if (given.empty()) continue;
    input = model.tokenize({input})[0];
    const size_t length = std::min<size_t>(input.tokens->size(), model.info().max_tokens);
    input.tokens->resize(length);
    for (size_t i = 0; i < length; ++i) {
      input.positions.values.push_back(static_cast<double>(random() % length) +
                                       (given == "whole" ? 0 : random() / 0x1p32));
    }
  }
  std::atomic<size_t> tokens;
  std::vector<double> times(calls.size());
  std::vector<Array> values(calls.size());
  const double best = best_seconds(arguments, [&] {
    std::atomic<size_t> next = tokens = 0;
    const auto serve = [&] {
      for (size_t i = 0; (i = next++) < calls.size();) {
        times[i] = seconds([&] { tokens += call(model, feature, query, calls[i], arguments, values[i]); });
      }
    };
    std::vector<std::jthread> others(arguments.number("callers", 1) - 1);
    for (std::jthread& other : others) other = std::jthread(serve);
    serve();
  });
  std::ofstream file(arguments.text("values", "/dev/null"), std::ios::binary);
  for (const Array& array : values) {
    file.write(reinterpret_cast<const char*>(array.values.data()), std::ssize(array.values) * sizeof(float));
  }
  std::ranges::sort(times);
  return fmt::format(R"("seconds": {}, "tokens": {}, "tokens_per_s": {:.0f}, "median_call_ms": {:.4f})", best,
                     tokens.load(), tokens / best, 1000 * times[times.size() / 2]);
}

std::string time_text(const Model& model, const std::string& feature, const std::string& text,
                      const Arguments& arguments) {
  if (feature == "perplexity") {
    size_t tokens = 0;
    const double best = best_seconds(arguments, [&] { tokens = model.perplexity(text).tokens; });
    return fmt::format(R"("seconds": {}, "tokens": {}, "tokens_per_s": {:.0f})", best, tokens, tokens / best);
  }
  const std::vector<int> ids = model.tokenize({text})[0];
  const size_t length = arguments.number("prompt", 16), count = arguments.number("prompts", 1);
  if (ids.size() < length * count) throw std::invalid_argument("the text is too short for the prompts");
  Inputs prompts;
  for (size_t i = 0; i < count; ++i) {
    prompts.emplace_back(std::vector(ids.begin() + i * length, ids.begin() + (i + 1) * length));
  }
  const auto time_for = [&](int added) {
    return best_seconds(arguments, [&] {
      model.generate(prompts, {.max_new_tokens = added, .ignore_end_tokens = true, .draft = false, .beams = 1});
    });
  };
  const int added = arguments.number("new", 128);
  const double first = time_for(1), timed = added > 0 ? time_for(1 + added) - first : first;
  return fmt::format(R"("seconds": {}, "prompt_tokens_per_s": {:.0f}, "decode_tokens_per_s": {:.1f})", timed,
                     count * length / first, count * added / timed);
}

}  // namespace

int main(int count, char** words) try {
  if (count < 4) throw std::invalid_argument("usage: bench_calls FEATURE MODEL FILE [key=value...]");
  const std::string feature = words[1];
  const Arguments arguments({words + 4, words + count});
  std::vector<std::string> lines;
  std::string text;
  std::ifstream file(words[3]);
  for (std::string line; std::ssize(lines) != arguments.number("lines", -1) && std::getline(file, line);) {
    text += lines.emplace_back(line) + "\n";
  }
  if (lines.size() < (feature == "rerank" ? 2 : 1)) {
    throw std::invalid_argument(std::string("too few lines in ") + words[3]);
  }

  std::optional<Model> model;
  const double loading = seconds([&] {
    model.emplace(words[2], Options{.positional = arguments.text("positional", "native"),
                                    .precision = parse_precision(arguments.text("precision", "int8")),
                                    .threads = arguments.number("threads", 0),
                                    .max_tokens = arguments.number("max_tokens", 0),
                                    .prefix_cache_bytes = 0});
  });
  const bool one_text = feature == "perplexity" || feature == "generate";
  std::string request;
  do {
    const std::string figures =
        one_text ? time_text(*model, feature, text, arguments) : time_inputs(*model, feature, lines, arguments);
    fmt::println(R"({{{}, "load_ms": {:.1f}, "instruction_set": "{}"}})", figures, 1000 * loading,
                 model->info().instruction_set);
    std::fflush(stdout);
  } while (arguments.number("paced", 0) == 1 && std::getline(std::cin, request));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
