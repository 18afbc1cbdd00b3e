#include <algorithm>
#include <numeric>

#include "job/batches.h"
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
    Result result = model_->forward(inputs, call_);
    first_rows_ = {0};
    for (const Length& length : result.lengths) first_rows_.push_back(first_rows_.back() + length.tokens);
    // A classifier's logits are one row an input.
    if (first_rows_.back() != result.values.rows()) std::iota(first_rows_.begin(), first_rows_.end(), 0);
    return result;
  }

  size_t most_values(const Input& input, size_t columns) const override {
    return std::min<size_t>(size_in_bytes(input) / sizeof(int) + 2, model_->info().max_tokens) * columns;
  }

  std::span<const float> values(size_t index) const override {
    const size_t columns = result_.values.columns();
    return std::span(result_.values.values).subspan(first_rows_[index] * columns, row_count(index) * columns);
  }

  void describe(size_t index, const Input&, JsonRow& row) const override {
    row.matrix(output_, values(index), result_.values.columns());
  }
  std::vector<std::string> headings() const override { return {">rows", "first row"}; }
  std::vector<std::string> cells(size_t index) const override {
    const size_t rows = row_count(index);
    return {std::to_string(rows), rows == 0 ? "" : preview(result_.values.row(first_rows_[index]))};
  }

  size_t row_count(size_t index) const { return first_rows_[index + 1] - first_rows_[index]; }

  std::string output_ = "hidden";
  std::vector<size_t> first_rows_;
};

const Register<Forward> kForward("forward", "One row per token: hidden states or logits");

}  // namespace
}  // namespace sextant::cli
