// The steps that transformers' tokenizer classes build from their settings, in place of those of tokenizer.json.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tokenizer/conversion.h"
#include "tokenizer/language_tokens.h"
#include "tokenizer/steps.h"

namespace sextant::tokenizer {
namespace {

io::Json built(const std::string& text) { return io::Json::parse(text, kSettingsFile); }

io::Json after_whitespace_split(const std::string& step) {
  return built(fmt::format(R"({{"type": "Sequence", "pretokenizers": [{{"type": "WhitespaceSplit"}}, {}]}})", step));
}

io::Json find_step(const io::Json& stage, std::string_view key, std::string_view type) {
  for (const io::Json& step : list_steps(stage, key)) {
    if (step["type"].string() == type) return step;
  }
  return {};
}

class ClassSteps {
 public:
  ClassSteps(Settings& settings, const io::Json& file, Recipe& recipe)
      : settings_(settings), file_(file), recipe_(recipe) {}

  void apply(const Vocabulary& vocabulary) {
    // With this key, version 4 replaces the pattern of a large vocabulary.
    if (is_old_ && vocabulary.count() > 100'000 && settings_.use("fix_mistral_regex").boolean(false)) {
      refuse(settings_.use("fix_mistral_regex"));
    }
    const io::Json names = settings_.use("model_input_names");
    const bool usual = kind_ == generic
                           ? is_old_
                           : kind_ == deberta || (kind_ == bert && settings_.tokenizer_class().name != "DistilBert");
    recipe_.types = names ? names.dump().contains(R"("token_type_ids")") : usual;

    set_casing();
    if (kind_ == llama) {
      set_llama_prefix();
    } else if (kind_ == xlm_roberta && !is_old_) {
      set_metaspace_prefix();
    } else if (kind_ == t5) {
      split_at_spaces();
    } else if (kind_ == deberta && !is_old_ && settings_.has_tokenizer_json()) {
      set_deberta_steps();
    } else {
      set_byte_level_prefix();
    }
    set_special_tokens(find_languages(settings_, vocabulary, recipe_));
    if (kind_ == roberta) recipe_.trimming.is_on = flag("trim_offsets", true, recipe_.trimming.is_on);

    recipe_.strips = settings_.tokenizer_class().runs_sentencepiece();
    const bool is_bpe = file_["model"].has("merges") && kind_ != m2m100;
    if (is_old_ || !is_bpe ||
        settings_.use("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output").boolean(false)) {
      recipe_.clean_up = settings_.use("clean_up_tokenization_spaces").boolean(is_old_ && !file_);
    }
  }

 private:
  using enum TokenizerClass::Kind;

  /// A flag of the settings. Unless they state it, it is the class's default if that counts, or else as in the file.
  bool flag(std::string_view key, bool usual, bool in_file) {
    return settings_.use(key).boolean(settings_.has_defaults() ? usual : in_file);
  }

