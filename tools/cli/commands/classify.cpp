#include <fmt/format.h>

#include <algorithm>

#include "job/job.h"

namespace sextant::cli {
namespace {

class Classify : public Job {
  void declare(Arguments& arguments) override {
    model_options_.name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
    declare_common(arguments);
    input_.declare_pairs(arguments);
    arguments.add("--logits", &call_.logits, "Logits in place of probabilities");
  }

  Result compute(const Inputs& inputs) override { return model_->classify(inputs, call_); }

  void describe(size_t index, const Input&, JsonRow& row) const override {
    JsonRow by_label;
    for (size_t label = 0; label < values(index).size(); ++label) by_label.number(name(label), values(index)[label]);
    row.text("label", name(likeliest(index))).raw(call_.logits ? "logits" : "probabilities", by_label.object());
  }
  std::vector<std::string> headings() const override { return {"label", call_.logits ? ">logit" : ">probability"}; }
  std::vector<std::string> cells(size_t index) const override {
    return {name(likeliest(index)), fmt::format("{:.4f}", values(index)[likeliest(index)])};
  }

  const std::string& name(size_t label) const { return model_->info().labels.at(label); }
  size_t likeliest(size_t index) const {
    const std::span<const float> row = values(index);
    return std::ranges::max_element(row) - row.begin();
  }
};

const Register<Classify> kClassify("classify", "A label and probabilities for each text or pair of texts");

}  // namespace
}  // namespace sextant::cli
