#include <algorithm>

#include "job/job.h"

namespace sextant::cli {
namespace {

class Forward : public Job {
  void declare(Arguments& arguments) override {
    model_options_.precision = "f32";
    declare_common(arguments);
    input_.declare_pairs(arguments);
    arguments.add("--output", &output_, "The hidden states, or the head's logits").one_of({"hidden", "logits"});
    arguments.add("--layer", &call_.layer, "Stop after so many blocks; 0 gives the embeddings").at_least(0);
  }

  Result compute(const Inputs& inputs) override {
    call_.logits = output_ == "logits";
    return model_->forward(inputs, call_);
  }

  size_t most_values(const Input& input, size_t columns) const override {
    return std::min<size_t>(size_in_bytes(input) / sizeof(int) + 2, model_->info().max_tokens) * columns;
  }

  void describe(size_t index, const Input&, JsonRow& row) const override {
    row.matrix(output_, values(index), result_.values.columns());
  }
  std::vector<std::string> headings() const override { return {">rows", "first row"}; }
  std::vector<std::string> cells(size_t index) const override {
    const size_t first = result_.first_rows[index], rows = result_.first_rows[index + 1] - first;
    return {std::to_string(rows), rows == 0 ? "" : preview(result_.values.row(first))};
  }

  std::string output_ = "hidden";
};

const Register<Forward> kForward("forward", "One row per token: hidden states or logits");

}  // namespace
}  // namespace sextant::cli
