#include <ctime>

#include "api.h"
#include "messages.h"
#include "model_options.h"

namespace sextant::serve {
namespace {

void run_serve(CLI::App& app, const cli::Parse& parse) {
  std::vector<std::string> names;
  cli::ModelOptions model_options;
  ListenOptions listen_options;
  Models models;
  size_t max_queue = 256;
  model_options.declare(app);
  app.remove_option(app.get_option("--model"));
  cli::add_list(app, "-m,--model", names, "A folder or a hub name, by which requests know it; may be repeated")
      ->type_name("MODEL")
      ->required();
  listen_options.declare(app);
  app.add_flag("--tokens", models.allow_ids, "Accept token ids, which must be the model's own");
  cli::add_number(app, "--max-queue", max_queue, "The most requests that wait or run, for each model", 1);
  model_options.declare_prefix_cache(app);
  parse();
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) throw std::invalid_argument(name + " is named twice");
  }

  Listener listener(listen_options);  // first, as loading may take long
  const Options options = model_options.options();
  const auto load = [&](const std::string& name) {
    try {
      return Model(name, options);
    } catch (const std::invalid_argument& error) {  // an option may suit one model and not another
      throw std::invalid_argument(name + ": " + error.what());
    }
  };
  for (const std::string& name : names) {
    const Model& model = models.all.emplace_back(load(name), max_queue).model;
    cli::note(fmt::format("{}: {}, up to {} tokens, {}, {}", name, to_string(kind_of(model)), model.info().max_tokens,
                          to_string(model.info().precision), cli::counted(model.info().threads, "thread")));
  }
  models.started = std::time(nullptr);
  Api api(models);
  listener.run(api);
}

const cli::Register kServe("serve", "Serve models over HTTP, to OpenAI's clients and others", run_serve);

}  // namespace
}  // namespace sextant::serve
