#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "tokenizer/tokenizer.h"
#include "tokenizer/utf8.h"

namespace sextant::engine {

/// A continuation's text as its tokens come. It holds back what may yet prove to be part of a character or of a stop
/// string.
class TextStream {
 public:
  /// With room for `bytes`, it never allocates again.
  TextStream(std::span<const std::string> stops, size_t bytes) : stops_(stops) {
    text_.reserve(3 * bytes);  // a stray byte becomes the three of U+FFFD
    partial_.reserve(bytes);
  }

  /// Adds a token's bytes, and returns the text that has become final. After the `last`, nothing is held back.
  std::string_view add(std::string_view bytes, bool last) {
    tokenizer::take_characters(partial_ += bytes, text_, last);
    size_t end = text_.size();
    for (const std::string& stop : stops_) end = std::min(end, text_.find(stop, sent_));
    stopped_ = end < text_.size();
    text_.resize(end);
    if (!stopped_ && !last) {
      end = sent_;
      while (end < text_.size() && !starts_a_stop(std::string_view(text_).substr(end))) ++end;
    }
    const size_t first = std::exchange(sent_, end);
    return std::string_view(text_).substr(first, end - first);
  }

  bool stopped() const { return stopped_; }
  const std::string& text() const { return text_; }

 private:
  bool starts_a_stop(std::string_view tail) const {
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(tail); });
  }

  std::span<const std::string> stops_;
  std::string partial_, text_;
  size_t sent_ = 0;
  bool stopped_ = false;
};

}  // namespace sextant::engine
