// The tiny tokenizers that tests/reference/make_tokenizers.py wrote.
#pragma once

#include <fmt/format.h>

#include "support/support.h"
#include "tokenizer/tokenizer.h"

namespace sextant::tokenizer {

using Ids = std::vector<int>;

inline std::vector<io::Json> rows(const std::string& file) {
  return io::Json::load(test::fixture("tokenizers/" + file)).items();
}

inline io::Json row_named(const std::string& file, std::string_view name) {
  for (const io::Json& row : rows(file)) {
    if (row["name"].string() == name) return row;
  }
  throw std::invalid_argument(fmt::format("{} has no {}", file, name));
}

inline Ids ids_of(const io::Json& list) {
  Ids ids;
  for (const io::Json& id : list.items()) ids.push_back(static_cast<int>(id.integer()));
  return ids;
}

inline std::shared_ptr<const Tokenizer> parse(std::string_view json, bool lowercase = false) {
  return Tokenizer::from_json(io::Json::parse(json, "tokenizer.json"), lowercase);
}

/// An object's members without the braces, each followed by a comma.
inline std::string members_of(const io::Json& object) {
  std::string text;
  for (const auto& [key, value] : object.members()) text += fmt::format("{}:{},", io::json_string(key), value.dump());
  return text;
}

/// A family's stages, with the model that it names. Of two equal keys the later counts.
inline std::shared_ptr<const Tokenizer> family(std::string_view name, bool lowercase = false) {
  const io::Json file = row_named("families.json", name)["file"];
  std::string model =
      members_of(row_named("models.json", file["model"].string())["model"]) + members_of(file["options"]);
  model.pop_back();
  return parse(fmt::format(R"({{{} "model": {{{}}}}})", members_of(file), model), lowercase);
}

}  // namespace sextant::tokenizer
