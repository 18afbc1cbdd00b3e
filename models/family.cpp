#include "models/family.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <utility>

namespace sextant::models {
namespace {

constexpr std::pair<std::string_view, const Family*> kFamilies[] = {
    {"bart", &kBart},
    {"bert", &kBert},
    {"bloom", &kBloom},
    {"camembert", &kRoberta},
    {"deberta-v2", &kDeberta},
    {"distilbert", &kDistilBert},
    {"electra", &kElectra},
    {"gemma3", &kGemma3WithImages},
    {"gemma3_text", &kGemma3},
    {"gpt2", &kGpt2},
    {"gpt_neox", &kGptNeoX},
    {"llama", &kLlama},
    {"m2m_100", &kBart},
    {"marian", &kBart},
    {"mbart", &kBart},
    {"mistral", &kLlama},
    {"modernbert", &kModernBert},
    {"mpnet", &kMpNet},
    {"mt5", &kT5},
    {"nomic_bert", &kNomicBert},
    {"phi3", &kPhi3},
    {"qwen2", &kLlama},
    {"qwen3", &kLlama},
    {"roberta", &kRoberta},
    {"sextant", &kSextant},
    {"smollm3", &kSmolLm3},
    {"t5", &kT5},
    {"xlm-roberta", &kRoberta},
};

// Checkpoints that are older than their family in transformers still name code of their own, which does the same.
bool is_known_code(std::string_view type, const io::Json& entry) {
  const std::string_view path = entry.is_string() ? entry.string() : "";  // [repository--]module.Class
  if (type == "phi3" && path == "Xenova/gpt-4o") return true;             // where Phi-4-mini's tokenizer came from
  const std::string_view stem = type == "phi3" ? "Phi3" : type == "nomic_bert" ? "NomicBert" : "";
  std::string_view name = path.substr(path.rfind('.') + 1);
  if (stem.empty() || !name.starts_with(stem)) return false;
  name.remove_prefix(stem.size());
  return name == "Config" || name == "Model" || name.starts_with("For");
}

// Settings that transformers applies to every family.
void refuse_general_settings(const Config& config) {
  for (const auto& [role, entry] : config["auto_map"].members()) {
    if (is_known_code(config["model_type"].string(), entry)) continue;
    refuse_if_set(entry, "the model asks to run code of its own, and Sextant never does");
  }
  refuse_if_set(config["quantization_config"], "use the model's unquantised checkpoint; Sextant quantises as it loads");
  for (const char* key :
       {"add_cross_attention", "pruned_heads", "per_layer_config", "transformers_weights", "configuration_files"}) {
    refuse_if_set(config[key]);
  }
}

}  // namespace

const Family& find_family(const Config& config) {
  const io::Json type = config["model_type"];
  for (const auto& [name, family] : kFamilies) {
    if (name != type.string()) continue;
    refuse_general_settings(config);
    return *family;
  }
  type.fail(fmt::format("is {}, a family that Sextant does not support; choose a model of one of these: {}",
                        type.dump(), fmt::join(std::views::keys(kFamilies), ", ")));
}

layers::AttentionWeights scaled_attention(int heads, int head_width, bool causal) {
  return {{.heads = heads,
           .key_heads = heads,
           .head_width = head_width,
           .scale = static_cast<float>(1 / std::sqrt(head_width)),
           .causal = causal}};
}

void split_projections(const layers::LinearWeights& fused, layers::AttentionWeights& attention) {
  const int queries = attention.heads * attention.head_width, keys = attention.key_heads * attention.head_width;
  attention.query = fused.slice(0, queries);
  attention.key = fused.slice(queries, keys);
  attention.value = fused.slice(queries + keys, keys);
}

void split_projections_by_head(const layers::LinearWeights& fused, layers::AttentionWeights& attention) {
  const int width = attention.head_width;
  for (int first = 0; first < fused.outputs(); first += 3 * width) {
    attention.query.append(fused.slice(first, width));
    attention.key.append(fused.slice(first + width, width));
    attention.value.append(fused.slice(first + 2 * width, width));
  }
}

void decoder_head(Config& config, const Binder& weights, const Tie& tie, const char* tagger, Architecture& model) {
  switch (config.task()) {
    case Task::language_model:
      model.token_head = {{weights.vocabulary_head(config, tie, model)}};
      break;
    case Task::sequence_labels:
      model.sequence_head = {{weights.linear("score", config.label_count(), model.width(), /*bias=*/false)}};
      model.sequence_pooling = Pooling::last;
      model.sequence_padding_id = bounded(config["pad_token_id"], -1, kMaxVocabulary - 1, -1);
      break;
    case Task::token_labels:
      model.token_head = {{weights.linear(tagger, config.label_count(), model.width(),
                                          config["token_classification_bias"].boolean(true))}};
      break;
    case Task::answer_spans:
      model.token_head = {{weights.linear("qa_outputs", kAnswerLogits, model.width())}};
      break;
    case Task::other:
      break;
  }
}

}  // namespace sextant::models
