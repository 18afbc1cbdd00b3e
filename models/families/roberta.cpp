// RoBERTa (Liu et al. 2019), XLM-R and CamemBERT: BERT with positions that count from the padding id.
#include "models/families/encoder.h"

namespace sextant::models {
namespace {

Architecture roberta_body(Config& config, const Binder& weights) {
  EncoderPlan plan = bert_plan(config, kRobertaTie);
  plan.padding_id = bounded(config["pad_token_id"], 0, plan.sizes.vocabulary - 1, 1);
  Architecture model = post_norm_encoder(config, weights, plan);
  read_token_types(config, weights, model);
  return model;
}

}  // namespace

void roberta_head(Config& config, const Binder& weights, Architecture& model) {
  encoder_head(config, weights,
               {.pooler = "classifier.dense",
                .pooler_activation = layers::Activation::tanh,
                .classifier = "classifier.out_proj",
                .transform = "lm_head.dense",
                .transform_activation = layers::Activation::gelu,
                .transform_norm = "lm_head.layer_norm",
                .tie = kRobertaTie,
                .biases = {"lm_head.decoder.bias", "lm_head.bias"}},
               model);
}

const Family kRoberta{"roberta.", roberta_body, roberta_head};

}  // namespace sextant::models
