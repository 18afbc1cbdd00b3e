// DeBERTa-v2 and v3 (He et al. 2021): BERT whose queries and keys each also meet a vector for their distance. Those
// vectors are one table, which each layer puts through its own query and key linears.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "layers/linear.h"
#include "models/families/encoder.h"

namespace sextant::models {
namespace {

// Whether a list, or a text such as "p2c|c2p", has the word.
bool deberta_lists(const io::Json& value, std::string_view word) {
  std::string text = value ? value.dump() : "";
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text.contains(word);
}

// The scheme's array, [layers, 2, rows, width]: norm(table) through each linear. A side with no linear is all zeros.
Array project_distances(const io::Tensor& table, const layers::NormWeights& norm,
                        const std::vector<layers::LinearWeights>& linears) {
  const int rows = static_cast<int>(table.shape()[0]), width = static_cast<int>(table.shape()[1]);
  const std::vector<float> input = table.floats();
  Array vectors{{linears.size() / 2, 2, table.shape()[0], table.shape()[1]}, {}};
  vectors.values.resize(linears.size() * input.size());
  kernels::Arena arena;
  for (size_t index = 0; index < linears.size(); ++index) {
    if (linears[index].outputs() == 0) continue;
    arena.reset();
    const layers::Worker worker{
        .tile = layers::TileScratch(arena, kernels::kTileRows, {width, width}),
        .spare = arena.take<float>(kernels::kRowsTogether * layers::Worker::spare_stride(width))};
    layers::Linear linear("rel_embeddings", linears[index], norm);
    linear.pack(layers::Format::f32, arena, {});
    const layers::ConstRows all{input.data(), rows, width, static_cast<size_t>(width)};
    float* to = &vectors.values[index * input.size()];
    kernels::for_each_run({0, rows}, kernels::kTileRows, [&](kernels::Range run) {
      const layers::Rows out = worker.tile.output(0, run.size(), width);
      linear.apply(all.slice(run), out, {}, worker);
      for (int row = 0; row < out.count; ++row) to = std::copy_n(out[row], width, to);
    });
  }
  return vectors;
}

// Adds the array "deberta", and returns the scheme's term.
std::string read_distances(Config& config, const Binder& weights, bool for_keys, bool for_queries,
                           Architecture& model) {
  const int width = model.width();
  const auto positive_or = [&](const char* key, int fallback) {
    return config[key].integer(-1) < 1 ? fallback : config.size(key, kMaxPositions);
  };
  const int farthest = positive_or("max_relative_positions", model.trained_length);
  const int buckets = positive_or("position_buckets", 0);
  const io::Tensor table =
      weights.tensor("encoder.rel_embeddings.weight", {2 * (buckets > 0 ? buckets : farthest), width});
  layers::NormWeights norm;
  if (deberta_lists(config["norm_rel_ebd"], "layer_norm")) {
    norm = weights.layer_norm("encoder.LayerNorm", width, model.embedding.norm.epsilon);
  }
  const char* own = config.flag("share_att_key", false) ? "" : "pos_";
  std::vector<layers::LinearWeights> linears;
  for (size_t layer = 0; layer < model.blocks.size(); ++layer) {
    for (const auto& [name, used] : {std::pair("query", for_keys), {"key", for_queries}}) {
      const std::string linear = fmt::format("encoder.layer.{}.attention.self.{}{}_proj", layer, own, name);
      linears.push_back(used ? weights.linear(linear, width, width) : layers::LinearWeights());
    }
  }
  model.arrays["deberta"] = [=] { return project_distances(table, norm, linears); };
  return buckets > 0 ? fmt::format("deberta:max_distance={}", farthest) : "deberta";
}

Architecture deberta_body(Config& config, const Binder& weights) {
  const EncoderPlan plan{.sizes = config.sizes(),
                         .activation = config.activation("hidden_act", "gelu"),
                         .epsilon = config.epsilon("layer_norm_eps", 1e-7),
                         .tie = kBertTie,
                         .names = {.query = "attention.self.query_proj",
                                   .key = "attention.self.key_proj",
                                   .value = "attention.self.value_proj"},
                         .adds_positions = config.flag("position_biased_input", true)};
  const int head_width = config.head_width(plan.sizes);
  refuse_unless(config["conv_kernel_size"], 0, "it has no convolutions");
  refuse_unless(config["embedding_size"], plan.sizes.width, "it should be \"hidden_size\"");
  refuse_unless(config["attention_head_size"], head_width, "the heads should divide the width among them");
  Architecture model = post_norm_encoder(config, weights, plan);
  if (config["type_vocab_size"].integer(0) > 0) read_token_types(config, weights, model);

  const bool for_keys = deberta_lists(config["pos_att_type"], "p2c");
  const bool for_queries = deberta_lists(config["pos_att_type"], "c2p");
  const int terms = 1 + (for_keys ? 1 : 0) + (for_queries ? 1 : 0);  // of a score
  for (layers::BlockWeights& block : model.blocks) {
    block.attention.scale = static_cast<float>(1 / std::sqrt(terms * head_width));
  }
  if (config.flag("relative_attention", false) && terms > 1) {
    const std::string term = read_distances(config, weights, for_keys, for_queries, model);
    model.positional = plan.adds_positions ? "learned+" + term : term;
  }
  return model;
}

void deberta_head(Config& config, const Binder& weights, Architecture& model) {
  EncoderHeads heads = bert_heads(config.activation("hidden_act", "gelu"));
  heads.pooler_activation = config.activation("pooler_hidden_act", "gelu");
  if (!config.flag("legacy", true)) {
    heads.transform = "lm_predictions.lm_head.dense";
    heads.transform_norm = "lm_predictions.lm_head.LayerNorm";
    heads.tie.head = heads.tie.words;
    heads.biases = {"lm_predictions.lm_head.bias"};
  }
  encoder_head(config, weights, heads, model);
}

}  // namespace

const Family kDeberta{"deberta.", deberta_body, deberta_head};

}  // namespace sextant::models
