#include <fmt/format.h>

#include "job/job.h"

namespace sextant::cli {
namespace {

class Rerank : public Job {
  void declare(Arguments& arguments) override {
    model_options_.name = "cross-encoder/ms-marco-MiniLM-L6-v2";
    arguments.add("QUERY", &query_, "What the inputs should answer").required();
    declare_common(arguments);
    arguments.add("--top", &top_, "Only the best so many, best first").at_least(1);
    arguments.add("--logits", &call_.logits, "Leave out the checkpoint's activation");
  }

  void run() override {
    if (input_.tokens) throw std::invalid_argument("rerank reads text; `classify --tokens --logits` scores token ids");
    if (top_ > 0 && destination_.form() == Destination::Form::npy) {
      throw std::invalid_argument("an .npy cannot say which inputs --top chose: write a .jsonl");
    }
    check_text_argument("QUERY", query_);
    Job::run();
  }

  Result compute(const Inputs& inputs) override { return model_->rerank(query_, inputs, call_); }
  Input as_read(Input input) const override { return {prefix() + query_, std::move(input.text)}; }

  void describe(size_t index, const Input& input, JsonRow& row) const override {
    row.number("score", values(index).front());
    if (top_ > 0) row.text("text", input.text);
  }
  std::vector<std::string> headings() const override { return {">score"}; }
  std::vector<std::string> cells(size_t index) const override { return {fmt::format("{:.4f}", values(index).front())}; }

  std::string query_;
};

const Register<Rerank> kRerank("rerank", "How well each input answers a query");

}  // namespace
}  // namespace sextant::cli
