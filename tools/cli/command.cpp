#include "command.h"

#include <fmt/ranges.h>
#include <fmt/std.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <map>
#include <type_traits>

#include "plugin.h"

namespace sextant::cli {
namespace {

struct Entry {
  std::string summary;
  std::unique_ptr<Command> command;
  Arguments arguments;
};

auto& registry() {
  static std::map<std::pair<Section, std::string>, Entry> commands;
  return commands;
}

// Values are converted here, because CLI11 reads "010" as octal and takes "nan" for a number in any range.
void assign(std::string& target, const std::string& text, const Argument&) { target = text; }

template <class T>
  requires std::is_arithmetic_v<T>
void assign(T& target, const std::string& text, const Argument& argument) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, target);
  if (error == std::errc::result_out_of_range) throw CLI::ValidationError(text + " is out of range");
  if (error != std::errc() || end != last || !std::isfinite(target)) {
    throw CLI::ValidationError(fmt::format("\"{}\" is not a {}number", text, std::is_integral_v<T> ? "whole " : ""));
  }
  if (target < argument.least) throw CLI::ValidationError(fmt::format("{} is less than {}", text, argument.least));
  if (target > argument.most) throw CLI::ValidationError(fmt::format("{} is more than {}", text, argument.most));
}

template <class T>
void assign(std::optional<T>& target, const std::string& text, const Argument& argument) {
  assign(target.emplace(), text, argument);
}

template <class T>
void assign(std::vector<T>& target, const std::string& text, const Argument& argument) {
  assign(target.emplace_back(), text, argument);
}

CLI::Option* add_option(CLI::App& app, const Argument& argument, bool* flag) {
  return app.add_flag_callback(argument.names, [flag] { *flag = true; }, argument.help);
}

template <class T>
CLI::Option* add_option(CLI::App& app, const Argument& argument, T* target) {
  constexpr bool kIsText = std::is_assignable_v<T&, std::string> || std::is_same_v<T, std::vector<std::string>>;
  const bool is_positional = !argument.names.starts_with('-');
  CLI::Option* option = app.add_option(argument.names)->description(argument.help);
  if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices).description(""));
  option->each([target, &argument](const std::string& text) { assign(*target, text, argument); });

  const char* kind = kIsText ? "TEXT" : std::is_floating_point_v<T> ? "X" : "N";
  if (!is_positional) option->type_name(argument.value_name.empty() ? kind : argument.value_name);
  if (!argument.choices.empty()) option->type_name(fmt::to_string(fmt::join(argument.choices, "|")));
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    if (*target != T()) option->default_str(fmt::to_string(*target));
  } else if constexpr (requires { target->clear(); }) {
    option->take_all()->delimiter(kIsText ? '\0' : ',');
    if (is_positional) option->expected(-1);
  }
  return option;
}

void add_options(CLI::App& app, Entry& entry) {
  entry.command->declare(entry.arguments);
  for (const Argument& argument : entry.arguments.all) {
    CLI::Option* option = std::visit([&](auto* target) { return add_option(app, argument, target); }, argument.target);
    option->required(argument.is_required);
  }
}

}  // namespace

std::string Arguments::values(const std::vector<std::string>& left_out) const {
  std::string text;
  for (const Argument& argument : all) {
    if (std::ranges::count(left_out, argument.names) > 0) continue;
    text += argument.names + std::visit([](auto* value) { return fmt::format("={}\n", *value); }, argument.target);
  }
  return text;
}

void add_command(std::string name, std::string summary, Section section, std::unique_ptr<Command> command) {
  registry()[{section, std::move(name)}] = {.summary = std::move(summary), .command = std::move(command)};
}

Command* parse_command_line(int argc, char** argv) {
  CLI::App app("Runs transformer checkpoints on the CPU, with the positional encoding as a plug-in.", "sextant");
  app.set_version_flag("--version", "sextant " SEXTANT_VERSION);
  app.require_subcommand(0, 1)->fallthrough();
  std::vector<std::string> plugins;
  app.add_option("--plugin", plugins, "Load compiled schemes of your own; may be repeated")
      ->type_name("FILE.so")
      ->allow_extra_args(false);
  std::map<const CLI::App*, Command*> commands;
  for (auto& [key, entry] : registry()) {
    CLI::App* subcommand = app.add_subcommand(key.second, entry.summary);
    subcommand->group(key.first == Section::lab ? "THE POSITIONAL LAB" : "COMMANDS");
    // Declaring every command's options would slow every start.
    subcommand->preparse_callback([subcommand, &called = entry](size_t) { add_options(*subcommand, called); });
    commands[subcommand] = entry.command.get();
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string called = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    std::string_view problem = error.what();
    if (const std::string own_name = app.get_name() + ": "; problem.starts_with(own_name)) {
      problem.remove_prefix(own_name.size());
    }
    throw std::invalid_argument(fmt::format("{} (see `sextant {}--help`)", problem, called));
  }
  if (app.get_subcommands().empty()) throw std::invalid_argument("name a command (see `sextant --help`)");
  for (const std::string& plugin : plugins) load_plugin(plugin);
  return commands[app.get_subcommands().front()];
}

}  // namespace sextant::cli
