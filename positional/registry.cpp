#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "positional/term.h"
#include "sextant/scheme.h"

namespace sextant::positional {

// Declares the function that schemes/NAME.cpp defines, and lists what it returns.
#define SCHEME(name)                 \
  extern SchemeInfo name##_scheme(); \
  list.push_back(name##_scheme())

static std::vector<SchemeInfo> built_in_schemes() {
  std::vector<SchemeInfo> list;
  SCHEME(none);
  SCHEME(integer);
  SCHEME(normalized);
  SCHEME(binary);
  SCHEME(sine);
  SCHEME(sinusoidal);
  SCHEME(learned);
  SCHEME(rope);
  SCHEME(alibi);
  SCHEME(t5);
  SCHEME(shaw);
  SCHEME(deberta);
  SCHEME(xpos);
  SCHEME(kerple);
  SCHEME(fire);
  SCHEME(logn);
  SCHEME(sinks);
  SCHEME(self_extend);
  SCHEME(rerope);
  SCHEME(shift);
  SCHEME(interpolate);
  SCHEME(group);
  SCHEME(wrap);
  SCHEME(randomized);
  SCHEME(table);
  return list;
}

#undef SCHEME

namespace {

struct Registry {
  std::mutex mutex;
  std::vector<SchemeInfo> schemes = built_in_schemes();
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

bool is_built_in(const std::string& name) {
  static const std::vector<SchemeInfo> list = built_in_schemes();
  return std::ranges::contains(list, name, &SchemeInfo::name);
}

}  // namespace sextant::positional

namespace sextant {

void register_scheme(SchemeInfo scheme) {
  if (!positional::is_scheme_name(scheme.name)) {
    throw std::invalid_argument("\"" + scheme.name +
                                "\" cannot name a scheme: use a letter, then letters, digits, _ or -");
  }
  if (!scheme.make) throw std::invalid_argument("the scheme \"" + scheme.name + "\" has no function that makes it");
  auto& [mutex, list] = positional::registry();
  const std::scoped_lock lock(mutex);
  if (scheme.name == positional::kNative || std::ranges::contains(list, scheme.name, &SchemeInfo::name)) {
    throw std::invalid_argument("the scheme name \"" + scheme.name + "\" is taken");
  }
  list.push_back(std::move(scheme));
}

std::vector<SchemeInfo> schemes() {
  auto& [mutex, list] = positional::registry();
  const std::scoped_lock lock(mutex);
  return list;
}

}  // namespace sextant
