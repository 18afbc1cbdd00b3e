#include "tokenizer/language_tokens.h"

#include <fmt/format.h>

#include <ranges>

namespace sextant::tokenizer {
namespace {

using enum TokenizerClass::Kind;

// mBART-25 has the first 25.
constexpr std::string_view kMbart =
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP "
    "nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN "
    "mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";
constexpr std::string_view kM2m100 =
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu hy "
    "id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru "
    "sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu";
constexpr std::string_view kWmt21 = "en ha is ja cs ru zh de";

}  // namespace

std::vector<std::string> fixed_language_tokens(Settings& settings) {
  const TokenizerClass::Kind kind = settings.tokenizer_class().kind;
  std::string_view names = kind == mbart || kind == mbart50 ? kMbart : "";
  if (kind == m2m100) {
    const io::Json codes = settings.use("language_codes");
    if (codes && codes.string() != "m2m100" && codes.string() != "wmt21") refuse(codes);
    names = codes.string("") == "wmt21" ? kWmt21 : kM2m100;
  }
  std::vector<std::string> tokens;
  for (const auto name : std::views::split(names, ' ')) {
    tokens.push_back(fmt::format("{0}{1}{0}", kind == m2m100 ? "__" : "", std::string_view(name)));
  }
  if (kind == mbart) tokens.resize(25);
  return tokens;
}

int find_languages(Settings& settings, const Vocabulary& vocabulary, Recipe& recipe) {
  const TokenizerClass::Kind kind = settings.tokenizer_class().kind;
  Languages& languages = recipe.languages;
  const auto add_inner = [&](std::string_view token, int id) {
    languages.ids.emplace(token.substr(2, token.size() - 4), id);
  };
  if (kind == marian) {
    languages.layout = Languages::Layout::target_first;
    for (int id = 0; id < vocabulary.size(); ++id) {
      if (const auto token = vocabulary.token(id); token.starts_with(">>") && token.ends_with("<<"))
        add_inner(token, id);
    }
    return kNoToken;
  }
  if (kind == m2m100) {
    for (const std::string& token : fixed_language_tokens(settings)) add_inner(token, vocabulary.find(token));
  } else if (kind == mbart || kind == mbart50 || kind == nllb) {
    // People add languages to these, so any added token of their shape is one.
    for (const auto& [id, token] : recipe.added) {
      const std::string& name = token.content;
      if (name[0] >= 'a' && name[0] <= 'z' && name.contains('_')) languages.ids.emplace(name, id);
    }
    if (kind == mbart || (kind == nllb && settings.use("legacy_behaviour").boolean(false))) {
      languages.layout = Languages::Layout::source_last;
    }
  } else {
    return kNoToken;
  }
  const io::Json stated = settings.use("src_lang");
  const std::string_view source = stated.string(kind == m2m100 ? "en" : kind == nllb ? "eng_Latn" : "en_XX");
  const auto found = languages.ids.find(source);
  if (found == languages.ids.end()) {
    throw std::runtime_error(fmt::format("{}: the source language, {}, is not among the tokenizer's special tokens",
                                         kSettingsFile, io::excerpt(source)));
  }
  return found->second;
}

}  // namespace sextant::tokenizer
