// The names of the public enums, each list in its enum's order.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/pooling_modes.h"
#include "sextant/sextant.h"

namespace sextant {
namespace {

constexpr std::array kPrecisionNames{"int8", "bf16", "f32", "int7", "int4", "int16"};
constexpr auto kPoolingNames = [] {
  std::array<const char*, std::size(models::kPoolingModes)> names{};
  for (const models::PoolingMode& mode : models::kPoolingModes) {
    names.at(std::to_underlying(mode.pooling)) = mode.name.data();
  }
  return names;
}();
constexpr std::array kLongNames{"truncate", "error", "chunk"};
constexpr std::array kFinishNames{"end_token", "stop_string", "max_new_tokens", "context_full"};

template <class Enum>
Enum parse_name(std::string_view what, std::string_view name, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw std::invalid_argument(fmt::format("{} \"{}\" is none of {}", what, name, fmt::join(names, ", ")));
  }
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view to_string(Precision precision) { return kPrecisionNames.at(std::to_underlying(precision)); }
std::string_view to_string(Pooling pooling) { return kPoolingNames.at(std::to_underlying(pooling)); }
std::string_view to_string(Long policy) { return kLongNames.at(std::to_underlying(policy)); }
std::string_view to_string(Finish finish) { return kFinishNames.at(std::to_underlying(finish)); }

Precision parse_precision(std::string_view name) {
  return parse_name<Precision>("the precision", name, kPrecisionNames);
}
Pooling parse_pooling(std::string_view name) { return parse_name<Pooling>("the pooling", name, kPoolingNames); }
Long parse_long(std::string_view name) { return parse_name<Long>("the policy for long inputs", name, kLongNames); }

}  // namespace sextant