  void set_casing() {
    const bool is_bert_step = recipe_.normalizer["type"].string("") == "BertNormalizer";
    const io::Json step = is_bert_step ? recipe_.normalizer : io::Json();
    const bool is_unnamed = kind_ == generic && !settings_.has("tokenizer_class");
    if (!settings_.tokenizer_class().is_wordpiece() && !(is_unnamed && is_bert_step)) return;
    if (!is_bert_step) {
      if (is_old_ || !settings_.has("do_lower_case") || file_["model"]["type"].string("") != "WordPiece") return;
      settings_.overrule("normalizer", "BertNormalizer");
    }
    const bool lowercase = settings_.use("do_lower_case").boolean(step["lowercase"].boolean(true));
    if (!lowercase && !settings_.has("do_lower_case")) settings_.keep("the case is kept, with no do_lower_case");
    bool strip_accents = settings_.use("strip_accents").boolean(step["strip_accents"].boolean(lowercase));
    if (settings_.has("strip_accents") && !settings_.use("strip_accents") && strip_accents != lowercase) {
      strip_accents = lowercase;
      settings_.overrule("accents", "follow the case");
    }
    const bool chinese = settings_.use("tokenize_chinese_chars").boolean(step["handle_chinese_chars"].boolean(true));
    recipe_.normalizer = built(fmt::format(R"({{"type": "BertNormalizer", "clean_text": {}, "lowercase": {},
                                                "strip_accents": {}, "handle_chinese_chars": {}}})",
                                           step["clean_text"].boolean(true), lowercase, strip_accents, chinese));
    const io::Json unknown = file_["model"]["unk_token"];
    if (!is_old_ && unknown && settings_.use("unk_token") && settings_.token("unk_token") != unknown.string()) {
      settings_.use("unk_token").fail(fmt::format("is not tokenizer.json's unknown token, {}", unknown.dump()));
    }
  }

  void set_byte_level_prefix() {
    const io::Json step = find_step(recipe_.pre_tokenizer, "pretokenizers", "ByteLevel");
    if (!step) return;
    const std::vector<io::Json> steps = list_steps(recipe_.pre_tokenizer, "pretokenizers");
    const bool is_plain = kind_ == gpt2 || kind_ == roberta || kind_ == gpt_neox;  // in version 5, one ByteLevel step
    // Version 4 looks into no Sequence, but for BLOOM's, where it can only turn the space on.
    const bool is_nested = recipe_.pre_tokenizer["type"].string() == "Sequence";
    const bool in_file = step["add_prefix_space"].boolean();
    const bool acts = is_old_ ? !is_nested || (kind_ == bloom && !in_file) : is_plain || kind_ == qwen2;
    if (!acts || flag("add_prefix_space", false, in_file) == in_file) {
      if (is_plain && steps.size() > 1) settings_.keep("all pre-tokenizer steps run; version 5 keeps only ByteLevel");
      return;
    }
    const bool keeps_steps = is_old_ || !is_plain;
    std::vector<std::string> changed;
    for (const io::Json& each : steps) {
      if (each["type"].string() == "ByteLevel") {
        changed.push_back(fmt::format(R"({{"type": "ByteLevel", "add_prefix_space": {}, "use_regex": {}}})", !in_file,
                                      !keeps_steps || each["use_regex"].boolean(true)));
      } else if (keeps_steps) {
        changed.push_back(each.dump());
      }
    }
    recipe_.pre_tokenizer =
        built(fmt::format(R"({{"type": "Sequence", "pretokenizers": [{}]}})", fmt::join(changed, ",")));
    recipe_.trimming.keeps_first_space = !in_file;
    settings_.overrule("prefix space", in_file ? "never" : "always");
  }

  void set_metaspace_prefix() {
    const io::Json step = find_step(recipe_.pre_tokenizer, "pretokenizers", "Metaspace");
    if (!step) return;
    const bool in_file = read_prepend_scheme(step) != Prepend::never;
    if (flag("add_prefix_space", true, in_file) == in_file) {
      if (!find_step(recipe_.pre_tokenizer, "pretokenizers", "WhitespaceSplit")) {
        settings_.keep("a space at the end is a token; version 5 adds WhitespaceSplit");
      }
      return;
    }
    const char* scheme = in_file ? "never" : "always";
    recipe_.decoder = built(metaspace(scheme, true));
    recipe_.pre_tokenizer = after_whitespace_split(metaspace(scheme, true));
    settings_.overrule("prefix space", scheme);
  }

  // As SentencePiece and version 5 do. Without, a line break at the end of a prompt would be a token.
  void split_at_spaces() {
    const io::Json step = recipe_.pre_tokenizer;
    if (step["type"].string("") != "Metaspace" || read_prepend_scheme(step) != Prepend::always) return;
    recipe_.pre_tokenizer = after_whitespace_split(step.dump());
  }

  void set_deberta_steps() {
    const io::Json steps = built(fmt::format("{{{}}}", piece_steps(settings_, "")));
    recipe_.normalizer = steps["normalizer"];
    recipe_.pre_tokenizer = steps["pre_tokenizer"];
  }

  // Version 5 always builds these steps. Version 4 does so only when it converts the SentencePiece model afresh.
  void set_llama_prefix() {
    if (find_step(recipe_.pre_tokenizer, "pretokenizers", "ByteLevel")) {
      return settings_.keep("its ByteLevel steps run; version 5 puts SentencePiece's in their place");
    }
    if (is_old_ ? settings_.has_tokenizer_json() && !settings_.use("add_prefix_space") &&
                      !settings_.use("from_slow").boolean(false)
                : !settings_.has_defaults()) {
      return;
    }
    const bool prefix = settings_.use("add_prefix_space").boolean(true);
    const bool legacy = settings_.use("legacy").boolean(is_old_);
    const std::string scheme = !prefix ? "never" : legacy ? "always" : "first";
    const bool by_normalizer = is_old_ && legacy && prefix;  // which puts a marker even before a space

    std::string steps;
    for (const io::Json& step : list_steps(recipe_.normalizer, "normalizers")) steps += step["type"].string();
    const io::Json step = recipe_.pre_tokenizer;
    const io::Json wanted = built(metaspace(scheme, false));
    bool is_same = !step && steps == (by_normalizer ? "PrependReplace" : "Replace") && (by_normalizer || !prefix);
    if (step["type"].string("") == "Metaspace") {
      is_same = !by_normalizer && steps.empty() && !step["split"].boolean(true) &&
                read_prepend_scheme(step) == read_prepend_scheme(wanted);
    }
    if (is_same) return;
    recipe_.pre_tokenizer = by_normalizer ? io::Json() : wanted;
    recipe_.normalizer = !by_normalizer ? io::Json() : built(R"({"type": "Sequence", "normalizers": [
        {"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})");
    recipe_.decoder = built(fmt::format(R"({{"type": "Sequence", "decoders": [
        {{"type": "Replace", "pattern": {{"String": "▁"}}, "content": " "}}, {{"type": "ByteFallback"}},
        {{"type": "Fuse"}}, {{"type": "Strip", "content": " ", "start": {}, "stop": 0}}]}})",
                                        prefix ? 1 : 0));
    settings_.overrule("prefix space", by_normalizer ? "always, and before a space" : scheme);
  }

  /// The token that has a role, and its id, as a post-processor writes them.
  std::pair<std::string, int> special(std::string_view role) {
    const std::string_view content = settings_.token(role);
    const int id = find_added(recipe_.added, content);
    if (id == kNoToken) settings_.use(role).fail("names no token, but every input needs that one");
    return {io::json_string(content), id};
  }

  std::string enclosing_step() {
    const bool by_ends = kind_ == xlm_roberta;
    return fmt::format(R"({{"type": "{}Processing", "cls": [{}], "sep": [{}]}})",
                       kind_ == bert || kind_ == deberta ? "Bert" : "Roberta",
                       fmt::join(special(by_ends ? "bos_token" : "cls_token"), ","),
                       fmt::join(special(by_ends ? "eos_token" : "sep_token"), ","));
  }

  /// Puts tokens before and after each text of a pair, or else around both.
  static std::string template_step(const std::vector<int>& start, const std::vector<int>& end, bool each) {
    const auto item = [](const char* kind, const char* name, int type) {
      return fmt::format(R"({{"{}": {{"id": "{}", "type_id": {}}}}})", kind, name, type);
    };
    const auto around = [&](const std::string& texts, int type) {
      return fmt::format("{}, {}, {}", item("SpecialToken", "start", type), texts, item("SpecialToken", "end", type));
    };
    const std::string first = item("Sequence", "A", 0), second = item("Sequence", "B", each ? 1 : 0);
    return fmt::format(R"({{"type": "TemplateProcessing", "single": [{}], "pair": [{}],
                            "special_tokens": {{"start": {{"ids": {}}}, "end": {{"ids": {}}}}}}})",
                       around(first, 0),
                       each ? around(first, 0) + ", " + around(second, 1) : around(first + ", " + second, 0), start,
                       end);
  }

  std::string start_and_end_step() {
    const bool is_old_gpt2 = is_old_ && kind_ == gpt2;
    std::vector<int> start, end;
    if (settings_.use("add_bos_token").boolean(is_old_ && (kind_ == llama || kind_ == gemma)))
      start.push_back(special("bos_token").second);
    if (!is_old_gpt2 && settings_.use("add_eos_token").boolean(false)) end.push_back(special("eos_token").second);
    return template_step(start, end, !is_old_gpt2);
  }

  /// For an encoder-decoder's source. `language` is kNoToken if the class names none.
  std::string source_step(int language) {
    std::vector<int> start, end{special("eos_token").second};
    if (language != kNoToken)
      (recipe_.languages.layout == Languages::Layout::source_last ? end : start).push_back(language);
    return template_step(start, end, kind_ == t5);
  }

  // A text and a pair as a stage wraps them, with -1 and -2 for the texts.
  std::string layout(const io::Json& stage) const {
    const PostProcessor processor(list_steps(stage, "processors"), [](int /*id*/) { return true; });
    const int first[] = {-1}, second[] = {-2};
    const Encoding pair = processor.wrap(first, second);
    const std::string types = recipe_.types && !pair.types.empty() ? fmt::format(" of types {}", pair.types) : "";
    return fmt::format("{} and {}{}", processor.wrap(first).ids, pair.ids, types);
  }

  void set_special_tokens(int language) {
    if (!settings_.has_defaults() && language == kNoToken) return;
    const bool is_converted = !settings_.has_tokenizer_json();
    const bool encloses =
        settings_.tokenizer_class().is_wordpiece() || kind_ == roberta || kind_ == xlm_roberta || kind_ == deberta;
    io::Json stage;
    if (!is_old_ || is_converted) {
      if (encloses) stage = built(enclosing_step());
      if (kind_ == t5 || kind_ == marian) stage = built(source_step(kNoToken));
    }
    if (language != kNoToken) stage = built(source_step(language));
    const bool has_ends = kind_ == llama || kind_ == gemma || kind_ == gpt_neox;
    if (is_converted ? has_ends || kind_ == gpt2 || (kind_ == qwen2 && !is_old_) : has_ends && is_old_)
      stage = built(start_and_end_step());
    if (!stage) return;
    if (!is_converted && layout(stage) != layout(recipe_.post_processor)) settings_.overrule("template", layout(stage));
    recipe_.post_processor = stage;
  }

  Settings& settings_;
  const io::Json& file_;
  Recipe& recipe_;
  const TokenizerClass::Kind kind_ = settings_.tokenizer_class().kind;
  const bool is_old_ = settings_.version() == 4;  // of transformers
};

}  // namespace

void apply_class(Settings& settings, const io::Json& file, const Vocabulary& vocabulary, Recipe& recipe) {
  ClassSteps(settings, file, recipe).apply(vocabulary);
}

}  // namespace sextant::tokenizer
