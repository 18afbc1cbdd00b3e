#include "tokenizer/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tokenizer/steps.h"

namespace sextant::tokenizer {
namespace {

using enum TokenizerClass::Kind;
using RoleTokens = decltype(TokenizerClass::tokens);

constexpr std::string_view kEndOfText = "<|endoftext|>";
constexpr RoleTokens kBertTokens{"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"};
constexpr RoleTokens kRobertaTokens{"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"};
constexpr RoleTokens kGemmaTokens{"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"};
constexpr RoleTokens kDebertaTokens{"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"};
constexpr RoleTokens kT5Tokens{"", "</s>", "<unk>", "", "<pad>"};
constexpr std::string_view kFairseq = "sentencepiece.bpe.model";
constexpr TokenizerClass kClasses[] = {
    {"PreTrained", generic},
    {"Bert", bert, kBertTokens, "vocab.txt", {"bert", "nomic_bert"}},
    {"DistilBert", bert, kBertTokens, "vocab.txt", {"distilbert"}},
    {"Electra", bert, kBertTokens, "vocab.txt", {"electra"}},
    {"MPNet", mpnet, {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"}, "vocab.txt", {"mpnet"}},
    {"Roberta", roberta, kRobertaTokens, "vocab.json", {"roberta"}},
    {"Bart", roberta, kRobertaTokens, "vocab.json", {"bart"}},
    {"XLMRoberta", xlm_roberta, kRobertaTokens, kFairseq, {"xlm-roberta"}},
    {"Camembert", xlm_roberta, kRobertaTokens, "", {"camembert"}},
    {"GPT2", gpt2, {kEndOfText, kEndOfText, kEndOfText}, "vocab.json", {"gpt2"}},
    {"GPTNeoX", gpt_neox, {kEndOfText, kEndOfText, kEndOfText}, "", {"gpt_neox"}},
    {"Qwen2", qwen2, {"", kEndOfText, kEndOfText, "", kEndOfText}, "vocab.json", {"qwen2", "qwen3"}},
    {"Bloom", bloom, {"<s>", "</s>", "<unk>", "", "<pad>"}, "", {"bloom"}},
    {"Llama", llama, {"<s>", "</s>", "<unk>"}, "tokenizer.model", {"llama", "mistral"}},
    {"Gemma", gemma, kGemmaTokens, "tokenizer.model", {"gemma3", "gemma3_text"}},
    {"DebertaV2", deberta, kDebertaTokens, "spm.model", {"deberta-v2"}},
    {"T5", t5, kT5Tokens, "spiece.model", {"t5", "mt5"}},
    {"MT5", t5, kT5Tokens, "spiece.model"},
    {"MBart", mbart, kRobertaTokens, kFairseq, {"mbart"}},
    {"MBart50", mbart50, kRobertaTokens, kFairseq},
    {"Nllb", nllb, kRobertaTokens, kFairseq},
    {"M2M100", m2m100, {"<s>", "</s>", "<unk>", "</s>", "<pad>"}, kFairseq, {"m2m_100"}},
    {"Marian", marian, kT5Tokens, "source.spm", {"marian"}},
};
constexpr const TokenizerClass* kGenericClass = kClasses;

/// Null for a class that is not among kClasses.
const TokenizerClass* find_class(std::string_view name) {
  if (name == "TokenizersBackend") return kGenericClass;
  for (const std::string_view suffix : {"Fast", "Tokenizer"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  const auto* found = std::ranges::find(kClasses, name, &TokenizerClass::name);
  return found != std::end(kClasses) ? found : nullptr;
}

const TokenizerClass* usual_class(std::string_view family) {
  for (const TokenizerClass& each : kClasses) {
    if (std::ranges::contains(each.families, family)) return &each;
  }
  return kGenericClass;
}

}  // namespace

Settings::Settings(const io::Repository& repository, const io::Json& file, Report& report)
    : report_(report), config_(repository.json(kSettingsFile)), file_(file ? "tokenizer.json" : "") {
  const io::Json model = repository.side_json("config.json");
  has_defaults_ = !file || (config_ && model["model_type"].string("") != "sextant");

  // Only version 5 writes "backend", and only it can load the class TokenizersBackend.
  const io::Json saved = model["transformers_version"];
  const bool only_new =
      (!saved && config_.has("backend")) || config_["tokenizer_class"].string("") == "TokenizersBackend";
  version_ = only_new || std::strtol(std::string(saved.string("")).c_str(), nullptr, 10) >= 5 ? 5 : 4;
  const char* source = saved ? "config.json" : "default";
  report_.settings.push_back({"transformers", fmt::format("{}, where versions 4 and 5 disagree", version_),
                              only_new ? kSettingsFile : source});
  choose_class(repository, model);
  if (file_.empty()) return;
  if (!config_.has("added_tokens_decoder")) {
    const auto read = [&](const char* name) { return file ? repository.side_json(name) : repository.json(name); };
    token_map_ = read("special_tokens_map.json");
    token_ids_ = read("added_tokens.json");
  }
  for (const auto& [key, value] : config_.members()) stated_[key] = {value, kSettingsFile};
  for (const auto& [key, value] : token_map_.members()) stated_[key] = {value, "special_tokens_map.json"};

  if (!config_["init_inputs"].items().empty()) refuse(config_["init_inputs"]);
  if (config_["fast_tokenizer_files"]) refuse(config_["fast_tokenizer_files"]);
}

void Settings::choose_older_file(const io::Repository& repository, const io::Json& stated) {
  if (class_ != nullptr && !class_->file.empty() && repository.has(std::string(class_->file))) {
    file_ = class_->file;
  } else if (!stated && repository.has("vocab.txt")) {
    class_ = find_class("Bert");
    file_ = "vocab.txt";
  } else if (stated) {
    // Other classes, such as BertJapaneseTokenizer, use the same files in ways of their own.
    for (const TokenizerClass& other : kClasses) {
      if (other.file.empty() || !repository.has_side_file(std::string(other.file))) continue;
      stated.fail(
          fmt::format("is {}, which is not supported with {} and no tokenizer.json", stated.dump(), other.file));
    }
  }
}

void Settings::choose_class(const io::Repository& repository, const io::Json& model) {
  constexpr std::string_view kKey = "tokenizer_class";
  used_.emplace(kKey);
  const io::Json stated = config_[kKey] ? config_[kKey] : model[kKey];
  const std::string_view family = model["model_type"].string("");
  class_ = stated ? find_class(stated.string()) : usual_class(family);
  // Marian and M2M100 have no tokenizer.json in transformers, which would pass over one.
  if (class_ != nullptr && class_->runs_sentencepiece() && repository.has(std::string(class_->file))) file_.clear();
  if (file_.empty()) choose_older_file(repository, stated);
  if (file_.empty()) return;
  if (class_ == nullptr) {
    stated.fail(
        fmt::format(R"(is {}, which is not supported; if tokenizer.json describes the whole tokenizer, name the )"
                    R"(class "PreTrainedTokenizerFast", and list any token_type_ids in model_input_names)",
                    stated.dump()));
  }

  // Version 5 has no class for BLOOM, and for some families it distrusts the class that the files name.
  const TokenizerClass* named = class_;
  if (version_ == 5 && has_tokenizer_json()) {
    const bool distrusted = family == "mistral" || family == "modernbert" || family == "phi3";
    if (distrusted || class_->kind == bloom || (family == "llama" && !stated)) class_ = kGenericClass;
    if (family == "qwen2") class_ = find_class("Qwen2");
  }
  const char* source = config_[kKey] ? kSettingsFile : "config.json";
  report_.settings.push_back({std::string(kKey),
                              fmt::format("{}Tokenizer{}", class_->name, class_ == kGenericClass ? "Fast" : ""),
                              stated && class_ == named ? source : "default"});
}

io::Json Settings::use(std::string_view key) {
  if (!has(key)) return config_[key];  // absent, but with a place for errors
  const auto& [value, source] = stated_.at(key);
  if (used_.emplace(key).second && value) {
    std::string shown = value.dump();
    if (value.is_object()) {
      shown = value.has("content") ? value["content"].dump() : fmt::format("{} tokens", value.size());
    } else if (value.is_array() && key.ends_with("_tokens")) {
      shown = fmt::format("{} tokens", value.size());
    }
    report_.settings.push_back({std::string(key), shown, source});
  }
  return value;
}

std::string_view Settings::token(std::string_view role) {
  if (has(role)) return content_of(use(role));
  if (version_ == 4 && class_->kind == gemma && role == "mask_token") return "";
  return has_defaults_ ? class_->tokens.at(std::ranges::find(kRoles, role) - kRoles.begin()) : "";
}

void Settings::overrule(std::string name, std::string value) {
  report_.overrides.push_back(fmt::format("{} {}", name, value));
  report_.settings.push_back({std::move(name), std::move(value), "the tokenizer's settings"});
}

void Settings::keep(std::string what) {
  report_.settings.push_back({"differs from transformers", std::move(what), "tokenizer.json"});
}

void Settings::finish() {
  used_.insert({"model_max_length", "max_len", "truncation_side"});  // `inspect` reports these with max_tokens
  used_.insert("chat_template");                                     // and this one by itself
  std::vector<std::string_view> unused;
  for (const auto& [key, value] : config_.members()) {
    if (!value || used_.contains(key)) continue;
    if (key == "add_bos_token" || key == "add_eos_token" || key == "add_prefix_space" || key == "legacy") {
      report_.settings.push_back({std::string(key),
                                  fmt::format("{}, without effect here in transformers {}", value.dump(), version_),
                                  kSettingsFile});
    } else {
      unused.push_back(key);
    }
  }
  if (unused.empty()) return;
  report_.settings.push_back({"without effect", fmt::format("{}", fmt::join(unused, ", ")), kSettingsFile});
}

}  // namespace sextant::tokenizer
