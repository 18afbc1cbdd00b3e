#include "model_options.h"

#include <memory>

#include "messages.h"

namespace sextant::cli {

void ModelOptions::declare_name(Arguments& arguments) {
  arguments.add("-m,--model", &name, "A folder, or a hub name with an optional @revision").shown_as("MODEL");
  arguments.add("--offline", &offline, "Never use the network");
}

void ModelOptions::declare(Arguments& arguments, bool with_positional) {
  declare_name(arguments);
  if (with_positional) {
    arguments.add("-p,--positional", &positional, "The positional encoding; `sextant positions` lists them")
        .shown_as("SPEC");
  }
  arguments.add("--precision", &precision, "Of the matrix products").one_of({"int8", "bf16", "f32"});
  arguments.add("--threads", &threads, "The default follows CPU affinity and the container's quota").at_least(0);
  arguments.add("--max-tokens", &max_tokens, "The length limit, in place of the checkpoint's").at_least(1);
  arguments.add("--pooling", &pooling, "In place of the checkpoint's").shown_as("mean|cls|max|last");
}

Options ModelOptions::reporting_options() const {
  Options chosen{.positional = positional, .threads = threads, .max_tokens = max_tokens, .offline = offline};
  chosen.log = note;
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

}  // namespace sextant::cli
