#include <fmt/ranges.h>

#include "job/job.h"
#include "output_file.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

class Tokenize : public Job {
  void declare(Arguments& arguments) override {
    destination_.extensions = {};
    input_.declare(arguments);
    input_.declare_pairs(arguments);
    destination_.declare(arguments);
    model_options_.declare_name(arguments);
    model_options_.declare_threads(arguments);
    arguments.add("--prefix", &call_.prefix, "Put before each text");
    arguments.add("--decode", &decode_, "Read a token file, and write its texts");
    arguments.add("--keep-special", &keep_special_, "With --decode: write special tokens too");
  }

  void run() override {
    if (input_.tokens && !decode_) throw std::invalid_argument("to turn token ids into text, use --decode");
    input_.tokens = decode_;
    is_plain_ = !destination_.json && extension_of(destination_.file) != ".jsonl";
    Job::run();
  }

  void load() override { tokenizer_.emplace(model_options_.name, model_options_.options()); }

  Result compute(const Inputs& inputs) override {
    Inputs prefixed;
    for (const Input& input : inputs) prefixed.push_back(as_read(input));
    ids_ = tokenizer_->encode(prefixed);
    texts_.clear();
    Result result;
    for (const std::vector<int>& ids : ids_) {
      result.lengths.push_back({.tokens = static_cast<int>(ids.size())});
      try {
        if (decode_) texts_.push_back(tokenizer_->decode(ids, !keep_special_));
      } catch (const std::invalid_argument& error) {
        throw InputError(texts_.size(), error.what());
      }
    }
    return result;
  }

  void describe(size_t index, const Input&, JsonRow& row) const override {
    if (decode_) {
      row.text("text", texts_[index]);
    } else {
      row.list("tokens", ids_[index]);
    }
  }

  std::optional<std::string> plain_line(size_t index) const override {
    if (!is_plain_) return std::nullopt;
    if (!decode_) return ids_[index].empty() ? "[]" : fmt::to_string(fmt::join(ids_[index], " "));
    // A line break is written out everywhere, so that line i is input i.
    const std::string& text = texts_[index];
    const bool is_shown = destination_.form() == Destination::Form::table;
    return is_shown || text.find_first_of("\r\n") != std::string::npos ? printable(text, "\t") : text;
  }

  bool decode_ = false, keep_special_ = false, is_plain_ = true;
  std::optional<Tokenizer> tokenizer_;
  std::vector<std::vector<int>> ids_;
  std::vector<std::string> texts_;
};

const Register<Tokenize> kTokenize("tokenize", "Text to a token file, or back");

}  // namespace
}  // namespace sextant::cli
