#include "command.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

// With CLI11_COMPILE its headers hold only declarations, and the definitions are compiled once, here.
#include <CLI/impl/App_inl.hpp>
#include <CLI/impl/Argv_inl.hpp>
#include <CLI/impl/Config_inl.hpp>
#include <CLI/impl/Encoding_inl.hpp>
#include <CLI/impl/ExtraValidators_inl.hpp>
#include <CLI/impl/Formatter_inl.hpp>
#include <CLI/impl/Option_inl.hpp>
#include <CLI/impl/Split_inl.hpp>
#include <CLI/impl/StringTools_inl.hpp>
#include <CLI/impl/TypeTools_inl.hpp>
#include <CLI/impl/Validators_inl.hpp>
#include <map>

#include "io/digest.h"
#include "messages.h"
#include "records/lines.h"

namespace sextant::cli {
namespace {

auto& registry() {
  static std::map<std::pair<Section, std::string>, std::pair<const char*, Command>> commands;
  return commands;
}

io::Digest loaded_plugins;

// It stays loaded, since its entry point registers schemes.
void load_plugin(const std::filesystem::path& file) {
  if (file.extension() == ".py") {
    throw std::runtime_error(
        file.string() + ": only `sextant train` takes a plug-in in Python, and the models that it saves need none");
  }
  // Given a bare name, dlopen would search the system's folders and not this one.
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(std::string("cannot load the plug-in ") + dlerror());
  loaded_plugins.add(io::FileDigest(file).hex());
  void* entry = dlsym(library, "sextant_plugin");
  if (entry == nullptr) {
    throw std::runtime_error(file.string() + " does not define `extern \"C\" SEXTANT_API void sextant_plugin()`");
  }
  reinterpret_cast<void (*)()>(entry)();
}

}  // namespace

Register::Register(const char* name, const char* summary, Command command, Section section) {
  registry()[{section, name}] = {summary, command};
}

void run_command_line(int argc, char** argv) {
  CLI::App app("Runs transformer checkpoints on the CPU, with the positional encoding as a plug-in.", "sextant");
  app.set_version_flag("--version", "sextant " SEXTANT_VERSION);
  app.require_subcommand(0, 1)->fallthrough();
  std::vector<std::string> plugins;
  CLI::Option* plugin = app.add_option("--plugin", plugins, "Load compiled schemes of your own; may be repeated");
  plugin->type_name("FILE.so")->allow_extra_args(false);
  CLI::Option* quiet = app.add_flag("--quiet")->description("Say only warnings and errors, with no progress bar");
  CLI::Option* verbose = app.add_flag("--verbose")->description("Also say the phases of loading and the kernels");
  quiet->excludes(verbose);
  for (CLI::Option* option : app.get_options()) option->configurable(false);

  std::map<std::string, Command> commands;
  for (const auto& [key, entry] : registry()) {
    app.add_subcommand(key.second, entry.first)->group(key.first == Section::lab ? "THE POSITIONAL LAB" : "COMMANDS");
    commands[key.second] = entry.second;
  }
  // The command is found before parsing, because declaring every command's options would slow every start.
  int at = 1;
  while (at < argc && !commands.contains(argv[at])) at += argv[at] == std::string_view("--plugin") ? 2 : 1;
  const Parse parse = [&] {
    app.parse(argc, argv);
    if (at >= argc || app.get_subcommands().empty())
      throw std::invalid_argument("name a command (see `sextant --help`)");
    set_verbosity(*quiet ? Verbosity::quiet : *verbose ? Verbosity::verbose : Verbosity::normal);
    for (const std::string& file : plugins) load_plugin(file);
  };

  try {
    if (at >= argc) return parse();
    commands[argv[at]](*app.get_subcommand(argv[at]), parse);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string called = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    std::string_view problem = error.what();
    if (problem.starts_with("sextant: ")) problem.remove_prefix(problem.find(' ') + 1);
    throw std::invalid_argument(fmt::format("{} (see `sextant {}--help`)", problem, called));
  }
}

std::string resume_key(const CLI::App& app) { return app.get_name() + "\n" + app.config_to_str(/*default_also=*/true); }

std::string plugins_digest() { return loaded_plugins.hex(); }

CLI::Option* add_choice(CLI::App& app, const char* names, std::string& target, const char* help,
                        const std::vector<std::string>& choices) {
  CLI::Option* option = app.add_option(names, target, help)->check(CLI::IsMember(choices).description(""));
  return option->type_name(fmt::to_string(fmt::join(choices, "|")))->capture_default_str();
}

CLI::Option* add_text(CLI::App& app, const char* names, std::optional<std::string>& target, const char* help) {
  CLI::Option* option = app.add_option(names)->description(help)->check(utf8_fault);
  return option->each([&](const std::string& text) { target = text; });
}

CLI::Option* add_list(CLI::App& app, const char* names, std::vector<std::string>& target, const char* help) {
  CLI::Option* option = app.add_option(names)->description(help)->take_all();
  if (option->get_positional()) option->expected(-1);
  return option->each([&](const std::string& text) { target.push_back(text); });
}

void refuse_options(const CLI::App& app, std::initializer_list<const char*> names, std::string_view why) {
  for (const char* name : names) {
    if (app.count(name) > 0) throw std::invalid_argument(fmt::format("{} {}", name, why));
  }
}

}  // namespace sextant::cli
