#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/encode.h"
#include "layers/norm.h"

namespace sextant::layers {

using kernels::Format;

/// y = W norm(x) + bias. It alone knows its precision.
///
/// int8 needs no calibration. The input loses the bias of the norm that made it, is balanced against the weights, gets
/// fixed random signs and a Hadamard turn, and is rounded with one scale per token. The weights get the inverse of all
/// that, and one scale per output.
class Linear {
 public:
  /// What comes before the product.
  struct Input {
    NormWeights norm;             // the last norm that the input goes through, if nothing else follows it
    bool already_normed = false;  // or else this layer applies it
  };

  /// With `gate`, the output is activation(gate x) * (weights x). Nothing runs before pack().
  Linear(std::string name, LinearWeights weights, Input input = {{}, false}, std::optional<LinearWeights> gate = {});

  /// Throws std::runtime_error if a weight is not finite.
  void pack(Format format, kernels::Arena& arena);
  /// Takes the checkpoint's pages out of memory.
  void release() const;

  /// Every thread of the worker's team calls it, and all of `out` is written when it returns. It reads only its own
  /// share of the input's rows. The rows of `out` need room for whole panels.
  void apply(ConstRows input, Rows out, kernels::Epilogue epilogue, const Worker& worker) const;

  /// How far the packed weights' results are from f32's on up to 32 rows, relative to the spread of the results.
  double error_on(ConstRows input) const;

  const std::string& name() const { return name_; }
  Format format() const { return packed_.format; }
  int inputs() const { return weights_.inputs(); }
  int outputs() const { return weights_.outputs(); }

 private:
  int panel_count() const { return kernels::divide_up(outputs(), kernels::kPanel) * (gate_ ? 2 : 1); }
  /// Reads the rows of W that a panel holds into `rows`, and returns their biases.
  std::span<const float> read_panel(int panel, float* rows) const;
  std::vector<float> choose_turn();
  kernels::Operand encode(ConstRows input, const Worker& worker) const;

  std::string name_;
  LinearWeights weights_;
  std::optional<LinearWeights> gate_;
  Norm norm_;              // the one that this layer applies
  NormWeights last_norm_;  // the one that shapes its input

  kernels::PackedWeights packed_;
  std::vector<float> factors_, offsets_;  // of the input's turn
};

}  // namespace sextant::layers
