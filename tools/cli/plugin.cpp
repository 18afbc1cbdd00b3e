#include "plugin.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace sextant::cli {

void load_plugin(const std::filesystem::path& file) {
  // Given a bare name, dlopen would search the system's folders and not this one.
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(std::string("cannot load the plug-in ") + dlerror());
  void* entry = dlsym(library, "sextant_plugin");
  if (entry == nullptr) {
    throw std::runtime_error(file.string() + " does not define `extern \"C\" SEXTANT_API void sextant_plugin()`");
  }
  reinterpret_cast<void (*)()>(entry)();
}

}  // namespace sextant::cli
