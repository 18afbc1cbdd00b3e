// Plain double-precision formulas that the kernels are held against.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/activation.h"

namespace sextant::kernels {

inline double reference_activation(Activation activation, double x) {
  const auto sigmoid = [](double y) { return 1 / (1 + std::exp(-y)); };
  switch (activation) {
    case Activation::gelu:
      return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::quick_gelu:
      return x * sigmoid(1.702 * x);
    case Activation::silu:
      return x * sigmoid(x);
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::tanh:
      return std::tanh(x);
    case Activation::sigmoid:
      return sigmoid(x);
    case Activation::none:
      break;
  }
  return x;
}

constexpr Activation kActivations[] = {Activation::none,       Activation::gelu,   Activation::gelu_tanh,
                                       Activation::quick_gelu, Activation::silu,   Activation::relu,
                                       Activation::tanh,       Activation::sigmoid};

}  // namespace sextant::kernels
