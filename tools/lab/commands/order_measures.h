// What `order` prints, and `explore` draws, about two texts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json_row.h"
#include "sextant/sextant.h"
#include "trained.h"

namespace sextant::cli {

constexpr const char* kSmallModel = "random:layers=2,width=64,heads=4,seed=0";
/// Distances that rounding can make, in f32 and in the lower precisions.
constexpr double kFloatRounding = 1e-9, kCoarseRounding = 1e-3;

inline bool has_random_weights(const ModelInfo& info) { return info.name.starts_with("random:"); }

/// The classic schemes, those that plug-ins added to the `built_in`, and then "native" if it is none of them.
std::vector<std::string> usual_schemes(const ModelInfo& info, size_t built_in);

/// Throws if a text has no tokens.
bool is_same_bag(const Model& model, const std::vector<std::string>& texts);

struct Verdict {
  std::string spec;
  double distance = 0;       ///< one minus the cosine of the two texts' vectors
  std::optional<bool> same;  ///< absent if the distance is within the rounding of int8 or bf16

  JsonRow row() const;
};
Verdict judge_order(const Model& model, const std::string& spec, const std::vector<std::string>& texts);

struct AttentionView {
  int layer = 0;
  std::optional<int> head;  ///< the mean of all, if absent
};

struct AttentionMap {
  std::vector<std::string> tokens;
  Array weights;  ///< [queries, keys]

  JsonRow row() const;
};
AttentionMap attention_map(const Model& model, const std::string& text, const AttentionView& view);

/// A shipped model that was trained to name the animal that comes first.
struct AnimalNamer {
  struct Answer {
    std::string animal;
    float probability = 0;
    bool is_right = false;
  };

  TrainedModel trained;
  Model model;

  /// One for each text. There are none if a text has a word that the model does not know, has no animal, or is longer
  /// than those it was trained on.
  std::vector<Answer> answers(const std::vector<std::string>& texts) const;
};
std::vector<AnimalNamer> load_animal_namers(bool with_causal);

}  // namespace sextant::cli
