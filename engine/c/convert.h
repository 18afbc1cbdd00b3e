// Between the C interface's types and statuses, and the C++ interface's types and exceptions.
#pragma once

#include <algorithm>
#include <new>

#include "sextant/sextant.h"
#include "sextant/sextant_c.h"

struct sextant_model {  // NOLINT(readability-identifier-naming)
  sextant::Model model;
  std::vector<const char*> labels;
  sextant_info info;
};

namespace sextant::c_api {

// The caller sees the C part of these; the rest is what that points into.
struct OwnedResult : sextant_result {
  Result result;
  std::vector<int32_t> own_tokens, own_dropped;
};
struct OwnedSequence : sextant_sequence {
  Generation made;
};

/// Keeps the message for sextant_last_error().
sextant_status fail(sextant_status status, std::string_view message);
const Model& loaded(const sextant_model* model);
Input from_c(const sextant_input& input, size_t index = 0);
Progress from_c(bool (*progress)(size_t, size_t, void*), void* user);
Options from_c(const sextant_options* given);
CallOptions from_c(const sextant_call_options* given);
GenerateOptions from_c(const sextant_generate_options* given);
Messages from_c(std::span<const sextant_message> given);
ChatOptions from_c(const sextant_chat_options* given);
std::unique_ptr<OwnedResult> to_c(Result result);
std::unique_ptr<OwnedSequence> to_c(Generation given);

template <class Work>
sextant_status guarded(Work work) {
  try {
    work();
    return SEXTANT_OK;
  } catch (const Cancelled& error) {
    return fail(SEXTANT_CANCELLED, error.what());
  } catch (const std::invalid_argument& error) {
    return fail(SEXTANT_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return fail(SEXTANT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(SEXTANT_FAILED, error.what());
  } catch (...) {
    return fail(SEXTANT_FAILED, "a callback or a scheme threw something that is not a std::exception");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw std::invalid_argument(std::string(name) + " is NULL");
  return pointer;
}

template <class T>
std::span<const T> items(const T* first, size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

/// Hands the caller what `make` returns, or NULL.
template <class T, class Make>
sextant_status deliver(T** output, Make make) {
  return guarded([&] {
    *required(output, "the output") = nullptr;
    *output = make().release();
  });
}

template <class Given>
Inputs from_c(std::span<const sextant_input> given, const Given* options) {
  Inputs inputs;
  inputs.reserve(given.size());
  for (size_t index = 0; index < given.size(); ++index) {
    inputs.push_back(from_c(given[index], index));
    if (options == nullptr || options->positions == nullptr) continue;
    const auto [values, tokens, axes] = options->positions[index];
    if (axes < 0) throw InputError(index, "its positions have a negative number of axes");
    if (values == nullptr && tokens > 0) throw InputError(index, "the values of its positions are NULL");
    inputs.back().positions = {{values, values + tokens * std::max(axes, 1)}, std::max(axes, 1)};
  }
  return inputs;
}

inline Inputs inputs_of(const sextant_input* inputs, size_t count, const sextant_call_options* options = nullptr) {
  return from_c(items(inputs, count, "inputs"), options);
}

}  // namespace sextant::c_api
