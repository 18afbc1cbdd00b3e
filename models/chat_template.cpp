#include "models/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "io/file.h"
#include "tokenizer/settings.h"
#include "tokenizer/unicode.h"

namespace sextant::models {
namespace {

constexpr const char* kTemplateFile = "chat_template.jinja";

// The marks on the caller's text. No special token may touch any of it. Some of a template's tags, such as <think>, are
// tokens but not special: a model's answers spell those out, so only there are they read back as tokens.
constexpr jinja::Mark kBarsSpecial = 1, kBarsTags = 2, kBarsAll = kBarsSpecial | kBarsTags;

// Templates may build a token from one of these, as in '<|' + role + '|>'. Any other role is text.
constexpr std::string_view kUsualRoles[] = {"system", "developer", "user", "assistant", "tool"};

// Many templates pass over a role that they do not know, such as "User". The other six bits of a mark show whether any
// text of such a role has reached the prompt.
using Tracers = std::map<std::string_view, jinja::Mark>;

jinja::Mark tracer_of(std::string_view role, std::string_view content, Tracers& tracers) {
  const bool is_basic = role == "system" || role == "user" || role == "assistant";
  if (is_basic || tokenizer::skip_spaces(content, 0) == content.size()) return 0;
  return tracers.try_emplace(role, 4 << tracers.size() % 6).first->second;
}

void check_none_left_out(const Tracers& tracers, jinja::TextView prompt) {
  const jinja::Mark seen = jinja::marks_in(prompt);
  for (const auto& [role, tracer] : tracers) {
    if ((seen & tracer) != 0) continue;
    throw std::invalid_argument(fmt::format(
        "the chat template leaves out messages with the role {}; use system, user or assistant", io::excerpt(role)));
  }
}

// The config holds one template, or a list of named ones, or an object of them.
std::string default_template(const io::Json& stated) {
  if (stated.is_string()) return std::string(stated.string());
  std::map<std::string_view, io::Json> named;
  if (stated.is_object()) {
    for (const auto& [name, source] : stated.members()) named[name] = source;
  } else {
    for (const io::Json& entry : stated.items()) named[entry["name"].string()] = entry["template"];
  }
  if (!named.contains("default")) {
    stated.fail(fmt::format("has no template named \"default\"; save the one to use as {}", kTemplateFile));
  }
  return std::string(named["default"].string());
}

tokenizer::Barred barred_tokens(const tokenizer::Tokenizer& tokenizer, std::string_view source) {
  tokenizer::Barred barred;
  for (const int id : tokenizer.added_ids()) {
    const std::string_view token = tokenizer.token(id);
    if (tokenizer.is_special(id)) {
      barred[id] = kBarsSpecial;
    } else if (token.size() > 2 && (token[0] == '<' || token[0] == '[') && source.contains(token)) {
      barred[id] = kBarsTags;
    }
  }
  return barred;
}

std::tm read_date(const std::string& date) {
  std::tm time{};
  if (date.empty()) {
    const std::time_t now = std::time(nullptr);
    localtime_r(&now, &time);
  } else {
    const char* format = date.contains('T') ? "%Y-%m-%dT%H:%M:%S" : "%Y-%m-%d";
    const char* end = strptime(date.c_str(), format, &time);
    const int day = time.tm_mday;
    timegm(&time);  // fills in the weekday, and moves 30 February into March
    if (end != date.c_str() + date.size() || time.tm_mday != day || date.find('-') != 4) {
      throw std::invalid_argument(
          fmt::format("the date is {}, but should be like 2025-07-26 or 2025-07-26T09:30:00", io::excerpt(date)));
    }
  }
  // transformers' date has no time zone.
  time.tm_isdst = -1;
  time.tm_zone = "";
  return time;
}

jinja::Value message_list(const Messages& messages, Tracers& tracers) {
  if (messages.empty()) throw std::invalid_argument("the conversation has no messages");
  const jinja::Value role_key = jinja::Text(U"role"), content_key = jinja::Text(U"content");
  jinja::List list;
  size_t characters = 0;
  for (const auto& [role, content] : messages) {
    try {
      if (role.empty()) throw std::invalid_argument("its role is empty");
      if (!io::is_utf8(role) || !io::is_utf8(content)) throw std::invalid_argument("it is not UTF-8");
      const jinja::Value speaker = jinja::from_utf8(role, std::ranges::contains(kUsualRoles, role) ? 0 : kBarsAll);
      const jinja::Mark bars = role == "assistant" ? kBarsSpecial : kBarsAll;
      const jinja::Value text = jinja::from_utf8(content, bars | tracer_of(role, content, tracers));
      jinja::check_length(characters += speaker.length() + text.length());
      list.emplace_back(jinja::Dict{{role_key, speaker}, {content_key, text}});
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("messages[{}]: {}", list.size(), error.what()));
    }
  }
  return list;
}

void add_variables(const std::string& json, jinja::Variables& variables) try {
  if (json.empty()) return;
  const io::Json object = io::Json::parse(json, "the template's variables");
  for (const auto& [name, value] : object.members()) {
    if (name == "messages") value.fail("is the conversation itself, and cannot be set");
    variables[std::string(name)] = jinja::Value::from_json(value, kBarsAll);
  }
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace

std::shared_ptr<const ChatTemplate> ChatTemplate::load(const io::Repository& repository,
                                                       std::shared_ptr<const tokenizer::Tokenizer> tokenizer,
                                                       std::vector<Setting>& settings) {
  // As a side file, it is no part of the fingerprint: a template moves no vector.
  const auto file = repository.side_file(kTemplateFile);
  const io::Json stated = repository.json(tokenizer::kSettingsFile)["chat_template"];
  if (!file && !stated) return nullptr;
  const char* origin = file ? kTemplateFile : tokenizer::kSettingsFile;
  auto chat = std::make_shared<ChatTemplate>();
  try {
    std::string source = file ? io::File(*file).contents(jinja::kMaxSourceBytes) : default_template(stated);
    if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);  // an editor's byte-order mark
    chat->template_.emplace(source, file ? origin : fmt::format("the chat_template of {}", origin));
    chat->barred_ = barred_tokens(*tokenizer, source);
    settings.push_back({"chat_template", "digest " + io::Digest().add(source).hex(), origin});
  } catch (const std::runtime_error& error) {
    chat->refusal_ = error.what();
    settings.push_back({"chat_template", fmt::format("refused ({})", error.what()), origin});
  }
  chat->tokenizer_ = std::move(tokenizer);
  return chat;
}

jinja::Text ChatTemplate::render(const Messages& messages, const ChatOptions& options) const {
  if (!template_) throw std::runtime_error(refusal_);
  Tracers tracers;
  jinja::Variables variables = {{"messages", message_list(messages, tracers)},
                                {"add_generation_prompt", true},
                                {"tools", nullptr},
                                {"documents", nullptr}};
  for (const auto& [role, token] : tokenizer_->report().named_tokens) variables[role] = jinja::from_utf8(token);
  add_variables(options.variables, variables);
  jinja::Text prompt = template_->render(variables, read_date(options.date));
  check_none_left_out(tracers, prompt);
  return prompt;
}

std::string ChatTemplate::text(const Messages& messages, const ChatOptions& options) const {
  return jinja::to_utf8(render(messages, options));
}

std::vector<int> ChatTemplate::ids(const Messages& messages, const ChatOptions& options) const {
  std::string marks;
  const std::string text = jinja::to_utf8(render(messages, options), &marks);
  return tokenizer_->encode(text, marks, barred_);
}

}  // namespace sextant::models
