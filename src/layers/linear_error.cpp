// The measurement behind the load-time check.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "layers/linear.h"

namespace sextant::layers {
namespace {

// Gathers, row by row, the squared error and the squared spread of a layer's results. What is the same for all the
// rows, or for all the outputs of a row, tells tokens apart no more than a bias does, so it does not count as spread.
class ErrorSums {
 public:
  explicit ErrorSums(int rows) : rows_(rows) {}

  void add_output(const float* exact, const float* packed, size_t packed_stride) {
    const int count = static_cast<int>(rows_.size());
    const float mean = count > 1 ? std::accumulate(exact, exact + count, 0.0f) / count : 0;
    for (int row = 0; row < count; ++row) {
      const double gap = packed[row * packed_stride] - exact[row], value = exact[row] - mean;
      rows_[row].error += gap * gap, rows_[row].sum += value, rows_[row].squares += value * value;
    }
    ++outputs_;
  }

  double mean_ratio() const {
    double total = 0;
    for (const Row& row : rows_) {
      const double spread = row.squares - (outputs_ > 1 ? row.sum * row.sum / outputs_ : 0);
      total += std::sqrt(row.error / std::max(spread, 1e-30));
    }
    return total / rows_.size();
  }

 private:
  struct Row {
    double error = 0, sum = 0, squares = 0;
  };
  std::vector<Row> rows_;
  int outputs_ = 0;
};

}  // namespace

// The exact results come from W . input, with the input as the one panel, so that W needs no packing.
double Linear::error_on(ConstRows input) const {
  using kernels::kPanel;
  const int width = inputs();
  std::vector<float> spare(kernels::padded_width(Format::int8, width)), scales(kPanel), zeros(kPanel);
  std::vector<float> rows(static_cast<size_t>(kPanel) * width), exact(kPanel * kPanel), packed(kPanel * kPanel);
  std::vector<kernels::Word> input_panel(rows.size());
  for (int row = 0; row < input.count; ++row) {
    kernels::put_column(reinterpret_cast<const kernels::Word*>(norm_.apply(input[row], spare.data())), width,
                        input_panel.data(), row);
  }
  std::vector<kernels::Word> encoded(kPanel * kernels::row_stride(static_cast<int>(spare.size())));
  Worker worker{.spare_row = spare.data()};
  worker.tile.operand = encoded.data(), worker.tile.scales = scales.data();
  const kernels::Operand operand = encode(input, worker);

  ErrorSums sums(input.count);
  for (int panel = 0; panel < panel_count(); ++panel) {
    const std::span<const float> biases = read_panel(panel, rows.data());
    const int count = static_cast<int>(biases.size());
    const kernels::Operand weight_rows{
        {reinterpret_cast<kernels::Word*>(rows.data()), count, width, static_cast<size_t>(width)}, scales.data()};
    kernels::multiply(weight_rows, {.panels = input_panel.data(), .bias = zeros.data()}, {0, 1}, {},
                      {exact.data(), count, kPanel, kPanel});
    kernels::multiply(operand, packed_.panel(panel, operand.rows.width), {0, 1}, {},
                      {packed.data(), input.count, kPanel, kPanel});
    for (int output = 0; output < count; ++output) {
      float* results = &exact[output * kPanel];
      std::for_each_n(results, input.count, [&](float& result) { result += biases[output]; });
      sums.add_output(results, &packed[output], kPanel);
    }
  }
  return sums.mean_ratio();
}

}  // namespace sextant::layers
