#pragma once

#include <filesystem>

namespace sextant::cli {

/// Loads a shared library for good, and calls its `extern "C" void sextant_plugin()`, which registers its schemes.
void load_plugin(const std::filesystem::path& file);

}  // namespace sextant::cli
