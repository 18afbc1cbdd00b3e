#include "layers/kv_cache.h"

#include <algorithm>

namespace sextant::layers {
namespace {

std::shared_ptr<CacheMemory> take_memory(const std::shared_ptr<SpareMemory>& spares) {
  if (!spares) return std::make_shared<CacheMemory>();
  return {spares->take().release(),
          [spares](CacheMemory* used) { spares->give_back(std::unique_ptr<CacheMemory>(used)); }};
}

}  // namespace

kernels::KeyValues CacheShape::allocate(int tokens, kernels::Arena& arena) const {
  kernels::KeyValues first{nullptr, format, kernels::round_up(tokens, kernels::kPanel), head_width, has_far_keys};
  first.data = arena.take<kernels::Word>(first.words() * key_heads * layers);
  return first;
}

KvCache::KvCache(const CacheShape& shape, int tokens)
    : shape_(shape), memory_(take_memory(shape.spares)), first_head_(shape.allocate(tokens, *memory_)), size_(tokens) {}

void KvCache::reserve(int tokens) {
  if (tokens <= first_head_.capacity) return;
  // Spare room is on the same huge pages and so costs memory, while a copy costs about as much as one decoding step.
  KvCache larger(shape_, tokens + tokens / 4 + kernels::kPanel - 1);
  larger.copy_prefix(*this, size_);
  *this = std::move(larger);
}

void KvCache::resize(int tokens) {
  reserve(tokens);
  size_ = tokens;
}

void KvCache::clear() {
  size_ = 0;
  if (bytes() > (size_t{64} << 20)) *this = KvCache(shape_);
}

void KvCache::copy_prefix(const KvCache& other, int tokens, int shared) {
  size_ = shared;
  resize(tokens);
  const int first = shared / kernels::kPanel * kernels::kPanel, end = kernels::round_up(tokens, kernels::kPanel);
  for (int head = 0; tokens > shared && head < shape_.layers * shape_.key_heads; ++head) {
    const kernels::KeyValues from = other.first_head_.after(head), to = first_head_.after(head);
    std::copy(from.key_panel(first), from.key_panel(end), to.key_panel(first));
    if (shape_.has_far_keys)
      std::copy(from.far_keys().key_panel(first), from.far_keys().key_panel(end), to.far_keys().key_panel(first));
    for (int dimension = 0; dimension < shape_.head_width; dimension += kernels::kPanel) {
      std::copy(from.value_panel(dimension, first), from.value_panel(dimension, end), to.value_panel(dimension, first));
    }
  }
}

}  // namespace sextant::layers
