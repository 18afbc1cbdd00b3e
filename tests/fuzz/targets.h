#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/support.h"

namespace sextant::fuzz {

// Each reads `bytes` as its kind of input, and uses the result.
void safetensors(std::string_view bytes);
void torch_file(std::string_view bytes);
void config(std::string_view bytes);
void tokenizer_json(std::string_view bytes);
void sentencepiece(std::string_view bytes);
void spec(std::string_view bytes);
void npy(std::string_view bytes);
void csv(std::string_view bytes);
void jsonl(std::string_view bytes);
void tokens(std::string_view bytes);
void chat_template(std::string_view bytes);
void request(std::string_view bytes);

using Target = void (*)(std::string_view);

/// Whether the target took the input. It may refuse in the two ways that Sextant promises; any other exception, such
/// as std::bad_alloc or std::out_of_range, is a finding, and passes through.
inline bool accepts(Target target, std::string_view bytes) {
  try {
    target(bytes);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

/// Something that must be true of whatever was accepted.
inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("this does not hold: ") + property);
}

/// Steps in which even a refusal is a finding.
inline void require_success(const std::function<void()>& steps) {
  try {
    steps();
  } catch (const std::exception& error) {
    throw std::logic_error(error.what());
  }
}

/// Writes a file into a folder that lasts as long as the process.
inline std::filesystem::path as_file(const std::string& name, std::string_view bytes) {
  static const test::TempFolder folder;
  return folder.write(name, bytes);
}

}  // namespace sextant::fuzz
