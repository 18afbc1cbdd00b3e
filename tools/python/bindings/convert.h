// Values on their way between Python and the engine.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "sextant/sextant.h"

namespace sextant::python {

namespace nb = nanobind;
using namespace nb::literals;

/// A NumPy array that takes over the vector's memory.
template <class Scalar>
nb::object to_numpy(std::vector<Scalar> values, const std::vector<size_t>& shape) {
  using Values = std::vector<Scalar>;
  auto* kept = new Values(std::move(values));
  const nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Values*>(pointer); });
  return nb::ndarray<nb::numpy, Scalar>(kept->data(), shape.size(), shape.data(), owner).cast();
}

inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
/// None if the array is absent.
nb::object to_numpy(Array array);
/// A value as a message quotes it.
std::string shown(nb::handle value);
/// Messages quote files and paths, which need not be UTF-8.
nb::str to_message(std::string_view bytes);
nb::dict to_dict(Tables tables);
nb::dict to_dict(const ModelInfo& info);

template <class Scalar>
using Matrix = nb::ndarray<const Scalar, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
/// From [tokens, axes].
Coordinates to_coordinates(const std::optional<Matrix<double>>& positions);
/// The item is a text, a pair of texts, a sequence of token ids, or an Input.
Input to_input(nb::handle item, size_t index);
Inputs to_inputs(const nb::list& items);

void bind_model(nb::module_& module);
void bind_text(nb::module_& module);
void bind_schemes(nb::module_& module);

}  // namespace sextant::python
