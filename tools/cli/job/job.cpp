#include "job/job.h"

#include <fmt/ranges.h>

#include "job/run.h"

namespace sextant::cli {

void Job::declare_common(Arguments& arguments) {
  arguments_ = &arguments;
  input_.declare(arguments);
  destination_.declare(arguments);
  model_options_.declare(arguments);
  arguments.add("--long", &long_inputs_, "What a text past the length limit gets; only embed can chunk")
      .one_of({"truncate", "error", "chunk"});
  arguments.add("--prefix", &call_.prefix, "Put before each text, such as \"query: \"");
  arguments.add("--prompt-name", &call_.prompt_name, "Take the prefix from the checkpoint's prompts").shown_as("NAME");
}

void Job::run() {
  call_.long_inputs = parse_long(long_inputs_);
  if (input_.tokens && (call_.prefix || !call_.prompt_name.empty() || call_.long_inputs == Long::chunk)) {
    throw std::invalid_argument(
        "token ids run exactly as given: --prefix, --prompt-name and --long chunk are for text");
  }
  check_text_argument("--prefix", call_.prefix.value_or(""));
  JobRun(*this).run();
}

std::string Job::prefix() const {
  if (call_.prompt_name.empty()) return call_.prefix.value_or("");
  for (const auto& [name, text] : model_->info().prompts) {
    if (name == call_.prompt_name) return text;
  }
  return "";
}

Input Job::as_read(Input input) const {
  input.text.insert(0, prefix());
  return input;
}

void check_text_argument(const std::string& name, std::string_view text) {
  if (const std::string fault = utf8_fault(text); !fault.empty()) throw std::invalid_argument(name + ": " + fault);
}

std::string preview(std::span<const float> values) {
  constexpr size_t kShown = 4;
  return fmt::format("{:7.4f}{}", fmt::join(values.first(std::min(values.size(), kShown)), " "),
                     values.size() > kShown ? " …" : "");
}

}  // namespace sextant::cli
