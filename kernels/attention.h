#pragma once

#include <climits>

#include "kernels/key_values.h"

namespace sextant::kernels {

/// The bias of query i and key j is values[head * head_stride + query_slots[i] + key_slots[j]]. Both `values` and
/// `key_slots` may be read up to a panel past the last key.
struct ScoreBias {
  const float* values = nullptr;  // null means no bias
  size_t head_stride = 0;
  const int* query_slots = nullptr;
  const int* key_slots = nullptr;  // null means key_slots[j] = j
};

/// The keys that each query sees, as a range in each zone. The zones follow one another.
struct KeyZones {
  int count = 0;                // 0 means that it sees all
  const int* bounds = nullptr;  // [the task's queries, count, 2]
  /// [count]: 0 for the usual queries and keys. Otherwise far keys, and the queries of that number in each row.
  const int* query_sets = nullptr;
};

/// A table [2 * reach + 1, head width], by the key's position minus the query's. Farther distances take the end rows,
/// and fractions lie between two.
struct DistanceVectors {
  ConstRows rows;       // of the first head; none means no table
  int head_stride = 0;  // in floats; 0 if the heads share the table
};

/// q . for_query[distance] + scale * k . for_key[distance] is added to each score. Queries are already scaled.
struct RelativeTerms {
  DistanceVectors for_query, for_key;
  const float* positions = nullptr;  // of every token, and a panel more; null means no terms
  bool whole = true;                 // the positions have no fractions
  bool consecutive = false;          // they are 0, 1, 2 and so on
  float scale = 1;
};

/// Some queries of one sequence, in heads that share their keys and values.
struct AttentionTask {
  RowsOf<const Word> queries;  // [tokens, all heads * row_words], from store_queries, and any more sets
  Rows results;                // [tokens, all heads * head width]
  Range heads;
  int first = 0;                                  // the index of the first query in its sequence
  int length = 0;                                 // the number of keys
  int behind = INT_MAX / 2, ahead = INT_MAX / 2;  // query i sees the keys from i - behind to i + ahead
  KeyValues cache;
  ScoreBias bias;
  float* weights = nullptr;  // if not null, gets the weights of the keys that are seen: [all heads, length, length]
  KeyZones zones;
  RelativeTerms relative;
  int* blind = nullptr;  // if not null, it is lowered to the index of any query that sees no key
};

/// softmax(q . k + bias) . v, in tiles of keys, so that it never holds a length-squared matrix. A query that sees no
/// key gets zeros.
void attend(const AttentionTask& task);

}  // namespace sextant::kernels
