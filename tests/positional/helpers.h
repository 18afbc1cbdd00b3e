#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "positional/positions.h"
#include "support/support.h"

namespace sextant::positional {

using Arrays = std::map<std::string, Array>;
using test::fails_with;
using test::near;

inline Positions make_positions(const std::string& spec, const Geometry& geometry = {}, const Arrays& arrays = {},
                                const std::string& native = "") {
  return {spec, native, geometry, [&](const std::string& name) {
            if (!arrays.contains(name)) throw std::invalid_argument("no array " + name);
            return arrays.at(name);
          }};
}

inline Tables tables_of(const std::string& spec, int length, const Geometry& geometry = {}, const Arrays& arrays = {}) {
  return make_positions(spec, geometry, arrays).describe(length, 0);
}

/// Holds 0, 1, 2 and so on.
inline Array counting(size_t rows, size_t columns) {
  Array array{{rows, columns}, std::vector<float>(rows * columns)};
  for (size_t i = 0; i < array.values.size(); ++i) array.values[i] = i;
  return array;
}

}  // namespace sextant::positional
