#include <algorithm>
#include <ranges>

#include "compare.h"
#include "messages.h"

namespace sextant::cli {
namespace {

constexpr const char* kRealisticModel = "random:layers=6,width=384,heads=12";
constexpr int kTimedRounds = 7;

/// Layers with equal tables share them.
size_t table_bytes(const Model& model) {
  std::set<std::vector<float>> distinct;
  for (int layer = 0; layer < model.info().geometry.layers; ++layer) {
    const Tables tables = model.tables(kCostTokens, layer);
    distinct.insert({tables.added.values, tables.cosines.values, tables.sines.values, tables.biases.values,
                     tables.keys.values, tables.query_gains.values, tables.key_gains.values, tables.far_cosines.values,
                     tables.far_sines.values, tables.query_vectors.values, tables.key_vectors.values});
  }
  size_t bytes = 0;
  for (const std::vector<float>& values : distinct) bytes += values.size() * sizeof(float);
  return bytes;
}

}  // namespace

std::map<std::string, Cost> measure_costs(const std::set<std::string>& specs, Options options) {
  options.max_tokens = kCostTokens;
  options.log = nullptr;
  std::map<std::string, Model> models;
  std::map<std::string, Cost> costs;
  for (const std::string& spec : specs) {
    options.positional = spec;
    try {
      const Model model(kRealisticModel, options);
      const auto fell_back = [](const LinearReport& linear) { return linear.precision != Precision::int8; };
      const int fallbacks = std::ranges::count_if(model.linears(), fell_back);
      costs.emplace(spec, Cost{.table_bytes = table_bytes(model), .fallbacks = fallbacks});
      models.emplace(spec, model);
    } catch (const std::invalid_argument&) {
      note("no speed for " + spec + ", which does not fit a model of MiniLM's size");
    }
  }

  // Rounds are interleaved and each scheme keeps its fastest, so that other load on the machine biases none of them.
  const auto ids = std::views::iota(0, kCostTokens) | std::ranges::to<std::vector>();
  std::map<std::string, std::vector<double>> speeds;
  for (int round = 0; round < kTimedRounds; ++round) {
    for (const auto& [spec, model] : models) {
      const Inputs inputs(model.info().threads, ids);
      const Stopwatch clock;
      model.embed(inputs);
      speeds[spec].push_back(inputs.size() * ids.size() / clock.seconds());
    }
  }
  for (auto& [spec, rounds] : speeds) {
    std::ranges::sort(rounds);
    costs[spec].tokens_per_second = rounds.back();
    costs[spec].median_tokens_per_second = rounds[kTimedRounds / 2];
  }
  return costs;
}

}  // namespace sextant::cli
