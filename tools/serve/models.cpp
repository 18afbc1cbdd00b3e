#include "models.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "io/json.h"

namespace sextant::serve {

std::string_view setting(const Model& model, std::string_view name, std::string_view fallback) {
  const auto found = std::ranges::find(model.info().settings, name, &Setting::name);
  return found == model.info().settings.end() ? fallback : found->value;
}

Kind kind_of(const Model& model) {
  const ModelInfo& info = model.info();
  if (setting(model, "head") == "classifier") return info.labels.size() == 1 ? Kind::reranker : Kind::classifier;
  if (finds_entities(model)) return Kind::classifier;
  // Some embedders keep the head of the language model that they were made from, but they state their pooling.
  const bool states_pooling = std::ranges::any_of(
      info.settings, [](const Setting& one) { return one.name == "pooling" && one.source.ends_with("/config.json"); });
  const bool generates =
      (info.geometry.causal || info.decoder_layers > 0) && setting(model, "head") == "language_model";
  return generates && !states_pooling ? Kind::generator : Kind::embedding;
}

std::string_view to_string(Kind kind) {
  return std::array{"embedding", "reranker", "classifier", "generator"}[std::to_underlying(kind)];
}

bool Models::has(Kind kind) const {
  return std::ranges::any_of(all, [&](const Scheduler& served) { return kind_of(served.model) == kind; });
}

Scheduler& Models::find(std::string_view name, Kind kind) {
  const auto fits = [&](const Scheduler& served) {
    return name.empty() ? kind_of(served.model) == kind : served.model.info().name == name;
  };
  const auto count = std::ranges::count_if(all, fits);
  if (count == 1) return *std::ranges::find_if(all, fits);
  const auto describe = [](const Scheduler& served) {
    return fmt::format("{} ({})", served.model.info().name, to_string(kind_of(served.model)));
  };
  const std::string list = fmt::to_string(fmt::join(all | std::views::transform(describe), ", "));
  if (count > 1) throw Refusal(400, "several models fit, so name one in \"model\": " + list, "", "model");
  const std::string wanted = name.empty() ? fmt::format("{} model", to_string(kind)) : "model " + io::excerpt(name);
  throw Refusal(404, fmt::format("no {} is served; there are: {}", wanted, list), "model_not_found", "model");
}

}  // namespace sextant::serve
