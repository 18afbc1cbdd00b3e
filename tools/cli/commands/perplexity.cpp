#include <fmt/format.h>

#include <numeric>

#include "command.h"
#include "destination.h"
#include "input_file.h"
#include "json_row.h"
#include "messages.h"
#include "model_options.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

class MeasurePerplexity : public Command {
  void declare(Arguments& arguments) override {
    input_.declare(arguments);
    destination_.declare(arguments);
    model_options_.declare(arguments);
    arguments.add("--by-position", &by_position_, "Also give the mean loss at each place in a window");
  }

  void run() override {
    const bool as_table = destination_.form() == Destination::Form::table;
    destination_.must_not_be(input_.file);
    InputFile file(input_);
    const Input whole = file.read_whole();
    if (whole.text.empty() && (!whole.tokens || whole.tokens->size() < 2)) {
      throw std::runtime_error(file.name() + " is too short: a perplexity needs two tokens or more");
    }
    destination_.reserve();

    const Model model = model_options_.load();
    const Stopwatch clock;
    const Perplexity result = measure(model, whole, file.name());
    const double seconds = clock.seconds();
    destination_.write(as_table ? table(result) : row(result, model.info()));
    report_speed(fmt::format("{} in windows of {}", counted(result.tokens, "token"), model.info().max_tokens),
                 result.tokens, seconds, &model);
  }

  static Perplexity measure(const Model& model, const Input& whole, const std::string& name) {
    ProgressBar bar("windows");
    try {
      return model.perplexity(whole, [&](size_t done, size_t total) {
        bar.update(done, total);
        return true;
      });
    } catch (const InputError& error) {
      throw std::runtime_error(name + ": " + error.reason);
    }
  }

  std::string row(const Perplexity& result, const ModelInfo& info) const {
    JsonRow json;
    json.number("perplexity", result.perplexity).number("loss", result.loss).integer("tokens", result.tokens);
    json.integer("window", info.max_tokens).text("positional", info.positional);
    if (by_position_) json.list("loss_by_position", result.loss_by_position);
    return json.line();
  }

  std::string table(const Perplexity& result) const {
    Table whole({">perplexity", ">loss", ">tokens"});
    whole.add(
        {fmt::format("{:.3f}", result.perplexity), fmt::format("{:.4f}", result.loss), std::to_string(result.tokens)});
    if (!by_position_) return whole.render();

    Table ranges({">tokens before", ">loss"});
    const std::vector<double>& losses = result.loss_by_position;
    for (size_t first = 1; first <= losses.size(); first *= 2) {
      const size_t last = std::min(2 * first - 1, losses.size());
      const double sum = std::accumulate(losses.begin() + first - 1, losses.begin() + last, 0.0);
      ranges.add({first == last ? std::to_string(first) : fmt::format("{}-{}", first, last),
                  fmt::format("{:.4f}", sum / (last - first + 1))});
    }
    return whole.render() + "\n" + ranges.render();
  }

  InputOptions input_;
  Destination destination_;
  ModelOptions model_options_{.name = "HuggingFaceTB/SmolLM2-135M-Instruct"};
  bool by_position_ = false;
};

const Register<MeasurePerplexity> kPerplexity("perplexity", "How well a language model predicts a file, as one text");

}  // namespace
}  // namespace sextant::cli
