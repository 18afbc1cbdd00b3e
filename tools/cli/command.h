// A command is a function in a file of its own. It declares its options on `app`, calls `parse`, and does its work. It
// throws std::invalid_argument for a wrong call (exit status 2), and any other exception for a failed run (1).
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <optional>

namespace sextant::cli {

using Parse = std::function<void()>;
using Command = void (*)(CLI::App& app, const Parse& parse);

/// The heading that a command stands under in the help.
enum class Section { models, lab };

struct Register {
  Register(const char* name, const char* summary, Command command, Section section = Section::models);
};

/// Runs the command that was called, or prints the help or the version.
void run_command_line(int argc, char** argv);

/// The command's name and the values of its options. Those marked configurable(false) are left out: they cannot change
/// a bit of the result, or a digest of the input or of the model covers them.
std::string resume_key(const CLI::App& app);
/// Of the bytes of every plug-in that has been loaded.
std::string plugins_digest();

CLI::Option* add_choice(CLI::App& app, const char* names, std::string& target, const char* help,
                        const std::vector<std::string>& choices);
/// CLI11's own conversions would take "" for no value, and split "[a,b]" into a list. A text must be UTF-8.
CLI::Option* add_text(CLI::App& app, const char* names, std::optional<std::string>& target, const char* help);
CLI::Option* add_list(CLI::App& app, const char* names, std::vector<std::string>& target, const char* help);

/// For options that have no use in this call. If one was given, the error is its name and then `why`.
void refuse_options(const CLI::App& app, std::initializer_list<const char*> names, std::string_view why);

/// CLI11's own conversion reads "010" as octal, and takes "nan" for a number in any range.
template <class T>
void read_number(const std::string& text, T& target, double min, double max) {
  if constexpr (requires { target.emplace_back(); }) {
    read_number(text, target.emplace_back(), min, max);
  } else if constexpr (requires { target.emplace(); }) {
    read_number(text, target.emplace(), min, max);
  } else {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), target);
    if (error == std::errc::result_out_of_range) throw CLI::ValidationError(text + " is out of range");
    if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(target)) {
      throw CLI::ValidationError(fmt::format("\"{}\" is not a {}number", text, std::is_integral_v<T> ? "whole " : ""));
    }
    if (target < min) throw CLI::ValidationError(fmt::format("{} is less than {}", text, min));
    if (target > max) throw CLI::ValidationError(fmt::format("{} is more than {}", text, max));
  }
}

/// `target` is a number, an optional one, or a vector of them.
template <class T>
CLI::Option* add_number(CLI::App& app, const char* names, T& target, const char* help, double min,
                        double max = INFINITY) {
  CLI::Option* option = app.add_option(names)->description(help)->type_name(std::is_floating_point_v<T> ? "X" : "N");
  if constexpr (std::is_arithmetic_v<T>) option->default_str(target == 0 ? "" : fmt::to_string(target));
  return option->each([=, &target](const std::string& text) { read_number(text, target, min, max); });
}

}  // namespace sextant::cli
