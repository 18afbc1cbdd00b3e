#include "models/checkpoint.h"

#include <fmt/format.h>

#include <stdexcept>

#include "io/weights.h"
#include "models/family.h"
#include "models/random_model.h"
#include "models/sentence_modules.h"
#include "positional/positions.h"
#include "tokenizer/settings.h"

namespace sextant::models {
namespace {

using tokenizer::kSettingsFile;

std::shared_ptr<const tokenizer::Tokenizer> load_tokenizer(const io::Repository& repository,
                                                           const TransformerModule& module) {
  const io::Json settings = repository.json(kSettingsFile);
  refuse_if_set(settings["auto_map"], "the tokenizer asks to run code of its own, and Sextant never does");
  refuse_if_set(settings["split_special_tokens"], "special tokens are always recognised in the text");
  return tokenizer::Tokenizer::load(repository, module.settings["do_lower_case"].boolean(false));
}

std::shared_ptr<const tokenizer::Tokenizer> random_tokenizer(const RandomModel& random) {
  return tokenizer::Tokenizer::hashed_words(static_cast<int>(random.config()["vocab_size"].integer()));
}

// What turns a reranker's logit into its score, as sentence-transformers' CrossEncoder chooses it.
void read_score_activation(const Config& config, const io::Json& options, Checkpoint& checkpoint) {
  io::Json stated = options["activation_fn"];
  std::string source = stated ? kSentenceOptionsFile : config.source();
  if (!stated) stated = config["sentence_transformers"]["activation_fn"];
  if (!stated) stated = config["sbert_ce_default_activation_function"];
  if (!stated) source = "default";
  const char* usual = checkpoint.labels.size() == 1 ? "Sigmoid" : "Identity";
  checkpoint.score_activation = parse_activation(stated, usual);
  const std::string_view name = stated.string(usual);
  checkpoint.settings.push_back({"score_activation", std::string(name.substr(name.rfind('.') + 1)), source});
}

// Vectors need no head, so a head that cannot be used is left out, and the reason is kept for whoever asks for it.
void read_head(const Family& family, Config& config, const Binder& weights, const SentenceModules& modules,
               Checkpoint& checkpoint) {
  Architecture& model = checkpoint.architecture;
  std::string kind = "none";
  try {
    family.head(config, weights, model);
    modules.score_by_logits(checkpoint);
    if (!model.sequence_head.empty()) {
      kind = "classifier";
      checkpoint.labels = checkpoint.judge == Judge::none ? config.labels() : std::vector<std::string>{"LABEL_0"};
      const std::string_view problem =
          one_of(config["problem_type"], {"single_label_classification", "multi_label_classification", "regression"});
      checkpoint.regression = problem == "regression";
      checkpoint.independent_labels = problem == "multi_label_classification" || checkpoint.labels.size() == 1;
      read_score_activation(config, modules.options(), checkpoint);
    } else if (!model.token_head.empty()) {
      kind = config.task() == Task::token_labels ? "tagger" : "language_model";
      if (kind == "tagger") checkpoint.labels = config.labels();
      if (config.task() == Task::answer_spans) kind = "answerer";
      if (kind == "language_model" && model.token_head.back().linear.outputs() == 1) kind = "discriminator";
    }
  } catch (const std::runtime_error& error) {
    model.sequence_head.clear();
    checkpoint.labels.clear();
    checkpoint.missing_head = error.what();
    kind = fmt::format("none ({})", error.what());
  }
  checkpoint.settings.push_back({"head", kind, config.source()});
}

// The limit that sentence-transformers would use, within the rows of a position table. It is multiplied by the
// config's RoPE scaling factor, unless max_seq_length is stated.
void read_limit(const Config& config, const TransformerModule& module, Checkpoint& checkpoint) {
  const Architecture& model = checkpoint.architecture;
  const io::Json tokenizer = checkpoint.repository ? checkpoint.repository->json(kSettingsFile) : io::Json();
  int limit = model.trained_length;
  std::string source = config.source();
  if (const io::Json stated = module.settings["max_seq_length"]) {
    const int length = bounded(stated, 1, kMaxPositions);
    if (length <= limit || !model.arrays.contains("learned")) {
      limit = length;
      source = module.file;
    }
  } else {
    const io::Json length = tokenizer[tokenizer.has("model_max_length") ? "model_max_length" : "max_len"];
    if (length.number(limit) < limit) {  // no limit is written as 1e30
      limit = bounded(length, 1, limit);
      source = kSettingsFile;
    }
    limit = static_cast<int>(std::min<double>(limit * model.length_factor, kMaxPositions));
    if (model.length_factor > 1) source += ", times RoPE's factor";
  }
  checkpoint.max_tokens = std::min(limit, positional::kMaxTokens);
  checkpoint.settings.push_back({"max_tokens", std::to_string(checkpoint.max_tokens), source});

  const io::Json side = tokenizer["truncation_side"];
  checkpoint.truncate_start = side ? one_of(side, {"right", "left"}) == "left"
                                   : checkpoint.tokenizer && checkpoint.tokenizer->report().truncates_start;
  if (!checkpoint.truncate_start) return;
  checkpoint.settings.push_back({"truncation_side", "left", side ? kSettingsFile : "tokenizer.json"});
  if (!side) checkpoint.overrides.emplace_back("truncation_side left");
}

void report_tokenizer(const TransformerModule& module, Checkpoint& checkpoint) {
  const tokenizer::Tokenizer& tokenizer = *checkpoint.tokenizer;
  const tokenizer::Report& report = tokenizer.report();
  std::vector<Setting>& settings = checkpoint.settings;
  settings.push_back({"tokenizer", tokenizer.description(), tokenizer.source()});
  if (module.settings["do_lower_case"].boolean(false)) settings.push_back({"do_lower_case", "true", module.file});
  settings.append_range(report.settings);
  checkpoint.overrides.append_range(report.overrides);

  const Architecture& model = checkpoint.architecture;
  if (tokenizer.size() > model.vocabulary()) {
    settings.push_back({"tokens with no embedding", fmt::format("ids from {}", model.vocabulary()), "config.json"});
  }
  if (checkpoint.family == "gpt2") {
    for (const io::Json& name : checkpoint.repository->json(kSettingsFile)["model_input_names"].items()) {
      if (name.string() == "token_type_ids") refuse_if_set(name, "GPT-2 would add a word's embedding for each type");
    }
  }
  if (model.embedding.types.empty() || !report.has_types) return;
  const int text[] = {0};
  const bool typed = !tokenizer.wrap(text, text).types.empty() || !tokenizer.wrap(text).types.empty();
  settings.push_back({"token_types", typed ? "as in the template" : "all 0", "model_input_names, or else the class"});
  // Stored fingerprints say nothing of types where BERT has them, or where another family does not.
  if (typed != (checkpoint.family == "bert")) checkpoint.overrides.push_back(fmt::format("token_types {}", typed));
}

// A checkpoint's own spec may use only the checkpoint's arrays, never a file that it names, and a mistake in it is the
// file's and not the caller's.
void check_native_spec(const Stack& model) {
  const auto stored = [&](const std::string& name) {
    if (!model.arrays.contains(name)) {
      throw std::invalid_argument(fmt::format("the weights have no array \"{}\"", name));
    }
    return model.arrays.at(name)();
  };
  try {
    const positional::Positions positions(model.positional, "", model.scheme_geometry(), stored);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("config.json: {}", error.what()));
  }
}

// The part that stored and random models share. `checkpoint` comes with its repository and tokenizer.
Checkpoint assemble(Checkpoint checkpoint, const Family& family, Config& config, const Binder& weights,
                    const SentenceModules& modules) {
  checkpoint.family = config["model_type"].string();
  checkpoint.architecture = family.body(config, weights);
  const Architecture& model = checkpoint.architecture;
  if (config["is_causal"].boolean(model.causal()) != model.causal()) {
    config["is_causal"].fail("changes the family's attention mask, which Sextant does not support");
  }
  checkpoint.settings = {{"family", checkpoint.family, config.source()},
                         {"positional", model.positional, config.source()}};
  read_limit(config, modules.transformer(), checkpoint);
  modules.apply(checkpoint);
  read_head(family, config, weights, modules, checkpoint);
  if ((model.causal() || model.decoder) && checkpoint.repository) {
    checkpoint.generation = read_generation_rules(checkpoint.repository->json("generation_config.json"), config.json(),
                                                  model, checkpoint.settings);
    if (checkpoint.tokenizer && !model.decoder) {
      checkpoint.chat_template = ChatTemplate::load(*checkpoint.repository, checkpoint.tokenizer, checkpoint.settings);
    }
  }

  if (checkpoint.tokenizer) report_tokenizer(modules.transformer(), checkpoint);
  checkpoint.settings.append_range(config.settings());
  return checkpoint;
}

Checkpoint random_checkpoint(const RandomModel& random) {
  Config config(random.config(), "the model's name");
  const Binder weights({}, "", "",
                       [&](const std::string& name, const Shape& shape) { return random.tensor(name, shape); });
  Checkpoint checkpoint = assemble({.tokenizer = random_tokenizer(random)}, kSextant, config, weights, {});

  Architecture& model = checkpoint.architecture;
  const auto add_array = [&](const std::string& name, std::initializer_list<int> sizes) {
    model.arrays[name] = [=, shape = Shape(sizes.begin(), sizes.end())] {
      return lazy_array(random.tensor("positional." + name, shape))();
    };
  };
  const Geometry geometry = model.geometry();
  add_array("learned", {geometry.trained_length, geometry.width});
  add_array("t5", {32, geometry.heads});
  add_array("shaw", {33, geometry.head_width});
  add_array("deberta", {geometry.layers, 2, 32, geometry.width});
  add_array("fire", {32, 2 + geometry.heads});
  return checkpoint;
}

Checkpoint stored_checkpoint(const std::string& name, const io::Repository& files) {
  // The small files come first, so that a model that cannot run is refused before its weights are downloaded.
  const auto repository = std::make_shared<const io::Repository>(files);
  if (repository->has_side_file("adapter_config.json")) {
    throw std::runtime_error(fmt::format(
        "{} has an adapter_config.json, and Sextant does not apply adapters; load the model with peft, call "
        "merge_and_unload(), and save the result in a new folder",
        name));
  }
  const SentenceModules modules(*repository);
  Config config(repository->json("config.json"), "config.json");
  if (!config.json()) {
    throw std::runtime_error(fmt::format("{} has no config.json, so it is not a transformers checkpoint", name));
  }
  const Family& family = find_family(config);
  Checkpoint checkpoint{.repository = repository};
  try {
    checkpoint.tokenizer = load_tokenizer(*repository, modules.transformer());
  } catch (const std::runtime_error& error) {
    // The older files often belong to a class that is not supported, and token ids need none of them.
    if (repository->has_side_file("tokenizer.json") || repository->has_side_file("vocab.txt")) throw;
    checkpoint.missing_tokenizer = error.what();
  }
  checkpoint = assemble(std::move(checkpoint), family, config,
                        Binder(io::read_weights(*repository), family.prefix, name), modules);
  check_native_spec(checkpoint.architecture);
  if (checkpoint.architecture.decoder) check_native_spec(*checkpoint.architecture.decoder);
  return checkpoint;
}

}  // namespace

Checkpoint read_checkpoint(const std::string& name, const io::HubOptions& hub) {
  if (RandomModel::is_named(name)) return random_checkpoint(RandomModel(name));
  Checkpoint checkpoint;
  io::Repository::open(name, hub, [&](const io::Repository& files) { checkpoint = stored_checkpoint(name, files); });
  return checkpoint;
}

std::shared_ptr<const tokenizer::Tokenizer> read_tokenizer(const std::string& name, const io::HubOptions& hub) {
  if (RandomModel::is_named(name)) return random_tokenizer(RandomModel(name));
  std::shared_ptr<const tokenizer::Tokenizer> found;
  io::Repository::open(name, hub, [&](const io::Repository& repository) {
    found = load_tokenizer(repository, read_transformer_module(repository));
    if (!found)
      throw std::runtime_error(name + " has no tokenizer: neither tokenizer.json nor its class's older files");
  });
  return found;
}

}  // namespace sextant::models
