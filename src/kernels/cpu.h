#pragma once

#include <string>

#include "kernels/panels.h"

namespace sextant::kernels {

/// What the kernels use on this machine. The environment variable SEXTANT_ISA caps it.
struct Cpu {
  std::string name;
  /// int8 products of at least so many rows go to oneDNN, for instructions that Highway lacks. 0 means none do.
  int onednn_rows = 0;
  /// What is added to int8 activations: 128 where one instruction multiplies unsigned bytes by signed ones, else 0.
  int zero_point = 0;
  /// The format of attention when the model is not run at f32: bf16 only where that is faster.
  Format fast_attention = Format::f32;
};

const Cpu& cpu();

}  // namespace sextant::kernels
