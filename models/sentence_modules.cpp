#include "models/sentence_modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "io/file.h"
#include "io/weights.h"
#include "models/binder.h"
#include "models/config.h"
#include "models/pooling_modes.h"

namespace sextant::models {
namespace {

// The class of a module. Its package has moved between versions; a class from any other package is custom code.
std::string_view module_class(const io::Json& module) {
  const std::string_view type = module["type"].string();
  return type.starts_with("sentence_transformers.") ? type.substr(type.rfind('.') + 1) : "";
}

std::string module_folder(const io::Json& module) {
  std::string folder(module["path"].string());
  if (!io::stays_inside(folder)) {
    module["path"].fail(fmt::format("is {}, but must name a folder inside the model's", module["path"].dump()));
  }
  return folder;
}

io::Json module_config(const io::Repository& repository, const std::string& file) {
  io::Json config = repository.json(file);
  if (!config) {
    throw std::runtime_error(fmt::format("{}: modules.json calls for {}, which is missing", repository.name(), file));
  }
  return config;
}

// A module can be told to work on the tokens' rows, or to write somewhere else.
void require_sentence_vector(const io::Json& config) {
  for (const char* key : {"module_input_name", "module_output_name"}) one_of(config[key], {"sentence_embedding"});
}

void check_transformer(const io::Json& module, const io::Json& settings, bool scores_by_logits) {
  if (!module["path"].string("").empty()) {
    refuse_if_set(module["path"], "save the model again with a current sentence-transformers");
  }
  refuse_other_keys(settings, {"max_seq_length", "do_lower_case", "transformer_task", "modality_config",
                               "module_output_name", "unpad_inputs"});
  if (scores_by_logits) {
    if (settings["transformer_task"].string("") != "text-generation") {
      module["type"].fail("must have the \"transformer_task\" text-generation, for LogitScore to read its logits");
    }
    one_of(settings["module_output_name"], {"causal_logits"});
    refuse_other_keys(settings["modality_config"], {"text", "message"});
    one_of(settings["modality_config"]["message"]["format"], {"flat"});
  } else {
    one_of(settings["transformer_task"], {"feature-extraction", "sequence-classification"});
    one_of(settings["module_output_name"], {"token_embeddings", "scores"});
    refuse_other_keys(settings["modality_config"], {"text"});  // "message" sends texts through a chat template
  }
  one_of(settings["modality_config"]["text"]["method"], {"forward"});
  one_of(settings["modality_config"]["text"]["method_output_name"], {"last_hidden_state", "logits"});
}

std::vector<Pooling> read_poolings(const io::Json& config) {
  std::vector<Pooling> poolings;
  if (const io::Json modes = config["pooling_mode"]) {
    for (const io::Json& mode : one_or_many(modes)) poolings.push_back(find_pooling(mode, &PoolingMode::mode));
    if (poolings.empty() || poolings.size() > std::size(kPoolingModes)) modes.fail("must list from 1 to 6 modes");
  } else {
    for (const PoolingMode& mode : kPoolingModes) {
      if (config[mode.flag].boolean(false)) poolings.push_back(mode.pooling);
    }
  }
  for (const auto& [key, value] : config.members()) {
    const bool known = std::ranges::contains(kPoolingModes, key, &PoolingMode::flag) || key == "pooling_mode" ||
                       key == "include_prompt" || key.ends_with("embedding_dimension");
    if (!known) refuse_if_set(value);
  }
  return poolings.empty() ? std::vector{Pooling::mean} : poolings;
}

layers::DenseWeights read_dense(const io::Repository& repository, const std::string& folder, int inputs) {
  const io::Json config = module_config(repository, folder + "/config.json");
  refuse_other_keys(config, {"in_features", "out_features", "bias", "activation_function", "module_input_name",
                             "module_output_name"});
  require_sentence_vector(config);
  if (config["in_features"].integer() != inputs) {
    config["in_features"].fail(
        fmt::format("is {}, but the module before it gives {}", config["in_features"].dump(), inputs));
  }
  const int outputs = bounded(config["out_features"], 1, kMaxWidth);
  const Binder weights(io::read_weights(repository, folder), "", repository.name() + "/" + folder);
  return {weights.linear("linear", outputs, inputs, config["bias"].boolean(true)),
          parse_activation(config["activation_function"], "Tanh")};
}

void read_options(const io::Json& options, Checkpoint& checkpoint) {
  EmbeddingRecipe& recipe = checkpoint.embedding;
  const auto note = [&](std::string name, std::string value) {
    checkpoint.settings.push_back({std::move(name), std::move(value), kSentenceOptionsFile});
  };
  for (const auto& [name, prefix] : options["prompts"].members()) {
    recipe.prompts.emplace_back(name, prefix.string(""));
    if (!prefix.string("").empty()) note(fmt::format("prompt {}", name), prefix.dump());
  }
  if (const io::Json name = options["default_prompt_name"]) {
    if (!options["prompts"].has(name.string())) name.fail(fmt::format("is {}, which names no prompt", name.dump()));
    recipe.default_prefix = options["prompts"][name.string()].string("");
    note("default_prompt", std::string(name.string()));
  }
  if (const io::Json name = options["similarity_fn_name"]) {
    const std::string_view similarity = one_of(name, {"cosine", "dot", "dot_product", "euclidean", "manhattan"});
    recipe.similarity = similarity == "dot_product" ? "dot" : similarity;
    note("similarity", recipe.similarity);
  }
}

}  // namespace

TransformerModule read_transformer_module(const io::Repository& repository) {
  if (!repository.has("modules.json")) return {};
  for (const char* kind : {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
    const std::string file = fmt::format("sentence_{}_config.json", kind);
    if (const io::Json settings = repository.json(file)) return {settings, file};
  }
  return {};
}

SentenceModules::SentenceModules(const io::Repository& repository) {
  const io::Json list = repository.json("modules.json");
  if (!list) return;
  const std::vector<io::Json> modules = list.items();
  if (modules.empty()) list.fail("lists no module");
  transformer_ = read_transformer_module(repository);
  options_ = repository.json(kSentenceOptionsFile);
  const bool scores_by_logits = modules.size() == 2 && module_class(modules.back()) == "LogitScore";

  for (const io::Json& module : modules) {
    const std::string_view kind = module_class(module);
    const bool first = &module == &modules.front();
    const bool pooled = pooling_folder_ && !normalize_;  // and not yet normalised
    if (kind == "Transformer" && first) {
      check_transformer(module, transformer_.settings, scores_by_logits);
    } else if (scores_by_logits && !first) {
      logit_score_ = module_config(repository, module_folder(module) + "/config.json");
      refuse_other_keys(logit_score_, {"true_token_id", "false_token_id", "module_input_name"});
      one_of(logit_score_["module_input_name"], {"causal_logits"});
    } else if (kind == "Pooling" && !first && !pooling_folder_) {
      pooling_folder_ = module_folder(module);
    } else if (kind == "Dense" && pooled) {
      dense_folders_.push_back(module_folder(module));
    } else if (kind == "Normalize" && pooled) {
      const bool has_folder = !module["path"].string("").empty();
      if (has_folder) require_sentence_vector(repository.json(module_folder(module) + "/config.json"));
      normalize_ = true;
    } else if (kind != "Dropout" || first) {
      module["type"].fail(fmt::format(
          "is {}, which Sextant does not support there; it runs a Transformer, a Pooling, any Dense modules and a "
          "Normalize, in that order, or a Transformer and a LogitScore. Run this model with sentence-transformers, or "
          "choose another",
          module["type"].dump()));
    }
  }
  if (one_of(options_["model_type"], {"SentenceTransformer", "CrossEncoder"}) == "CrossEncoder") {
    if (!logit_score_) refuse_if_set(options_["default_prompt_name"], "a classifier can have no default prompt");
  } else if (!pooling_folder_) {
    list.fail("lists no Pooling module");
  }
}

// The two rows of the language model's head, and then their difference, make a classifier with one label.
void SentenceModules::score_by_logits(Checkpoint& checkpoint) const {
  if (!logit_score_) return;
  Architecture& model = checkpoint.architecture;
  const std::vector<layers::DenseWeights> head = std::exchange(model.token_head, {});
  if (!model.causal() || head.size() != 1 || head[0].linear.outputs() != model.vocabulary()) {
    logit_score_.fail("needs a causal language model");
  }
  const auto row = [&](const char* key) {
    return head[0].linear.slice(bounded(logit_score_[key], 0, model.vocabulary() - 1), 1);
  };
  model.sequence_head = {{row("true_token_id")}};
  if (logit_score_["false_token_id"]) {
    model.sequence_head[0].linear.append(row("false_token_id"));
    model.sequence_head.push_back({{io::Tensor("difference", {1, 2}, {1, -1}), {}}});
  }
  model.sequence_pooling = Pooling::last;
  checkpoint.judge = transformer_.settings["modality_config"]["message"] ? Judge::messages : Judge::pair;
}

void SentenceModules::apply(Checkpoint& checkpoint) const {
  EmbeddingRecipe& recipe = checkpoint.embedding;
  std::vector<Setting>& settings = checkpoint.settings;
  const Architecture& model = checkpoint.architecture;

  std::string source = model.pooling ? "config.json" : "default";
  recipe.poolings = {default_pooling(model)};
  if (pooling_folder_) {
    source = *pooling_folder_ + "/config.json";
    const io::Json config = module_config(*checkpoint.repository, source);
    recipe.poolings = read_poolings(config);
    recipe.pool_prefix = config["include_prompt"].boolean(true);
  }
  std::string names;
  for (const Pooling pooling : recipe.poolings) {
    names += fmt::format("{}{}", names.empty() ? "" : "+",
                         std::ranges::find(kPoolingModes, pooling, &PoolingMode::pooling)->name);
  }
  settings.push_back({"pooling", names, checkpoint.repository ? source : "default"});
  if (!recipe.pool_prefix) settings.push_back({"include_prompt", "false", source});

  int dimensions = model.width() * static_cast<int>(recipe.poolings.size());
  for (const std::string& folder : dense_folders_) {
    recipe.dense.push_back(read_dense(*checkpoint.repository, folder, dimensions));
    const int outputs = recipe.dense.back().linear.outputs();
    settings.push_back({"dense", fmt::format("{} to {}", dimensions, outputs), folder + "/config.json"});
    dimensions = outputs;
  }
  recipe.normalize = normalize_;
  settings.push_back({"normalize", normalize_ ? "true" : "false", pooling_folder_ ? "modules.json" : "default"});
  if (const io::Json kept = options_["truncate_dim"]) {
    recipe.dimensions = std::min(bounded(kept, 1, kMaxWidth), dimensions);
    settings.push_back({"dimensions", std::to_string(recipe.dimensions), kSentenceOptionsFile});
  }
  read_options(options_, checkpoint);
}

}  // namespace sextant::models
