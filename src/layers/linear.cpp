#include "layers/linear.h"

namespace sextant::layers {

void Linear::apply(ConstRows input, Rows out, kernels::Epilogue epilogue, const Worker& worker) const {
  if (worker.observer != nullptr) worker.observer->before_linear(*this, input, worker.team);
  const Range groups = worker.team.share(kernels::divide_up(outputs(), kernels::kPanel));
  kernels::prefetch(packed_, kernels::row_words(format(), inputs()), groups);
  const kernels::Operand operand = encode(input, worker);
  worker.team.sync();
  kernels::multiply(operand, packed_, groups, epilogue, out);
  worker.team.sync();
}

kernels::Operand Linear::encode(ConstRows input, const Worker& worker) const {
  const int words = kernels::row_words(format(), inputs());
  const kernels::RowsOf<kernels::Word> encoded{worker.tile.operand, input.count, words, kernels::row_stride(words)};
  const kernels::Turn turn{factors_.data(), offsets_.data()};
  const Rows spare = worker.spare_rows(inputs());
  kernels::for_each_run(worker.team.share(input.count), spare.count, [&](Range rows) {
    const ConstRows normed = norm_.apply(input.slice(rows), spare);
    kernels::encode(format(), normed, turn, spare, encoded.slice(rows), worker.tile.steps + rows.begin);
  });
  return {encoded, worker.tile.steps};
}

}  // namespace sextant::layers
