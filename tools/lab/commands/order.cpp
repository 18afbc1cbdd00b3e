// sextant order: two texts with the same words in another order, through one model under each positional scheme.
#include <fmt/ranges.h>

#include <map>

#include "destination.h"
#include "heat_map.h"
#include "messages.h"
#include "model_options.h"
#include "order_measures.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

/// By scheme, each text's answer to "who is behind?" from the encoder that was trained to name the first animal.
std::map<std::string, std::vector<std::string>> who_is_behind(const std::vector<std::string>& texts) {
  std::map<std::string, std::vector<std::string>> answers;
  for (const AnimalNamer& namer : load_animal_namers(/*with_causal=*/false)) {
    std::vector<std::string> animals;
    for (const AnimalNamer::Answer& answer : namer.answers(texts)) animals.push_back(answer.animal);
    if (!animals.empty()) answers.emplace(namer.trained.scheme, animals);
  }
  return answers;
}

/// Draws each text's attention weights, and adds them to `row` as "attention".
std::string show_attention(const Model& model, const std::string& spec, const std::vector<std::string>& texts,
                           const AttentionView& view, JsonRow& row) {
  std::string text = fmt::format("\n{}: the weight that each row gives each column (layer {}, {})\n", printable(spec),
                                 view.layer, view.head ? fmt::format("head {}", *view.head) : "mean of heads");
  std::vector<JsonRow> maps;
  for (const std::string& input : texts) {
    const AttentionMap map = attention_map(model, input, view);
    const Labels label = [&](size_t index) { return map.tokens[index]; };
    text += "\n" + heat_map(map.weights, label, label);
    maps.push_back(map.row());
  }
  row.list("attention", maps);
  return text;
}

class Order {
 public:
  void run(CLI::App& app, const Parse& parse) {
    add_list(app, "TEXT", texts_, "Two texts, in place of the cat and the mouse");
    add_list(app, "-p,--positional", specs_,
             "A scheme to try; may be repeated. By default, ten classic ones and your plug-ins'")
        ->type_name("SPEC");
    model_.declare(app, false);
    app.add_flag("--attention", attention_, "Draw each text's attention weights, by default for none and sinusoidal");
    add_number(app, "--layer", view_.layer, "Whose attention to draw, from 0", 0);
    add_number(app, "--head", view_.head, "Whose attention to draw; the default is the mean of all", 0);
    destination_.declare(app);
    const size_t built_in = schemes().size();  // parse() loads the plug-ins
    parse();

    const bool as_json = destination_.form() == Destination::Form::json;
    if (texts_.empty()) texts_ = {"A cat ran behind a mouse", "A mouse ran behind a cat"};
    if (texts_.size() != 2) throw std::invalid_argument("order takes two texts, each in quotes, or none");
    if (!attention_ && (view_.layer != 0 || view_.head)) {
      throw std::invalid_argument("--layer and --head need --attention");
    }
    if (attention_ && specs_.empty()) specs_ = {"none", "sinusoidal"};
    read_texts(model_.load());
    if (is_random()) answers_ = who_is_behind(texts_);

    const bool chosen = !specs_.empty();
    std::string json, pictures;
    for (const std::string& spec : chosen ? specs_ : usual_schemes(info_, built_in)) {
      model_.positional = spec;
      const std::optional<Model> model = chosen ? model_.load() : load_if_it_fits();
      if (!model) continue;
      JsonRow row = verdicts_.emplace_back(judge_order(*model, spec, texts_)).row();
      row.boolean("same_tokens", same_bag_).text("weights", is_random() ? "random" : "trained");
      if (answers_.contains(spec)) row.list("who_is_behind", answers_[spec]);
      if (attention_) pictures += show_attention(*model, spec, texts_, view_, row);
      json += row.line();
    }
    if (!as_json) return destination_.write(heading() + pictures + "\n" + table() + "\n" + remarks());
    destination_.write(json);
    if (!same_bag_) note("the two texts are not the same bag of tokens");
  }

 private:
  bool is_random() const { return has_random_weights(info_); }
  bool has_answers() const {
    return std::ranges::any_of(verdicts_, [&](const Verdict& verdict) { return answers_.contains(verdict.spec); });
  }

  void read_texts(const Model& model) {
    info_ = model.info();
    same_bag_ = is_same_bag(model, texts_);
  }

  /// Nothing for a scheme that needs an array or an option that is not there.
  std::optional<Model> load_if_it_fits() const {
    try {
      return model_.load();
    } catch (const std::invalid_argument&) {
      return std::nullopt;
    }
  }

  std::string heading() const {
    return fmt::format("  \"{}\"\n  \"{}\"\n\n{}\n", printable(texts_[0]), printable(texts_[1]),
                       same_bag_ ? "The same tokens. Does a transformer give the two texts different vectors?"
                                 : "These are not the same bag of tokens, so they can differ without positions.");
  }

  std::string table() const {
    std::vector<std::string> headings = {"positions", "vectors", ">1 - cosine"};
    if (has_answers()) headings.emplace_back("who is behind?");
    Table table(headings);
    for (const auto& [spec, distance, same] : verdicts_) {
      const char* vectors = !same ? "unclear" : *same ? "same" : "different";
      std::vector<std::string> cells = {spec, vectors, fmt::format("{:.1e}", distance)};
      if (answers_.contains(spec)) cells.push_back(fmt::to_string(fmt::join(answers_.at(spec), ", ")));
      cells.resize(headings.size(), "-");
      table.add(cells);
    }
    return table.render();
  }

  std::string remarks() const {
    const auto came_out = [&](std::string_view spec, bool same) {
      return same_bag_ &&
             std::ranges::any_of(verdicts_, [&](const Verdict& v) { return v.spec == spec && v.same == same; });
    };
    std::string text;
    if (came_out("none", true)) text += "With no positions, attention sees a bag of words: only rounding differs.\n";
    if (came_out("none", false) && info_.geometry.causal) {
      text += "This model is causal: its mask alone tells it of order, even with no positions.\n";
    }
    if (info_.layer_norm && (came_out("integer", true) || came_out("normalized", true))) {
      text +=
          "integer and normalized add one number to every dimension, and this model's\n"
          "LayerNorm subtracts the mean, which erases it.\n";
    }
    if (info_.precision != Precision::f32) {
      text += fmt::format("At {}, a distance below {} may be rounding.\n", to_string(info_.precision), kCoarseRounding);
    }
    if (is_random()) {
      return text +
             "The weights are random, so a distance shows that order gets through, not how\n"
             "good a scheme is. For that, run `sextant compare`.\n" +
             (has_answers() ? "The answers, one for each text, come from other models: small ones, trained\n"
                              "alike to name the animal that comes first.\n"
                            : "");
    }
    return text + fmt::format(
                      "The model was trained with {}.\nAny other scheme damages it, so these distances say nothing of "
                      "merit.\n",
                      shortened(info_.native_positional, 52));
  }

  std::vector<std::string> texts_, specs_;
  bool attention_ = false;
  AttentionView view_;
  ModelOptions model_{.name = kSmallModel, .precision = "f32"};
  Destination destination_;

  ModelInfo info_;
  bool same_bag_ = false;
  std::vector<Verdict> verdicts_;
  std::map<std::string, std::vector<std::string>> answers_;  // by scheme
};

void run_order(CLI::App& app, const Parse& parse) { Order().run(app, parse); }

const Register kOrder("order", "The bag-of-words failure and its fix, scheme by scheme", run_order, Section::lab);

}  // namespace
}  // namespace sextant::cli
