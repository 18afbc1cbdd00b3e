#include "job/job.h"

namespace sextant::cli {
namespace {

class Embed : public Job {
  void declare(Arguments& arguments) override {
    declare_common(arguments);
    input_.declare_pairs(arguments);
    arguments.add("--dimensions", &call_.dimensions, "Keep only the first so many, then normalise").at_least(1);
  }

  Result compute(const Inputs& inputs) override { return model_->embed(inputs, call_); }

  std::string prefix() const override {
    const bool is_chosen = call_.prefix || !call_.prompt_name.empty() || input_.tokens;
    return is_chosen ? Job::prefix() : model_->info().default_prefix;
  }

  void describe(size_t index, const Input&, JsonRow& row) const override { row.list("embedding", values(index)); }
  std::vector<std::string> headings() const override { return {">tokens", "embedding"}; }
  std::vector<std::string> cells(size_t index) const override {
    return {std::to_string(result_.lengths[index].tokens), preview(values(index))};
  }
};

const Register<Embed> kEmbed("embed", "One vector per input");

}  // namespace
}  // namespace sextant::cli
