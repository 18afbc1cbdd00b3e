#include "destination.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "io/file.h"
#include "terminal.h"

namespace sextant::cli {

void Destination::declare(CLI::App& app) {
  const std::string kinds = fmt::to_string(fmt::join(extensions, " or "));
  const auto check_extension = [this, kinds](const std::string& name) {
    const std::string extension = extension_of(name);
    if (is_compressed(extension)) {
      throw std::invalid_argument(fmt::format("-o {}: the output is not compressed; pipe it to gzip or zstd", name));
    }
    if (name.empty() || (kinds.empty() ? extension != ".npy" : std::ranges::contains(extensions, extension))) return;
    const std::string fault =
        kinds.empty() ? "this command writes text, not an array" : "the name should end in " + kinds;
    throw std::invalid_argument(fmt::format("-o {}: {}", name, fault));
  };
  CLI::Option* output =
      app.add_option("-o", file, kinds.empty() ? "Write to this file" : "Write to this file: " + kinds);
  output->type_name("FILE")->each(check_extension)->configurable(false);
  app.add_flag("--json", json, "Write JSON Lines, even to a terminal")->configurable(false);
}

Destination::Form Destination::form() const {
  if (file.empty()) return output_is_terminal() && !json ? Form::table : Form::json;
  return extension_of(file) == ".npy" ? Form::npy : Form::json;
}

void Destination::must_not_be(const std::string& input) const {
  std::error_code missing;
  if (!file.empty() && std::filesystem::equivalent(file, input == "-" ? "/dev/stdin" : input, missing)) {
    throw std::invalid_argument(fmt::format("-o {}: the output may not be the input", file));
  }
  if (file.empty() || input == "-" || !std::filesystem::is_directory(input, missing)) return;
  const auto folder = std::filesystem::weakly_canonical(std::filesystem::absolute(file)).parent_path();
  if (io::stays_inside(folder.lexically_relative(std::filesystem::canonical(input)).string())) {
    throw std::invalid_argument(
        fmt::format("-o {}: the output may not be in the folder {}, as the next run would read it", file, input));
  }
}

void Destination::reserve() {
  if (!file.empty()) reserved.emplace(file);
}

void Destination::write(std::string_view text) {
  if (file.empty()) return print(text);
  if (!reserved) reserve();
  reserved->append(text);
  reserved->commit();
}

}  // namespace sextant::cli
