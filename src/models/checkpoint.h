#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "io/repository.h"
#include "layers/weights.h"
#include "sextant/sextant.h"
#include "tokenizer/tokenizer.h"

namespace sextant::models {

/// What a family makes of a config and its tensors. Every shape in it has been checked.
struct Architecture {
  layers::EmbeddingWeights embedding;
  std::vector<layers::BlockWeights> blocks;  // at least one; all have the same head counts and widths
  layers::NormWeights final_norm;

  std::string positional;                                // the native spec
  std::map<std::string, std::function<Array()>> arrays;  // for schemes: "learned" [rows, width], "t5" [buckets, heads]
  int trained_length = 0;

  // A checkpoint has at most one of these heads.
  std::vector<layers::DenseWeights> token_head;     // on every token: a language model's, or a tagger's
  std::vector<layers::DenseWeights> sequence_head;  // on the pooled tokens: a classifier's
  Pooling sequence_pooling = Pooling::cls;
};

/// How hidden states become one vector: the sentence-transformers modules, or their defaults.
struct EmbeddingRecipe {
  std::vector<Pooling> poolings;  // their results stand side by side
  bool pool_prefix = true;        // whether the prefix's tokens count in pooling
  std::vector<layers::DenseWeights> dense;
  bool normalize = false;
  int dimensions = 0;  // keep only the first so many; 0 keeps all
  std::vector<std::pair<std::string, std::string>> prompts;
  std::string default_prefix;
  std::string similarity = "cosine";
};

struct Checkpoint {
  std::string family;
  Architecture architecture;
  std::shared_ptr<const tokenizer::Tokenizer> tokenizer;  // null if the checkpoint has none
  int max_tokens = 0;
  EmbeddingRecipe embedding;

  std::vector<std::string> labels;
  bool independent_labels = false;                                 // a sigmoid for each label, not a softmax over all
  layers::Activation score_activation = layers::Activation::none;  // a reranker's
  std::vector<int> end_tokens;

  /// Among them "max_tokens", "pooling" and "positional", which the caller's options may override.
  std::vector<Setting> settings;
  std::shared_ptr<const io::Repository> repository;  // null for a random model
};

/// Reads a folder, a hub model or a `random:` model. No large tensor is touched yet.
Checkpoint read_checkpoint(const std::string& name, const io::HubOptions& hub);

/// The tokenizer that read_checkpoint would give, without fetching the weights. It throws if there is none.
std::shared_ptr<const tokenizer::Tokenizer> read_tokenizer(const std::string& name, const io::HubOptions& hub);

}  // namespace sextant::models
