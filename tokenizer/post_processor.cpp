// The special tokens around a text or a pair, and the trimming of offsets.
#include <fmt/format.h>

#include <algorithm>

#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"
#include "tokenizer/vocabulary.h"

namespace sextant::tokenizer {

PostProcessor::PostProcessor(const std::vector<io::Json>& steps, const std::function<bool(int)>& assigned) {
  const auto checked_id = [&](const io::Json& value) {
    const int id = read_id(value);
    if (!assigned(id)) value.fail(fmt::format("is {}, which names no token", id));
    return id;
  };
  const auto special_id = [&](const io::Json& token) {
    const auto both = token.items();
    if (both.size() != 2) token.fail("should be a token and its id");
    return checked_id(both[1]);
  };

  bool seen = false;
  for (const io::Json& step : steps) {
    const std::string_view type = step["type"].string();
    if (type == "ByteLevel") continue;  // it changes only offsets
    if (type == "TemplateProcessing") {
      single_ = read_template(step, false, checked_id);
      pair_ = read_template(step, true, checked_id);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const int cls = special_id(step["cls"]), sep = special_id(step["sep"]);
      pair_ = single_ = {{cls, 0}, {kFirstText, 0}, {sep, 0}};
      pair_.append_range(type == "BertProcessing" ? Template{{kSecondText, 1}, {sep, 1}}
                                                  : Template{{sep, 0}, {kSecondText, 0}, {sep, 0}});
    } else {
      refuse(step["type"]);
    }
    if (seen) step.fail("is a second step that adds special tokens, which is not supported");
    seen = true;
  }
}

bool PostProcessor::has_types() const {
  return std::ranges::any_of(single_, &Item::type) || std::ranges::any_of(pair_, &Item::type);
}

void PostProcessor::drop_types() {
  for (Template* items : {&single_, &pair_}) {
    for (Item& item : *items) item.type = 0;
  }
}

PostProcessor::Template PostProcessor::read_template(const io::Json& step, bool pair,
                                                     const std::function<int(const io::Json&)>& checked_id) {
  const io::Json list = step[pair ? "pair" : "single"];
  Template items;
  for (const io::Json& entry : list.items()) {
    const bool is_text = entry.has("Sequence");
    const io::Json item = entry[is_text ? "Sequence" : "SpecialToken"];
    const std::string_view name = item["id"].string();
    const int type = read_id(item["type_id"]);
    if (is_text) {
      if (name != "A" && name != "B") refuse(item["id"]);
      items.push_back({name == "A" ? kFirstText : kSecondText, type});
      continue;
    }
    const io::Json special = step["special_tokens"][name];
    if (!special) item["id"].fail(fmt::format("is {}, which is not among the special tokens", item["id"].dump()));
    for (const io::Json& id : special["ids"].items()) items.push_back({checked_id(id), type});
  }
  if (std::ranges::count(items, kFirstText, &Item::id) != 1 ||
      std::ranges::count(items, kSecondText, &Item::id) != (pair ? 1 : 0)) {
    list.fail(pair ? "should hold the sequences A and B, once each" : "should hold the sequence A alone, once");
  }
  return items;
}

Encoding PostProcessor::fill(const Template& items, std::span<const int> first, std::span<const int> second) {
  Encoding encoding;
  encoding.ids.reserve(first.size() + second.size() + items.size());
  for (const Item& item : items) {
    std::span<const int> ids(&item.id, 1);
    if (item.id == kFirstText) ids = first;
    if (item.id == kSecondText) ids = second;
    if (item.type != 0 && !ids.empty()) {
      encoding.types.resize(encoding.ids.size());
      encoding.types.insert(encoding.types.end(), ids.size(), item.type);
    }
    encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
  }
  if (!encoding.types.empty()) encoding.types.resize(encoding.ids.size());
  return encoding;
}

Trimming::Trimming(const io::Json& post_processor) {
  for (const io::Json& step : list_steps(post_processor, "processors")) {
    if (!step["trim_offsets"].boolean(false)) continue;
    is_on = true;
    keeps_first_space = step["add_prefix_space"].boolean(false);
  }
}

void Trimming::apply(std::string_view spelling, bool is_first, std::string_view text, Span& place) const {
  if (!is_on) return;
  const auto is_blank = [](char32_t c) { return c == kCharacterOfByte[' '] || is_space(c); };
  int leading = 0;
  for (size_t at = 0; at < spelling.size() && is_blank(next_character(spelling, at));) ++leading;
  if (leading == 1 && keeps_first_space && (is_first || place.start == 0)) leading = 0;
  for (; leading > 0 && place.start < place.end; --leading) next_character(text, place.start);
  for (size_t at = spelling.size(); at > 0 && place.start < place.end && is_blank(previous_character(spelling, at));) {
    previous_character(text, place.end);
  }
}

}  // namespace sextant::tokenizer
