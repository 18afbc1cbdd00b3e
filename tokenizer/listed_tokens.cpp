// The added tokens that are listed outside tokenizer.json.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "tokenizer/settings.h"

namespace sextant::tokenizer {
namespace {

struct Mention {
  std::string_view content;
  io::Json flags;
  bool named = false;    // by a role, and not in a list of further special tokens
  bool unusual = false;  // under a key that a plain vocab.txt tokenizer does without
};

/// The special tokens, in the order in which they get ids.
std::vector<Mention> special_mentions(Settings& settings, const io::Json& file) {
  std::vector<Mention> all;
  const auto mention = [&](const io::Json& token, bool named, bool unusual = false) {
    all.push_back({content_of(token), token, named, unusual});
  };
  for (const std::string_view role : kRoles) {
    all.push_back({settings.token(role), settings.use(role), true});
    if (role == "pad_token" && all.back().content.empty() && !settings.has(role) && settings.has_defaults()) {
      all.back().content = file["padding"][role].string("");
    }
  }
  const bool is_new = settings.version() == 5;
  if (is_new) {
    for (const auto& [key, value] : settings.config().members()) {
      const bool is_token = value.is_string() || (value.is_object() && value.has("__type"));
      if (is_token && key.ends_with("_token") && !std::ranges::contains(kRoles, key)) {
        mention(settings.use(key), true, true);
      }
    }
  }

  constexpr std::string_view kOld = "additional_special_tokens", kNew = "extra_special_tokens";
  const io::Json extra = settings.use(kNew), mapped = settings.token_map()[kOld];
  const auto mention_named = [&] {
    if (!extra.is_object()) return;
    for (const auto& [role, token] : extra.members()) mention(token, true);
  };
  const auto mention_list = [&](const io::Json& list, bool unusual = false) {
    if (list.is_object()) return;
    for (const io::Json& token : list.items()) mention(token, false, unusual);
  };
  if (is_new) mention_named();
  // Version 4 joins the lists of the two files. Version 5 takes the first that it finds, by the new name if it can.
  const bool renamed = is_new && settings.config().has(kNew);
  const bool in_config = !renamed && settings.config()[kOld];
  const bool in_map = mapped && !(is_new && (in_config || extra.is_array()));
  if (in_config) mention_list(settings.config()[kOld], static_cast<bool>(mapped));
  if (in_map) mention_list(mapped);
  if (mapped ? in_map : in_config) {
    settings.use(kOld);
  } else if (!settings.has_tokenizer_json() && !(mapped ? mapped : settings.config()[kOld]).items().empty()) {
    settings.overrule(std::string(kOld), "replaced");
  }
  if (!is_new) mention_named();
  mention_list(extra);
  return all;
}

/// The tokens that come with an id, in its order. The id itself counts no further: a new token gets the next free one.
std::multimap<int, Mention> numbered_mentions(Settings& settings, const std::map<int, AddedToken>& in_file) {
  std::multimap<int, Mention> all;
  for (const auto& [id, token] : settings.use("added_tokens_decoder").members()) {
    all.emplace(read_id(io::Json::parse(id, R"(an id in "added_tokens_decoder")")), Mention{content_of(token), token});
  }
  for (const auto& [content, id] : settings.token_ids().members()) {
    if (!in_file.contains(read_id(id))) all.emplace(read_id(id), Mention{content});
  }
  return all;
}

auto matching(const AddedToken& token) {
  return std::tuple(token.normalized, token.single_word, token.lstrip, token.rstrip);
}

}  // namespace

void add_listed_tokens(Settings& settings, const io::Json& file, const Vocabulary& vocabulary, Recipe& recipe) {
  using enum TokenizerClass::Kind;
  const TokenizerClass::Kind kind = settings.tokenizer_class().kind;
  const bool is_old = settings.version() == 4, has_list = settings.has("added_tokens_decoder");
  const std::vector<Mention> specials = special_mentions(settings, file);
  std::set<std::string_view> special_contents, listed;
  for (const Mention& mention : specials) special_contents.insert(mention.content);

  std::map<std::string, int, std::less<>> ids;
  int next_id = vocabulary.count();
  for (const auto& [id, token] : recipe.added) {
    ids[token.content] = id;
    next_id = std::max(next_id, id + 1);
  }
  const auto add = [&](const Mention& mention, bool may_change, bool lstrip) {
    const auto known = ids.find(mention.content);
    const bool is_known = known != ids.end();
    if (mention.content.empty() || (is_known && !may_change)) return;
    int id = is_known ? known->second : vocabulary.find(mention.content);
    if (id == kNoToken) id = next_id;
    next_id = std::max(next_id, id + 1);
    const io::Json flags = mention.flags.is_object() ? mention.flags : io::Json();
    AddedToken token = read_added_token(mention.content, id, flags, special_contents.contains(mention.content));
    token.lstrip = flags["lstrip"].boolean(lstrip);
    if (lstrip && (kind == nllb || (is_old && kind == mbart50))) token.normalized = flags["normalized"].boolean(true);

    AddedToken& entry = recipe.added[id];
    // `tokenizers` keeps these two flags when a special token is added again.
    if (is_known && entry.special && (is_old || kind == generic)) {
      token.special = true;
      token.normalized = entry.normalized;
    }
    if (settings.has_tokenizer_json() ? !is_known || matching(token) != matching(entry) : mention.unusual) {
      settings.overrule(fmt::format("token {}", id),
                        fmt::format("{}{}{}{}{}", io::json_string(token.content), token.normalized ? " normalized" : "",
                                    token.single_word ? " single_word" : "", token.lstrip ? " lstrip" : "",
                                    token.rstrip ? " rstrip" : ""));
    }
    entry = token;
    ids.emplace(mention.content, id);
  };

  for (const auto& [id, mention] : numbered_mentions(settings, recipe.added)) {
    add(mention, listed.insert(mention.content).second && has_list, false);
  }
  const bool mask_takes_space = kind == mpnet || kind == mbart || kind == mbart50 || kind == nllb ||
                                (is_old && (kind == roberta || kind == xlm_roberta));
  for (const Mention& mention : specials) {
    // Version 4 adds a token again that is written with flags, unless a list has already settled those of its role.
    const bool again = is_old && settings.has_tokenizer_json() && mention.flags.is_object() &&
                       (has_list ? !listed.contains(mention.content) : !mention.named);
    add(mention, again, mask_takes_space && mention.content == settings.token("mask_token"));
  }
  for (const std::string_view role : kRoles) {
    if (settings.has_tokenizer_json() || !settings.has(role) || settings.use(role)) continue;
    const std::string_view usual = settings.tokenizer_class().tokens[std::ranges::find(kRoles, role) - kRoles.begin()];
    if (!usual.empty() && !ids.contains(usual)) settings.overrule(std::string(role), "none");
  }
}

}  // namespace sextant::tokenizer
