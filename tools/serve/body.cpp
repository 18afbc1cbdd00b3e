#include "body.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>

namespace sextant::serve {
namespace {

constexpr size_t kMaxKeys = 128;
constexpr size_t kMaxIds = kMaxTextBytes / sizeof(int);

// These label a request, or choose among services that are not here.
constexpr std::array<std::string_view, 6> kLabels{"user",         "metadata",         "safety_identifier",
                                                  "service_tier", "prompt_cache_key", "parallel_tool_calls"};

// Options that are not enforced, with the values, as JSON, that ask for nothing.
constexpr auto kNeutral = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"n", "1"},
    {"best_of", "1"},
    {"echo", "false"},
    {"suffix", R"("")"},
    {"logprobs", "false"},
    {"top_logprobs", "0"},
    {"frequency_penalty", "0"},
    {"presence_penalty", "0"},
    {"min_p", "0"},
    {"logit_bias", "{}"},
    {"tools", "[]"},
    {"tool_choice", R"("none")"},
    {"tool_choice", R"("auto")"},
    {"functions", "[]"},
    {"function_call", R"("none")"},
    {"function_call", R"("auto")"},
    {"response_format", R"({"type":"text"})"},
    {"modalities", R"(["text"])"},
    {"store", "false"},
    {"encoding_format", R"("float")"},
    {"rank_fields", R"(["text"])"},
});

Refusal too_large(std::string_view name, size_t size, std::string_view unit, size_t limit) {
  return {413, fmt::format("\"{}\" has {} {}, and the limit is {}", name, size, unit, limit), "input_too_large",
          std::string(name)};
}

Input read_ids(const io::Json& list, std::string_view name, bool allows_ids) {
  if (!allows_ids) {
    throw Refusal(400,
                  fmt::format("\"{}\" holds token ids, which may be another tokenizer's and would then give wrong "
                              "results. Send text: with LangChain's OpenAIEmbeddings, set "
                              "check_embedding_ctx_length=False. If the ids are this model's own, start the server "
                              "with --tokens",
                              name),
                  "token_ids_refused", std::string(name));
  }
  std::vector<int> ids;
  for (const io::Json& id : read_list(list, name, kMaxIds)) {
    if (id.integer() < 0 || id.integer() > INT_MAX) id.fail("is not a token id");
    ids.push_back(static_cast<int>(id.integer()));
  }
  return ids;
}

}  // namespace

Body::Body(std::string_view text) {
  try {
    json_ = io::Json::parse(text, "the body");
  } catch (const std::runtime_error& error) {
    throw Refusal(400, error.what(), "malformed");
  }
  if (!json_.is_object()) json_.fail("should be an object");
  if (json_.size() > kMaxKeys) throw too_large("body", json_.size(), "keys", kMaxKeys);
}

io::Json Body::operator[](std::string_view key) {
  read_.insert(key);
  return json_[key];
}

double Body::number(std::string_view key, double fallback, double min, double max) {
  const double value = (*this)[key].number(fallback);
  if (value >= min && value <= max) return value;
  throw Refusal(400, fmt::format("\"{}\" is {}, but should be from {} to {}", key, value, min, max), "",
                std::string(key));
}

int Body::integer(std::string_view key, int fallback, int min) {
  const io::Json json = (*this)[key];
  if (json.integer(min) >= min) return static_cast<int>(std::min<int64_t>(json.integer(fallback), INT_MAX));
  throw Refusal(400, fmt::format("\"{}\" is {}, but should be {} or more", key, json.dump(), min), "",
                std::string(key));
}

void Body::refuse_unread() const {
  for (const auto& [key, value] : json_.members()) {
    if (!value || read_.contains(key) || std::ranges::contains(kLabels, key)) continue;
    const std::string given = value.is_number() ? fmt::to_string(value.number() + 0.0) : value.dump();  // -0 is 0
    if (std::ranges::contains(kNeutral, std::pair(key, std::string_view(given)))) continue;
    const auto known = std::ranges::find(kNeutral, key, &decltype(kNeutral)::value_type::first);
    throw Refusal(400,
                  fmt::format("{} is not supported: leave it out{}", io::excerpt(key),
                              known == kNeutral.end() ? "" : fmt::format(", or send {}", known->second)),
                  "unsupported_parameter", std::string(key));
  }
}

std::vector<io::Json> read_list(const io::Json& list, std::string_view name, size_t limit) {
  if (!list.is_array()) list.fail(list ? "should be a list" : "is missing");
  if (list.size() == 0) throw Refusal(400, fmt::format("\"{}\" is empty", name), "empty", std::string(name));
  if (list.size() > limit) throw too_large(name, list.size(), "items", limit);
  return list.items();
}

std::string read_text(const io::Json& text, std::string_view name, size_t limit) {
  if (text.string().size() > limit) throw too_large(name, text.string().size(), "bytes in one text", limit);
  return std::string(text.string());
}

Inputs read_inputs(const io::Json& value, std::string_view name, bool allows_ids, size_t limit) {
  if (!value.is_array()) return {read_text(value, name)};
  const std::vector<io::Json> items = read_list(value, name, kMaxIds);
  if (items.front().is_number()) return {read_ids(value, name, allows_ids)};
  if (items.size() > limit) throw too_large(name, items.size(), "items", limit);
  Inputs inputs;
  for (const io::Json& item : items) {
    inputs.push_back(item.is_array() ? read_ids(item, name, allows_ids) : Input(read_text(item, name)));
  }
  return inputs;
}

}  // namespace sextant::serve
