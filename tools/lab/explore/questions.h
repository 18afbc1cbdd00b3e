// What the page may ask the engine. Every number that it shows is in one of these answers.
#pragma once

#include <functional>
#include <map>

#include "body.h"
#include "model_options.h"
#include "order_measures.h"
#include "positions_codes.h"

namespace sextant::explore {

/// One thread at a time may ask.
class Questions {
 public:
  /// The reader's own schemes are those after the first `built_in`.
  Questions(const cli::ModelOptions& chosen, size_t built_in);

  cli::JsonRow answer(std::string_view path, serve::Body& body);

 private:
  /// A model is loaded anew for each spec. The latest is kept, since texts change more often.
  struct Slot {
    cli::ModelOptions options;
    std::optional<Model> model;
  };
  using Describe = std::function<void(const Tables&, cli::TableKind, const cli::TableSource&, cli::JsonRow&)>;

  /// The one that "model" names, under "spec".
  const Model& model_for(serve::Body& body);
  /// A row for each table of "spec", which has the sizes and arrays of "model" unless there is a "width".
  cli::JsonRow each_table(serve::Body& body, const Describe& describe);

  cli::JsonRow about() const;
  cli::JsonRow order(serve::Body& body);
  cli::JsonRow embeddings(serve::Body& body);
  cli::JsonRow answers(serve::Body& body) const;
  cli::JsonRow codes(serve::Body& body);
  cli::JsonRow similarity(serve::Body& body);
  cli::JsonRow properties(serve::Body& body);

  std::map<std::string, Slot> slots_;  // "small" and "causal" for the lessons, and the reader's "chosen"
  ModelInfo chosen_;
  size_t built_in_;
  std::vector<cli::AnimalNamer> namers_ = cli::load_animal_namers(/*with_causal=*/true);
};

}  // namespace sextant::explore
