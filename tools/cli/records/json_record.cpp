#include "records/json_record.h"

#include <fmt/format.h>

#include "records/formats.h"

namespace sextant::cli {
namespace {

// Unicode keeps U+FDD0 for a program's own use. Spelled "NaN", it would be blamed for a syntax error beside it.
constexpr std::string_view kNotFinite = "\"nan\uFDD0\"";

// The line with kNotFinite for each NaN, Infinity and -Infinity outside its strings; or nothing, if it has none.
std::string mark_non_finite(std::string_view line) {
  if (!line.contains("NaN") && !line.contains("Infinity")) return "";
  std::string marked;
  size_t copied = 0;
  bool in_string = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') in_string = !in_string;
    if (line[at] == '\\') ++at;
    if (in_string || at >= line.size()) continue;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (at < copied || !line.substr(at).starts_with(word)) continue;
      marked.append(line.substr(copied, at - copied)).append(kNotFinite);
      copied = at + word.size();
    }
  }
  return copied == 0 ? "" : marked.append(line.substr(copied));
}

}  // namespace

JsonRecord::JsonRecord(std::string_view line) {
  const std::string marked = mark_non_finite(line);
  has_marks_ = !marked.empty();
  row_ = io::Json::parse(has_marks_ ? marked : line, "");
}

// Goes down the path as far as it leads, and leaves the rest of it in `name`.
io::Json JsonRecord::parent_of(std::string_view& name) const {
  io::Json parent = row_;
  for (size_t dot = 0; (dot = name.find('.')) != name.npos && !parent.has(name); name.remove_prefix(dot + 1)) {
    const io::Json child = parent[name.substr(0, dot)];
    if (!child.is_object()) break;
    parent = child;
  }
  return parent;
}

bool JsonRecord::has(std::string_view name) const {
  const io::Json parent = parent_of(name);
  return parent.has(name);
}

io::Json JsonRecord::operator[](std::string_view name) const {
  std::string_view key = name;
  const io::Json parent = parent_of(key);
  io::Json value = parent[key];
  if (has_marks_ && value.dump().contains(kNotFinite)) {
    value.fail("holds NaN or Infinity; for a missing value, write null");
  }
  if (value || parent.has(key)) return value;
  if (row_.has("line") && row_.has("error") && row_["error"].is_string()) {  // a bad record's row, from a pipe
    const std::string file = row_.has("file") ? " of " + row_["file"].dump() : "";
    throw std::runtime_error(
        fmt::format("an earlier command skipped line {}{}: {}", row_["line"].dump(), file, row_["error"].string()));
  }
  const std::string path(name.substr(0, name.size() - key.size()));
  std::vector<std::string> names;
  for (const auto& member : parent.members()) names.push_back(path + std::string(member.first));
  throw std::runtime_error(
      fmt::format("there is no field {} (it has {}); {}", io::excerpt(name), quoted_names(names),
                  has("tokens") ? "to run token ids, add --tokens" : "see --field, --pair-field and --id-field"));
}

std::string JsonRecord::id(const RecordSchema& schema) const {
  return schema.needs_id || has(schema.id_field) ? (*this)[schema.id_field].dump() : "";
}

void JsonRecord::add_positions(Input& input, const RecordSchema& schema) const {
  constexpr std::string_view kKey = "positions";
  if (!has(kKey) || !row_[kKey] || schema.ignore_positions) return;
  if (schema.field == kKey || schema.pair_field == kKey || schema.id_field == kKey) return;
  if (schema.messages) {
    throw std::runtime_error(
        "a conversation cannot have \"positions\", as the template adds tokens; use generate, or add "
        "--ignore-positions");
  }
  try {
    input.positions = read_positions((*this)[kKey]);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string(error.what()) +
                             "; if these are not the tokens' positions, add --ignore-positions");
  }
  const size_t count = input.positions.values.size() / input.positions.axes;
  if (input.tokens && count != input.tokens->size()) {
    throw std::runtime_error(fmt::format("it has {} positions for {} tokens", count, input.tokens->size()));
  }
  if (count == 0 && !is_blank(input)) {
    throw std::runtime_error("\"positions\" is empty; for the usual ones, leave it out or write null");
  }
}

}  // namespace sextant::cli
