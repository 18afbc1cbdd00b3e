#include "model_options.h"

#include "messages.h"

namespace sextant::cli {

void ModelOptions::declare_name(CLI::App& app) {
  CLI::Option* model = app.add_option("-m,--model", name, "A folder, or a hub name with an optional @revision");
  model->type_name("MODEL")->default_str(name)->configurable(false);
  app.add_flag("--offline", offline, "Never use the network")->configurable(false);
}

void ModelOptions::declare_precision(CLI::App& app) {
  add_choice(app, "--precision", precision, "Of the matrix products", {"int4", "int7", "int8", "int16", "bf16", "f32"});
}

void ModelOptions::declare_threads(CLI::App& app) {
  add_number(app, "--threads", threads,
             "The default follows CPU affinity, the container's quota and other programs' load", 0)
      ->configurable(false);
}

void ModelOptions::declare(CLI::App& app, bool with_positional) {
  declare_name(app);
  if (with_positional) {
    const char* help = "The positional encoding; `sextant positions` lists them";
    app.add_option("-p,--positional", positional, help)->type_name("SPEC")->default_str(positional);
  }
  declare_precision(app);
  declare_threads(app);
  add_number(app, "--max-tokens", max_tokens, "The length limit, in place of the checkpoint's", 1);
  app.add_option("--pooling", pooling, "Of an embedding, in place of the checkpoint's")->type_name("mean|cls|max|last");
}

void ModelOptions::declare_prefix_cache(CLI::App& app) {
  const char* help = "The most that a model keeps of earlier prompts, for reuse; 0 for none";
  add_number(app, "--prefix-cache-bytes", prefix_cache_bytes, help, 0)->configurable(false);
}

Options ModelOptions::options() const {
  Options chosen{.positional = positional, .threads = threads, .max_tokens = max_tokens, .offline = offline};
  chosen.precision = parse_precision(precision);
  if (!pooling.empty()) chosen.pooling = parse_pooling(pooling);
  chosen.prefix_cache_bytes = prefix_cache_bytes;
  chosen.log = note;
  chosen.debug = debug;
  chosen.on_download = [bar = std::shared_ptr<ProgressBar>(), current = std::string()](
                           std::string_view file, uint64_t done, uint64_t total) mutable {
    constexpr uint64_t kMegabyte = 1'000'000;
    if (file != current) {
      current = file;
      bar = std::make_shared<ProgressBar>("MB");
      note("downloading " + current);
    }
    bar->update(done / kMegabyte, total / kMegabyte);
    if (done == total) ProgressBar::erase();
  };
  return chosen;
}

void report_speed(const std::string& work, uint64_t tokens, double seconds, const Model* model) {
  std::string line = fmt::format("{} in {:.3f} s ({:.0f} tokens/s)", work, seconds, tokens / std::max(seconds, 1e-6));
  if (model == nullptr) return note(line);
  const ModelInfo& info = model->info();
  note(fmt::format("{}; {} with {}, {}", line, to_string(info.precision), info.instruction_set,
                   counted(info.threads, "thread")));
  if (info.positional != info.native_positional && !info.name.starts_with("random:")) {
    note(
        fmt::format("the weights were trained with {}, not {}: results show what the swap does, not the scheme's merit",
                    info.native_positional, info.positional));
  }
}

}  // namespace sextant::cli
