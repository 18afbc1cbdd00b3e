// Reading a model's settings. Every number is checked against a limit before anything is sized by it.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "kernels/key_values.h"
#include "layers/weights.h"
#include "sextant/sextant.h"
#include "tokenizer/vocabulary.h"

namespace sextant::models {

constexpr int kMaxLayers = 1024;
constexpr int kMaxHeads = 1024;
constexpr int kMaxHeadWidth = kernels::kWidestHead;
constexpr int kMaxWidth = 1 << 16;
constexpr int kMaxFeedForward = 1 << 18;
using tokenizer::kMaxVocabulary;
constexpr int kMaxLabels = 1 << 20;
constexpr int kMaxPositions = 1 << 24;
constexpr int kAnswerLogits = 2;  // that an answer starts at a token, and that it ends there

/// A whole number from `least` to `most`. Without a fallback, it must be there.
int bounded(const io::Json& value, int least, int most, std::optional<int> fallback = {});
/// The items of a list, or a lone value as its only item.
std::vector<io::Json> one_or_many(const io::Json& value);
/// A number above 0 and below 1e15, which no real setting comes near.
double positive(const io::Json& value);
/// The value, which must be one of `choices`. The first is the default.
std::string_view one_of(const io::Json& value, std::initializer_list<std::string_view> choices);
/// Refuses a setting that Sextant cannot apply, unless it is absent, null, false or empty.
void refuse_if_set(const io::Json& value, std::string_view advice = "");
/// The same for a number, unless it is absent or the only one that Sextant can apply.
void refuse_unless(const io::Json& value, double only, std::string_view advice);
/// Refuses every member of an object that is set and is not among `known`.
void refuse_other_keys(const io::Json& object, std::initializer_list<std::string_view> known);
/// Reads transformers' names, such as "gelu_new", and torch's, such as "torch.nn.modules.activation.Tanh".
layers::Activation parse_activation(const io::Json& value, std::string_view fallback);

/// For each layer, whether it is not the last of a run of `period`.
std::vector<bool> all_but_every(int period, int layers);

struct Sizes {
  int vocabulary, width, layers, heads, feed_forward;
};

struct SizeKeys {
  std::string_view width = "hidden_size";
  std::string_view layers = "num_hidden_layers";
  std::string_view heads = "num_attention_heads";
  std::string_view feed_forward = "intermediate_size";  // 4 x width if it is absent
};

/// What the head of a checkpoint was trained for.
enum class Task { language_model, sequence_labels, token_labels, answer_spans, other };

/// config.json. It notes each setting that is read, for `inspect`.
class Config {
 public:
  Config(io::Json json, std::string source) : json_(std::move(json)), source_(std::move(source)) {}

  io::Json operator[](std::string_view key) const { return inner_[key] ? inner_[key] : json_[key]; }
  /// From now on, the members of the object under `key`, if there is one, count before the config's own.
  void look_first_in(std::string_view key) { inner_ = json_[key]; }
  /// `key`, unless only the `older` one is there.
  std::string_view either(std::string_view key, std::string_view older) const {
    return !json_[key] && json_[older] ? older : key;
  }
  const io::Json& json() const { return json_; }
  const std::string& source() const { return source_; }
  const std::vector<Setting>& settings() const { return settings_; }

  /// A number from 1 to `most`. Without a fallback, it must be there.
  int size(std::string_view key, int most, int fallback = 0);
  Sizes sizes(const SizeKeys& keys = {});
  /// width / heads, which must be whole.
  int head_width(const Sizes& sizes) const;
  bool flag(std::string_view key, bool fallback);
  float epsilon(std::string_view key, double fallback);
  layers::Activation activation(std::string_view key, std::string_view fallback);
  /// For each layer, whether "layer_types" gives it a sliding window. It is empty without that key.
  std::vector<bool> sliding_layers(int layers) const;

  /// The class that saved the checkpoint, or "Model" if it does not say.
  std::string_view architecture() const;
  Task task() const;
  std::vector<std::string> labels() const;
  int label_count() const { return static_cast<int>(labels().size()); }

 private:
  void note(std::string_view key, std::string value);

  io::Json json_, inner_;
  std::string source_;
  std::vector<Setting> settings_;
};

}  // namespace sextant::models
