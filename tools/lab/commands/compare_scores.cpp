#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compare.h"
#include "io/file.h"
#include "io/json.h"
#include "records/lines.h"

namespace sextant::cli {
namespace {

constexpr size_t kScoredAtOnce = 1 << 14;  // tokens in one call, which bounds the memory of the logits

/// An input, and the right column for each of its last rows of logits.
struct Question {
  std::vector<int> ids, answer;
};

/// The questions of one length.
struct Test {
  std::vector<Question> questions;
  double chance = NAN;
};
using Tests = std::map<int, Test>;

/// An answer is right if each of its tokens is the likeliest after those before it, so that greedy decoding gives it.
/// With `by_token`, each token is an answer.
Score score_of(const Model& model, const Test& test, bool by_token) {
  double right = 0, loss = 0;
  size_t tokens = 0;
  for (size_t first = 0; first < test.questions.size();) {
    Inputs inputs;
    for (size_t size = 0; size < kScoredAtOnce && first + inputs.size() < test.questions.size();) {
      size += inputs.emplace_back(test.questions[first + inputs.size()].ids).tokens->size();
    }
    const Result result = model.forward(inputs, {.logits = true});
    for (size_t input = 0; input < inputs.size(); ++input) {
      const std::vector<int>& answer = test.questions[first++].answer;
      size_t row = result.first_rows[input + 1] - answer.size(), hits = 0;
      for (const int column : answer) {
        const std::span<const float> logits = result.values.row(row++);
        const auto best = std::ranges::max_element(logits);
        double sum = 0;
        for (const float logit : logits) sum += std::exp(logit - *best);
        loss += std::log(sum) + *best - logits[column];
        hits += best - logits.begin() == column ? 1 : 0;
      }
      right += by_token ? hits : hits / answer.size();
      tokens += answer.size();
    }
  }
  const size_t answers = by_token ? tokens : test.questions.size();
  return {right / answers, loss / tokens, answers, test.chance};
}

std::vector<Question> questions_of(const Model& model, const std::vector<Example>& examples,
                                   const std::string& file = "") {
  const std::vector<std::string>& labels = model.info().labels;
  Inputs texts, answers;
  for (const auto& [text, label, line] : examples) {
    texts.emplace_back(text);
    if (labels.empty()) answers.emplace_back(label);
  }
  const std::vector<std::vector<int>> text_ids = model.tokenize(texts), answer_ids = model.tokenize(answers);
  std::vector<Question> questions;
  for (size_t at = 0; at < examples.size(); ++at) {
    auto& [ids, answer] = questions.emplace_back(text_ids[at]);
    if (labels.empty()) {  // the tokenizer gives START text END, and the model reads START prompt END answer
      if (answer_ids[at].size() < 2) throw std::runtime_error("its tokenizer is not the trainer's");
      answer.assign(answer_ids[at].begin() + 1, answer_ids[at].end());
      ids.insert(ids.end(), answer.begin(), answer.end() - 1);
    } else {
      const auto label = std::ranges::find(labels, examples[at].label);
      if (label == labels.end()) {
        const std::string place = file.empty() ? "" : " (" + place_in(file, examples[at].line) + ")";
        throw std::invalid_argument("it has no label " + io::excerpt(examples[at].label) + place);
      }
      answer = {static_cast<int>(label - labels.begin())};
    }
  }
  return questions;
}

Tests drawn_tests(const Model& model, const std::string& task, const std::set<int>& lengths,
                  const TrainedOptions& options) {
  Tests tests;
  for (const int length : lengths) {
    const std::vector<Example> examples =
        draw_examples(task, {length, options.examples, static_cast<uint32_t>(options.seed), Purpose::testing});
    tests[length] = {questions_of(model, examples), chance_of(task, examples)};
  }
  return tests;
}

Tests file_tests(const Model& model, const ExampleFile& file, std::set<int> lengths) {
  std::vector<Question> questions = questions_of(model, file.examples, file.name);
  int longest = *lengths.rbegin();
  for (const Question& question : questions) longest = std::max<int>(longest, question.ids.size());
  // So that one very long example does not share a column with those that a stored table holds.
  const int reach = kReach * model.info().geometry.trained_length;
  if (*lengths.rbegin() < reach && reach < longest) lengths.insert(reach);
  lengths.insert(longest);
  Tests tests;
  std::map<int, std::vector<Example>> examples;
  for (size_t at = 0; at < questions.size(); ++at) {
    const int length = *lengths.lower_bound(questions[at].ids.size());
    tests[length].questions.push_back(std::move(questions[at]));
    examples[length].push_back(file.examples[at]);
  }
  for (auto& [length, test] : tests) test.chance = chance_of("data", examples[length]);
  return tests;
}

/// Windows that do not overlap. The last token of one predicts the first of the next, so that none goes unscored.
Tests text_tests(const Model& model, const std::filesystem::path& path, const std::set<int>& lengths) {
  const std::vector<int> ids = model.tokenize({io::File(path).contents()}).front();
  std::map<int, double> counts;
  for (const int id : ids) ++counts[id];
  double entropy = 0;
  for (const auto& [id, count] : counts) entropy -= count / ids.size() * std::log(count / ids.size());
  Tests tests;
  for (const int length : lengths) {
    if (std::ssize(ids) <= length) {
      throw std::invalid_argument(fmt::format("{} is too short for a window of {} tokens", path.string(), length));
    }
    tests[length].chance = entropy;
    for (auto start = ids.begin(); ids.end() - start > length; start += length) {
      tests[length].questions.push_back({{start, start + length}, {start + 1, start + length + 1}});
    }
  }
  return tests;
}

/// Exact match is mostly gone by twice the trained length, so such tasks are tested in smaller steps.
std::set<int> usual_lengths(int trained, bool in_small_steps) {
  std::set<int> lengths;
  if (in_small_steps) {
    for (const int quarters : {2, 4, 5, 6, 7, 8}) lengths.insert((trained * quarters + 3) / 4);
    lengths.insert(trained + 1);
  } else {
    for (const int quarters : {1, 2, 4, 8, 16, 32})
      lengths.insert(std::max(trained * quarters / 4, std::min(trained, 4)));
  }
  return lengths;
}

}  // namespace

bool can_describe(const Model& model, int length) {
  try {
    model.tables(length);
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

Scores score_model(const TrainedModel& trained, const std::string& spec, const TrainedOptions& options) {
  Options loading = options.scoring;
  loading.positional = spec;
  const Model model(trained.folder.string(), loading);
  const std::string& task = trained.recipe.task;
  const bool answers_prompts = model.info().labels.empty() && task != "text";
  if (options.data && (task == "text" || options.data->has_prompts != answers_prompts)) {
    throw std::invalid_argument(fmt::format("it was not trained on {}, as {} holds; choose other models with --task",
                                            options.data->has_prompts ? "prompts" : "labels", options.data->name));
  }

  Scores scores{.trained_length = options.data ? model.info().geometry.trained_length : trained.recipe.length,
                .positional = model.info().positional};
  std::set<int> lengths(options.lengths.begin(), options.lengths.end());
  if (lengths.empty()) lengths = usual_lengths(scores.trained_length, answers_prompts);
  const auto tests = [&] {
    if (options.data) return file_tests(model, *options.data, lengths);
    if (task == "data") return file_tests(model, read_examples(trained.folder / "held-out.jsonl"), lengths);
    if (task == "text") return text_tests(model, trained.folder / "held-out.txt", lengths);
    return drawn_tests(model, task, lengths, options);
  };
  for (const auto& [length, test] : tests()) {
    loading.max_tokens = 1;
    for (const Question& each : test.questions) loading.max_tokens = std::max<int>(loading.max_tokens, each.ids.size());
    scores.by_length[length] = can_describe(model, loading.max_tokens)
                                   ? score_of(Model(trained.folder.string(), loading), test, task == "text")
                                   : Score{.chance = test.chance};
  }
  return scores;
}

}  // namespace sextant::cli
