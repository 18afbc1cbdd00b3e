#include "tokenizer/steps.h"

#include <fmt/format.h>

#include <stdexcept>

#include "tokenizer/utf8.h"

namespace sextant::tokenizer {

std::vector<io::Json> list_steps(const io::Json& stage, std::string_view key) {
  if (!stage) return {};
  if (stage["type"].string() != "Sequence") return {stage};
  if (!stage[key]) stage[key].fail("is missing");
  std::vector<io::Json> steps;
  for (const io::Json& item : stage[key].items()) steps.append_range(list_steps(item, key));
  return steps;
}

void refuse(const io::Json& setting) { setting.fail(fmt::format("is {}, which is not supported", setting.dump())); }

void check_growth(std::string_view stage, size_t given, size_t made) {
  constexpr size_t kMaxGrowth = 64, kSlack = 4096;  // NFKD's worst is 11 times
  if (made <= kMaxGrowth * given + kSlack) return;
  throw std::runtime_error(
      fmt::format("tokenizer.json: the {} makes the text longer than the limit of {} times", stage, kMaxGrowth));
}

std::string read_character(const io::Json& setting) {
  const std::string_view text = setting.string();
  size_t end = 0;
  if (!text.empty()) next_character(text, end);
  if (text.empty() || end != text.size()) setting.fail("should be one character");
  return std::string(text);
}

Prepend read_prepend_scheme(const io::Json& metaspace) {
  if (!metaspace["add_prefix_space"].boolean(true)) return Prepend::never;
  const std::string_view scheme = metaspace["prepend_scheme"].string("always");
  if (scheme == "always") return Prepend::always;
  if (scheme == "first") return Prepend::first;
  if (scheme == "never") return Prepend::never;
  refuse(metaspace["prepend_scheme"]);
}

}  // namespace sextant::tokenizer
