#include "io/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <stdexcept>

#include "io/convert.h"
#include "io/file.h"
#include "io/json.h"

namespace sextant::io {

namespace {

// Integers are left out on purpose: in a checkpoint they are quantised weights, which mean nothing without scales.
constexpr std::array kWeightTypes = {stored_type<float>("F32"), stored_type<Float16>("F16"),
                                     stored_type<Bfloat16>("BF16"), stored_type<double>("F64")};

size_t count_of(std::span<const size_t> shape) { return std::ranges::fold_left(shape, 1UZ, std::multiplies()); }

}  // namespace

Tensor::Tensor(std::string name, std::vector<size_t> shape, std::vector<float> values)
    : name_(std::move(name)), shape_(std::move(shape)), size_(count_of(shape_)) {
  if (size_ != values.size()) {
    throw std::invalid_argument(fmt::format("tensor {} needs {} values, not {}", name_, size_, values.size()));
  }
  values_ = std::make_shared<const std::vector<float>>(std::move(values));
}

Tensor::Tensor(std::string name, std::vector<size_t> shape, std::string_view type, std::shared_ptr<const File> file,
               size_t offset)
    : name_(std::move(name)),
      type_(type),
      shape_(std::move(shape)),
      size_(count_of(shape_)),
      offset_(offset),
      file_(std::move(file)) {}

void Tensor::read_unchecked(size_t first, std::span<float> out) const {
  const auto* type = std::ranges::find(kWeightTypes, type_, &StoredType::name);
  if (type == kWeightTypes.end()) {
    throw std::runtime_error(
        fmt::format("tensor {} is stored as {}, but weights must be F32, F16, BF16 or F64", excerpt(name_), type_));
  }
  if (first > size_ || out.size() > size_ - first) {
    throw std::invalid_argument(fmt::format("tensor {} has {} values, too few to read {} from index {}", excerpt(name_),
                                            size_, out.size(), first));
  }
  if (out.empty()) return;
  if (!file_) return static_cast<void>(std::copy_n(values_->begin() + first, out.size(), out.begin()));
  const size_t size = type->size, offset = offset_ + first * size;
  if (type_ == "F32") return file_->read_unchecked(offset, {reinterpret_cast<char*>(out.data()), out.size_bytes()});
  std::array<char, 32768> stored;
  for (size_t done = 0, count = 0; done < out.size(); done += count) {
    count = std::min(stored.size() / size, out.size() - done);
    file_->read_unchecked(offset + done * size, {stored.data(), count * size});
    type->convert({stored.data(), count * size}, out.subspan(done, count));
  }
}

void Tensor::read(size_t first, std::span<float> out) const {
  read_unchecked(first, out);
  check_unchanged();
}

void Tensor::check_unchanged() const {
  if (file_) file_->check_unchanged();
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(size());
  read(0, values);
  return values;
}

}  // namespace sextant::io
