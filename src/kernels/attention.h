#pragma once

#include <climits>

#include "kernels/panels.h"

namespace sextant::kernels {

constexpr int kWidestHead = 256;

/// Where one head's keys and values are kept, as panels of bf16 or f32.
/// A panel of keys holds 32 tokens, and a panel of values holds 32 dimensions of every token.
struct KeyValues {
  Word* data = nullptr;
  Format format = Format::f32;
  int capacity = 0;  // in tokens; a multiple of kPanel
  int head_width = 0;

  /// The words of one head. Heads, and the layers of a cache, follow one another.
  size_t words() const { return 2 * static_cast<size_t>(capacity) * row_words(format, head_width); }
  KeyValues after(size_t heads) const { return {data + heads * words(), format, capacity, head_width}; }

  Word* key_panel(int token) const {
    return data + static_cast<size_t>(token / kPanel) * kPanel * row_words(format, head_width);
  }
  /// The part of the panel of `dimension` that starts at `token`.
  Word* value_panel(int dimension, int token) const {
    return data + words() / 2 +
           (static_cast<size_t>(dimension / kPanel) * capacity + token) / values_per_word(format) * kPanel;
  }
};

/// Stores one head of the tokens from index `first` on, in a sequence that has `length` tokens so far. Threads may
/// store different tokens at once.
void store_keys_and_values(ConstRows keys, ConstRows values, int first, int length, const KeyValues& cache);

/// The bias of query i and key j is values[head * head_stride + query_slots[i] + key_slots[j]]. Both `values` and
/// `key_slots` may be read up to a panel past the last key.
struct ScoreBias {
  const float* values = nullptr;  // null means no bias
  size_t head_stride = 0;
  const int* query_slots = nullptr;
  const int* key_slots = nullptr;  // null means key_slots[j] = j
};

/// Some queries of one sequence, in heads that share their keys and values.
struct AttentionTask {
  Rows queries;  // [tokens, all heads * head width]; the results replace them
  Range heads;
  int first = 0;                                  // the index of the first query in its sequence
  int length = 0;                                 // the number of keys
  int behind = INT_MAX / 2, ahead = INT_MAX / 2;  // query i sees the keys from i - behind to i + ahead
  float scale = 1;
  KeyValues cache;
  ScoreBias bias;
  float* weights = nullptr;  // if not null, gets the weights of the keys that are seen: [all heads, length, length]
};

/// softmax(scale * q . k + bias) . v, in tiles of keys, so that it needs no memory that grows with the length.
void attend(const AttentionTask& task);

}  // namespace sextant::kernels
