#include "layers/linear.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>

#include "kernels/cpu.h"

namespace sextant::layers {

using kernels::kPanel;
using kernels::Word;

Linear::Linear(std::string name, LinearWeights weights, Input input, std::optional<LinearWeights> gate)
    : name_(std::move(name)),
      weights_(std::move(weights)),
      gate_(std::move(gate)),
      norm_(input.already_normed ? NormWeights{} : input.norm),
      last_norm_(std::move(input.norm)) {}

void Linear::apply(ConstRows input, Rows out, kernels::Epilogue epilogue, const Worker& worker) const {
  if (worker.observer != nullptr) (*worker.observer)(*this, input);
  const Range groups = worker.team.share(kernels::divide_up(outputs(), kPanel));
  kernels::prefetch(packed_, kernels::row_words(format(), inputs()), groups);
  const kernels::Operand operand = encode(input, worker);
  worker.team.sync();
  kernels::multiply(operand, packed_, groups, epilogue, out);
  worker.team.sync();
}

kernels::Operand Linear::encode(ConstRows input, const Worker& worker) const {
  const int words = kernels::row_words(format(), inputs());
  const kernels::Operand operand{{worker.tile.operand, input.count, words, kernels::row_stride(words)},
                                 worker.tile.scales};
  const kernels::Turn turn{factors_.data(), offsets_.data(), kernels::cpu().zero_point};
  const Range share = worker.team.share(input.count);
  for (int row = share.begin; row < share.end; ++row) {
    const float* normed = norm_.apply(input[row], worker.spare_row);
    operand.scales[row] = kernels::encode(format(), normed, inputs(), turn, worker.spare_row, operand.rows[row]);
  }
  return operand;
}

std::span<const float> Linear::read_panel(int panel, float* rows) const {
  const LinearWeights& source = gate_ && panel % 2 == 0 ? *gate_ : weights_;
  const int first = (gate_ ? panel / 2 : panel) * kPanel, count = std::min(kPanel, outputs() - first);
  source.read(first, count, rows);
  return std::span(source.bias()).subspan(first, count);
}

// Input k is divided by sqrt(|gain_k| / |column k of W|), so that neither side of the product holds all of an outlier.
// Returns the factors for the weights.
std::vector<float> Linear::choose_turn() {
  const int width = inputs(), padded = kernels::padded_width(Format::int8, width);
  std::vector<float> rows(static_cast<size_t>(kPanel) * width), squares(width), weight_factors(padded);
  for (int panel = 0; panel < panel_count(); ++panel) {
    const size_t count = read_panel(panel, rows.data()).size();
    for (size_t row = 0; row < count; ++row)
      kernels::add_product(&rows[row * width], &rows[row * width], width, squares.data());
  }
  factors_.assign(padded, 0);
  offsets_.assign(padded, 0);
  std::mt19937 signs;
  for (int k = 0; k < width; ++k) {
    const float gain = last_norm_.gain.empty() ? 1 : std::max(std::abs(last_norm_.gain[k]), 1e-3f);
    const float balance = std::sqrt(gain / std::max(std::sqrt(squares[k]), 1e-6f)) * (signs() % 2 == 0 ? 1 : -1);
    factors_[k] = 1 / balance;
    offsets_[k] = last_norm_.bias.empty() ? 0 : -last_norm_.bias[k] / balance;
    weight_factors[k] = balance / kernels::turn_block(width);
  }
  return weight_factors;
}

void Linear::pack(Format format, kernels::Arena& arena) {
  const bool int8 = format == Format::int8;
  const int width = inputs(), words = kernels::row_words(format, width), columns = panel_count() * kPanel;
  const std::vector<float> factors = int8 ? choose_turn() : std::vector<float>(), zeros(factors.size());

  Word* panels = arena.take<Word>(static_cast<size_t>(columns) * words);
  float *bias = arena.take<float>(columns), *scales = arena.take<float>(columns);
  auto* excess = arena.take<int32_t>(columns);
  packed_ = {format, gate_.has_value(), panels, bias, scales, excess};

  std::vector<float> rows(static_cast<size_t>(kPanel) * width), spare(kernels::padded_width(format, width));
  std::vector<Word> encoded(words);
  const std::span bytes(reinterpret_cast<const int8_t*>(encoded.data()), int8 ? 4 * words : 0);
  for (int panel = 0; panel < panel_count(); ++panel) {
    const std::span<const float> biases = read_panel(panel, rows.data());
    std::fill(rows.data() + biases.size() * width, rows.data() + rows.size(), 0.0f);
    for (size_t i = 0, column = panel * kPanel; i < kPanel; ++i, ++column) {
      const float* row = &rows[i * width];
      scales[column] =
          kernels::encode(format, row, width, {factors.data(), zeros.data()}, spare.data(), encoded.data());
      kernels::put_column(encoded.data(), words, panels + static_cast<size_t>(panel) * kPanel * words,
                          static_cast<int>(i));
      excess[column] = kernels::cpu().zero_point * std::accumulate(bytes.begin(), bytes.end(), 0);
      bias[column] = i < biases.size() ? biases[i] : 0;
      if (int8 && !last_norm_.bias.empty()) bias[column] += kernels::inner_product(row, last_norm_.bias.data(), width);
      if (!std::isfinite(bias[column] + (int8 ? scales[column] : kernels::inner_product(row, row, width)))) {
        throw std::runtime_error("the weights of " + name_ + " hold NaN or infinity");
      }
    }
  }
}

void Linear::release() const {
  weights_.release();
  if (gate_) gate_->release();
}

}  // namespace sextant::layers
