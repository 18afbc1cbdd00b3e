// JSON Lines: one object a line.
#include "records/formats.h"
#include "records/json_record.h"

namespace sextant::cli {
namespace {

class JsonlReader : public RecordReader {
 public:
  using RecordReader::RecordReader;

 protected:
  Found read(Record& record) override {
    std::string_view line;
    if (!lines().next(line)) return Found::end;
    line = trimmed(line);
    if (line.empty()) return Found::nothing;
    record.line = lines().number();
    if (const char* kind = other_kind(line)) {
      if (!has_begun_) lines().fail(kind);  // then it is the file's fault, and not one record's
      lines().blame(kind);
    }
    has_begun_ = true;
    try {
      fill(record, JsonRecord(line));
    } catch (const std::runtime_error& error) {
      lines().blame(error.what());
    }
    return Found::record;
  }

 private:
  const char* other_kind(std::string_view line) const {
    if (!schema().messages && count_token_ids(line) > 1) return "this looks like token ids; to run them, add --tokens";
    if (schema().messages && line.starts_with('[') && !line.contains("\"messages\"") && line.ends_with(']')) {
      return R"(this is a bare list, but each line should be like {"messages": [...]})";
    }
    if (line.starts_with('['))
      return "this is a JSON array, but JSON Lines has one object a line; `jq -c '.[]'` converts it";
    return line == "{" ? "this object spans lines, but JSON Lines has one a line; `jq -c .` converts it" : nullptr;
  }

  void fill(Record& record, const JsonRecord& row) const {
    record.id = row.id(schema());  // first, so that a bad record has it too
    const io::Json field = row[schema().field];
    if (schema().messages) {
      read_messages(field);
      if (row.has("tools") && row["tools"] && row["tools"].dump() != "[]") {
        row["tools"].fail("is not supported; to show a template some, use --variables");
      }
    }
    record.input.text = schema().messages ? field.dump() : field.string("");
    if (!schema().pair_field.empty()) record.input.pair = row[schema().pair_field].string("");
    row.add_positions(record.input, schema());
  }

  bool has_begun_ = false;
};

}  // namespace

Coordinates read_positions(const io::Json& list) {
  const std::vector<io::Json> tokens = list.items();
  Coordinates positions;
  const bool has_axes = !tokens.empty() && tokens.front().is_array();
  for (const io::Json& token : tokens) {
    if (!has_axes) {
      positions.values.push_back(token.number());
      continue;
    }
    const std::vector<io::Json> axes = token.items();
    if (positions.values.empty()) positions.axes = static_cast<int>(axes.size());
    if (axes.empty() || std::ssize(axes) != positions.axes)
      token.fail("should have a number for each axis, and as many as the first token has");
    for (const io::Json& axis : axes) positions.values.push_back(axis.number());
  }
  return positions;
}

Messages read_messages(const io::Json& list) {
  Messages messages;
  for (const io::Json& message : list.items()) {
    messages.push_back({std::string(message["role"].string()), std::string(message["content"].string())});
    // A template compares roles exactly, and may drop a message whose role it does not know.
    const std::string role = folded_name(messages.back().role);
    if (role != messages.back().role && (role == "system" || role == "user" || role == "assistant")) {
      message["role"].fail("should be spelled " + io::json_string(role));
    }
    for (const auto& [key, value] : message.members()) {
      const bool is_empty = !value || (value.is_array() && value.items().empty());
      if (key != "role" && key != "content" && !is_empty)
        value.fail("is not supported: a message has a role and a content");
    }
  }
  if (messages.empty()) list.fail("should be a list of one message or more");
  return messages;
}

std::unique_ptr<RecordReader> make_jsonl_reader(Lines& lines, const RecordSchema& schema) {
  return std::make_unique<JsonlReader>(lines, schema);
}

}  // namespace sextant::cli
