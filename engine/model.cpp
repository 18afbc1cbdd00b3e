// Loading a model, and what it says about itself.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "engine/model.h"
#include "kernels/cpu.h"

namespace sextant {
namespace engine {
namespace {

int length_limit(const ModelState& model, int asked) {
  const int longest = model.positions.source.longest();
  if (asked < 0 || asked > longest) {
    throw std::invalid_argument(fmt::format("a limit of {} tokens is out of range: the positions \"{}\" reach {}",
                                            asked, model.positions.source.spec(), longest));
  }
  return asked > 0 ? asked : model.positions.source.limit(model.checkpoint.max_tokens);
}

// Applies the caller's pooling, and returns the width of a vector.
int settle_pooling(models::EmbeddingRecipe& recipe, std::optional<Pooling> asked, int width) {
  if (asked) recipe.poolings = {*asked};
  const int pooled = width * static_cast<int>(recipe.poolings.size());
  if (!recipe.dense.empty() && recipe.dense.front().linear.inputs() != pooled) {
    throw std::invalid_argument("this checkpoint's dense layer needs its own poolings, side by side");
  }
  const int full = recipe.dense.empty() ? pooled : recipe.dense.back().linear.outputs();
  return recipe.dimensions > 0 ? std::min(recipe.dimensions, full) : full;
}

void debug(const Options& options, const std::string& message) {
  if (options.debug) options.debug(message);
}

models::Checkpoint read_checkpoint(const std::string& name, const Options& options) {
  debug(options, "reading the settings and the tokenizer of " + name);
  return models::read_checkpoint(name, hub_options(options));
}

Precision precision_in_use(const Options& options) {
  const Precision used = runs_as(options.precision);
  if (used != options.precision && options.log) {
    options.log(fmt::format("{} gains nothing with {}, and runs as {}", to_string(options.precision),
                            kernels::cpu().name, to_string(used)));
  }
  return used;
}

void report_onednn(ModelInfo& info, const Options& options) {
  const kernels::Cpu& cpu = kernels::cpu();
  if (cpu.onednn_status.empty()) return;
  info.settings.push_back({"onednn", cpu.onednn_status, "CPU"});
  if (cpu.onednn == nullptr && options.log) options.log("oneDNN is " + cpu.onednn_status);
}

// Says what calibration has moved to a higher precision, in the settings and in the log.
void report_fallbacks(ModelState& model, const Options& options) {
  const auto& [linears, sharp_linears, wide_linears, wide_blocks, large_scores, asked_wide] = model.network.calibration;
  const auto note = [&](const char* name, const std::string& value) {
    model.info.settings.push_back({name, value, "calibration"});
    if (options.log) options.log(fmt::format("{}: {}", name, value));
  };
  const Precision wide = runs_as(asked_wide);
  if (wide_blocks > 0) {
    note("sensitive blocks", fmt::format("0-{} magnify rounding, so they run in {}, and attention in f32",
                                         wide_blocks - 1, to_string(wide)));
  }
  const char* attention = model.network.attention_format == layers::Format::bf16 ? "bf16" : "f32";
  const bool is_fallback = wide_blocks > 0 || large_scores;
  model.info.settings.push_back({"attention", attention, is_fallback ? "calibration" : "precision and CPU"});
  debug(options, fmt::format("loaded: products in {}, attention in {}", to_string(model.info.precision), attention));

  std::vector<std::string> moved;
  for (size_t i = 0; i < linears.size(); ++i) {
    if (linears[i].precision == (i < wide_linears ? wide : model.info.precision)) continue;
    moved.push_back(fmt::format("{} in {}", linears[i].name, to_string(linears[i].precision)));
  }
  if (moved.empty() || !options.log) return;
  constexpr size_t kNamed = 4;
  options.log(fmt::format("{} is too coarse for {} of {} linear layers: {}{}", to_string(model.info.precision),
                          moved.size(), linears.size(),
                          fmt::join(std::span(moved).first(std::min(moved.size(), kNamed)), ", "),
                          moved.size() > kNamed ? ", ..." : ""));
}

ModelInfo describe(ModelState& model, const std::string& name, const Options& options) {
  models::Checkpoint& checkpoint = model.checkpoint;
  const models::Architecture& architecture = checkpoint.architecture;
  const Geometry geometry = architecture.geometry();
  const layers::SublayerNorms& norms = architecture.blocks.front().feed_forward_norms;
  constexpr auto kLayerNorm = layers::NormWeights::Kind::layer;
  ModelInfo info{
      .name = name,
      .revision = checkpoint.repository ? checkpoint.repository->revision() : "",
      .family = checkpoint.family,
      .geometry = geometry,
      .decoder_layers = architecture.decoder ? architecture.decoder->geometry().layers : 0,
      .vocabulary = architecture.vocabulary(),
      .dimensions = settle_pooling(checkpoint.embedding, options.pooling, geometry.width),
      .max_tokens = length_limit(model, options.max_tokens),
      .positional = model.positions.source.spec(),
      .native_positional = options.positional == "native" ? model.positions.source.spec() : architecture.positional,
      .layer_norm = norms.input.kind == kLayerNorm || norms.output.kind == kLayerNorm,
      .precision = precision_in_use(options),
      .instruction_set = kernels::cpu().name,
      .threads = model.budget.threads(),
      .labels = checkpoint.labels,
      .prompts = checkpoint.embedding.prompts,
      .default_prefix = checkpoint.embedding.default_prefix,
      .similarity = checkpoint.embedding.similarity,
      .settings = checkpoint.settings};
  for (Setting& setting : info.settings) {
    if (setting.name == "max_tokens" && info.max_tokens != checkpoint.max_tokens) {
      setting = {setting.name, std::to_string(info.max_tokens),
                 options.max_tokens > 0 ? "option" : "positional option"};
    } else if (setting.name == "pooling" && options.pooling) {
      setting = {setting.name, std::string(to_string(*options.pooling)), "option"};
    } else if (setting.name == "positional" && options.positional != "native") {
      setting = {setting.name, info.positional, "option"};
    }
  }
  debug(options, fmt::format("{} the weights of a {} model with the positions {}: {} kernels, {} threads",
                             info.precision == Precision::f32 ? "packing" : "quantizing and calibrating", info.family,
                             info.positional, info.instruction_set, info.threads));
  return info;
}

}  // namespace

int thread_count(const Options& options) {
  constexpr int kMaxThreads = 1024;
  if (options.threads < 0 || options.threads > kMaxThreads) {
    throw std::invalid_argument(
        fmt::format("threads is {}, but should be from 1 to {}, or 0 for the default", options.threads, kMaxThreads));
  }
  return options.threads > 0 ? options.threads : std::min(default_threads(), kMaxThreads);
}

io::HubOptions hub_options(const Options& options) {
  return {options.offline, options.on_download, options.log, false, options.cache_folder, options.token};
}

ModelState::ModelState(const std::string& name, const Options& options)
    : budget(thread_count(options), /*gives_way=*/options.threads == 0),
      prefixes(options.prefix_cache_bytes),
      checkpoint(read_checkpoint(name, options)),
      positions(side_positions(options.positional, checkpoint.architecture, array_digest)),
      info(describe(*this, name, options)),
      network(checkpoint, positions, info.precision, budget) {
  report_fallbacks(*this, options);
  report_onednn(info, options);
}

const tokenizer::Tokenizer& ModelState::tokenizer() const {
  if (!checkpoint.missing_tokenizer.empty()) throw std::runtime_error(checkpoint.missing_tokenizer);
  if (!checkpoint.tokenizer) {
    throw std::runtime_error(info.name + " has no tokenizer, so it takes only token ids");
  }
  return *checkpoint.tokenizer;
}

void ModelState::check_head() const {
  if (!checkpoint.missing_head.empty()) throw std::runtime_error(checkpoint.missing_head);
}

const layers::Head& ModelState::language_head() const {
  check_head();
  const int vocabulary = network.stack(Side::target).embedding.vocabulary();
  if (!network.causal || network.token_head().empty() || network.token_head().outputs() != vocabulary) {
    throw std::invalid_argument(info.name + " is not a causal language model, so it cannot predict the next token");
  }
  return network.token_head();
}

void ModelState::check_can_generate() const {
  language_head();
  if (!checkpoint.generation.refusal.empty()) throw std::runtime_error(checkpoint.generation.refusal);
}

std::shared_ptr<const positional::PositionTables> ModelState::tables(int length, int first, const Coordinates& given,
                                                                     size_t input, Side side) const try {
  return positions[side].tables(length, first, given);
} catch (const std::invalid_argument& error) {
  if (given.values.empty()) throw;
  throw InputError(input, error.what());
}

void ModelState::check_finite(std::span<const float> results) const {
  if (std::ranges::count_if(results, [](float value) { return !std::isfinite(value); }) > 0) fail_as_not_finite();
}

void ModelState::fail_as_blind(size_t input, int token) const {
  throw InputError(input, fmt::format("its token {} sees no key, under the positions \"{}\" and the model's own mask",
                                      token + 1, info.positional));
}

void ModelState::fail_as_not_finite() const {
  throw std::runtime_error(
      fmt::format("the weights of {}, with the positions \"{}\", give NaN or infinity", info.name, info.positional));
}

}  // namespace engine

Model::Model(const std::string& name, const Options& options) : state_(std::make_shared<const State>(name, options)) {}

const ModelInfo& Model::info() const { return state_->info; }

std::vector<LinearReport> Model::linears() const { return state_->network.calibration.linears; }

Tables Model::tables(int length, int layer, const Coordinates& positions) const {
  return state_->positions.source.describe(length, layer, positions);
}

std::string Model::fingerprint() const {
  const State& model = *state_;
  std::call_once(model.fingerprinted, [&] {
    io::Digest digest;
    if (const auto& repository = model.checkpoint.repository) {
      for (const auto& [name, file] : repository->found()) digest.add(name).add(file.hex());
    } else {
      digest.add(model.info.name);  // a random model is what its name says
    }
    digest.add(model.info.positional).add(model.array_digest.hex()).add(std::to_string(model.info.max_tokens));
    for (const Pooling pooling : model.checkpoint.embedding.poolings) digest.add(to_string(pooling));
    model.positions.source.identify(model.info.max_tokens, [&](std::span<const float> table) { digest.add(table); });
    for (const std::string& setting : model.checkpoint.overrides) digest.add(setting);
    // Precisions share a fingerprint, except where the choice of one can visibly move the vectors.
    if (model.info.precision == Precision::int4) digest.add("int4");
    if (model.network.calibration.wide_blocks > 0) digest.add("sensitive blocks");
    model.fingerprint = digest.hex();
  });
  return model.fingerprint;
}

void fetch(const std::string& name, const std::filesystem::path& folder, const Options& options, bool update) {
  io::HubOptions hub = engine::hub_options(options);
  hub.update = update;
  const models::Checkpoint checkpoint = models::read_checkpoint(name, hub);
  if (!checkpoint.repository) throw std::invalid_argument("a random model has no files to fetch");
  if (!checkpoint.missing_tokenizer.empty()) throw std::runtime_error(checkpoint.missing_tokenizer);
  if (!update || !folder.empty()) checkpoint.repository->copy_found(folder);
  if (update) checkpoint.repository->pin();
}

std::string_view version() { return SEXTANT_VERSION; }

}  // namespace sextant
