#include "tokenizer/conversion.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "tokenizer/language_tokens.h"
#include "tokenizer/utf8.h"

namespace sextant::tokenizer {
namespace {

using enum TokenizerClass::Kind;
using Type = SentencePiece::Type;
using Entries = std::vector<SentencePiece::Entry>;
using Steps = std::vector<std::string>;

std::string replace(std::string_view regex, std::string_view content) {
  return fmt::format(R"({{"type": "Replace", "pattern": {{"Regex": {}}}, "content": "{}"}})", io::json_string(regex),
                     content);
}

std::string isolate(std::string_view regex) {
  return fmt::format(R"({{"type": "Split", "pattern": {{"Regex": {}}}}})", io::json_string(regex));
}

std::string strip(bool left) {
  return fmt::format(R"({{"type": "Strip", "strip_left": {}, "strip_right": true}})", left);
}

std::string stages(Steps normalizers, const Steps& pre_tokenizers, std::string_view decoder) {
  std::erase(normalizers, "");
  return fmt::format(R"("normalizer": {{"type": "Sequence", "normalizers": [{}]}},
                        "pre_tokenizer": {{"type": "Sequence", "pretokenizers": [{}]}}, "decoder": {})",
                     fmt::join(normalizers, ","), fmt::join(pre_tokenizers, ","), decoder);
}

std::string base64(std::string_view bytes) {
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const auto byte = [&](size_t at) { return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0; };
    text += kBase64Digits[(byte(bit / 8) << 8 | byte(bit / 8 + 1)) >> (10 - bit % 8) & 63];
  }
  return text;
}

/// Gives the pieces the ids that the class gives them, among its own tokens. Returns the unknown token's.
int lay_out(Settings& settings, Entries& pieces, int unknown) {
  const TokenizerClass::Kind kind = settings.tokenizer_class().kind;
  if (kind == t5) {
    const io::Json extra = settings.use("extra_ids");
    for (int i = extra ? read_id(extra) : 100; i-- > 0;) {
      pieces.push_back({fmt::format("<extra_id_{}>", i), 0, Type::control});
    }
  }
  if (kind != xlm_roberta && kind != mbart && kind != mbart50 && kind != nllb) return unknown;
  // fairseq has four tokens in place of SentencePiece's first three.
  pieces.erase(pieces.begin(), pieces.begin() + std::min<size_t>(3, pieces.size()));
  pieces.insert(pieces.begin(), {{"<s>"}, {"<pad>"}, {"</s>"}, {"<unk>"}});
  for (const std::string& token : fixed_language_tokens(settings)) pieces.push_back({token, 0, Type::control});
  if (kind != nllb) pieces.push_back({"<mask>"});
  return 3;
}

/// Any two pieces that spell a third are a merge. Version 5 ranks it by that piece's id, and all others by its score.
std::string bpe_members(const Entries& pieces, bool by_id, std::string_view source) {
  constexpr size_t kMaxMergeBytes = size_t{128} << 20;  // long pieces that start alike would fill any memory
  size_t work = 0;
  std::vector<std::string_view> texts;
  for (const auto& piece : pieces) texts.push_back(piece.text);
  const Vocabulary vocabulary(texts);
  std::vector<std::tuple<float, ptrdiff_t, ptrdiff_t, int, size_t>> merges;  // three keys, the piece, and its cut
  Steps ids, pairs;
  for (int id = 0; id < vocabulary.size(); ++id) {
    const std::string_view text = texts[id];
    if (text.empty()) continue;
    ids.push_back(fmt::format("{}:{}", io::json_string(text), id));
    const ptrdiff_t characters = std::ssize(text) - std::ranges::count_if(text, is_continuation);
    vocabulary.visit_prefixes(text, 1, [&](size_t cut, int /*left*/) {
      work += text.size();
      if (work > kMaxMergeBytes)
        throw std::runtime_error(fmt::format("{}: its merges are over the limit of {} bytes", source, kMaxMergeBytes));
      if (vocabulary.find(text.substr(cut)) == kNoToken) return;
      const ptrdiff_t left = static_cast<ptrdiff_t>(cut) - std::ranges::count_if(text.substr(0, cut), is_continuation);
      merges.push_back(by_id ? std::tuple(0.F, ptrdiff_t{id}, left, id, cut)
                             : std::tuple(-pieces[id].score, -left, left - characters, id, cut));
    });
  }
  std::ranges::sort(merges);
  for (const auto& [first, second, third, id, cut] : merges) {
    pairs.push_back(
        fmt::format("[{},{}]", io::json_string(texts[id].substr(0, cut)), io::json_string(texts[id].substr(cut))));
  }
  return fmt::format(R"("vocab": {{{}}}, "merges": [{}], "fuse_unk": true)", fmt::join(ids, ","),
                     fmt::join(pairs, ","));
}

std::string unigram_members(const Entries& pieces) {
  Steps entries;
  for (const auto& piece : pieces) {
    entries.push_back(fmt::format("[{},{}]", io::json_string(piece.text), static_cast<double>(piece.score)));
  }
  return fmt::format(R"("vocab": [{}])", fmt::join(entries, ","));
}

}  // namespace

io::Json convert_merges(Settings& settings, const io::Json& vocabulary, const Vocabulary& merges, std::string source) {
  Steps lines;
  for (int line = 0; line < merges.size(); ++line) {
    const std::string_view merge = merges.token(line).substr(0, merges.token(line).find_last_not_of(" \t") + 1);
    if (!merge.empty()) lines.push_back(io::json_string(merge));
  }
  std::string steps =
      R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"})";
  if (settings.tokenizer_class().kind == qwen2) {
    constexpr std::string_view kWords =
        R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    steps = stages({R"({"type": "NFC"})"},
                   {isolate(kWords), R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})"},
                   R"({"type": "ByteLevel"})");
  }
  return io::Json::parse(fmt::format(R"({{{}, "model": {{"vocab": {}, "merges": [{}]}}}})", steps, vocabulary.dump(),
                                     fmt::join(lines, ",")),
                         std::move(source));
}

std::string metaspace(std::string_view scheme, bool split) {
  return fmt::format(R"({{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "{}", "split": {}}})", scheme,
                     split);
}

std::string piece_steps(Settings& settings, std::string_view charsmap) {
  const TokenizerClass& named = settings.tokenizer_class();
  const bool is_old = settings.version() == 4;
  if (named.kind == llama) return R"("decoder": null)";  // apply_class() builds them all
  if (named.kind == gemma) {
    return stages(
        {replace(" ", "▁")}, {},
        fmt::format(R"({{"type": "Sequence", "decoders": [{}, {{"type": "ByteFallback"}}, {{"type": "Fuse"}}]}})",
                    replace("▁", " ")));
  }
  const std::string table =
      charsmap.empty() ? ""
                       : fmt::format(R"({{"type": "Precompiled", "precompiled_charsmap": "{}", "longest_match": {}}})",
                                     base64(charsmap), named.runs_sentencepiece());
  const std::string squeeze = replace(" {2,}", " ");
  if (named.runs_sentencepiece()) {
    Steps cuts{metaspace("always", false)};
    if (named.kind == marian) cuts.insert(cuts.begin(), isolate(R"(\A>>[\s\S]*?<<)"));
    return stages({table, squeeze, replace(R"( \z)", "")}, cuts, metaspace("always", true));
  }

  const char* scheme = "always";
  if (is_old && named.kind == t5) {
    scheme = !settings.use("add_prefix_space").boolean(true) ? "never"
             : settings.use("legacy").boolean(true)          ? "always"
                                                             : "first";
  }
  if (!is_old && named.kind == deberta && !settings.use("add_prefix_space").boolean(true)) scheme = "first";
  Steps normalizers = is_old ? Steps{table, strip(false), replace(" {2,}", "▁")} : Steps{table, squeeze};
  Steps cuts{metaspace(scheme, true)};
  if (named.kind == deberta) {
    normalizers = is_old ? Steps{strip(true), table, squeeze}
                         : Steps{replace(R"(\s{2,}|[\n\r\t])", " "), R"({"type": "NFC"})", strip(false)};
    if (settings.use("do_lower_case").boolean(false))
      normalizers.insert(normalizers.begin(), R"({"type": "Lowercase"})");
    if (settings.use("split_by_punct").boolean(false)) cuts.insert(cuts.begin(), R"({"type": "Punctuation"})");
  } else if (!is_old && named.kind != mbart50 && named.kind != nllb) {
    normalizers = {named.kind == mbart ? "" : table};
    cuts.insert(cuts.begin(), R"({"type": "WhitespaceSplit"})");
  }
  return stages(normalizers, cuts, cuts.back());
}

io::Json convert_pieces(Settings& settings, SentencePiece model, std::string source) {
  const TokenizerClass& named = settings.tokenizer_class();
  const bool is_native = named.runs_sentencepiece();
  if (is_native && !model.usual_spaces) {
    throw std::runtime_error(source + ": add_dummy_prefix, remove_extra_whitespaces and escape_whitespaces must be on");
  }
  // In version 5 the model's own symbols are added tokens only if the settings list none.
  const io::Json& config = settings.config();
  if (!is_native && settings.version() == 5 &&
      (config["additional_special_tokens"] || config["extra_special_tokens"].is_array())) {
    for (auto& piece : model.pieces) piece.type = Type::normal;
  }
  const int unknown = lay_out(settings, model.pieces, model.unknown);
  Steps added;
  for (auto& [text, score, type] : model.pieces) {
    if (is_native) {
      if (type == Type::user_defined && model.is_bpe) {
        throw std::runtime_error(
            fmt::format("{}: the user-defined piece {} is not supported", source, io::excerpt(text)));
      }
      if (type == Type::control || type == Type::unused) text.clear();  // no text is cut into these
    } else if (type == Type::control || type == Type::user_defined) {
      // A token with a role is added with the flags that the settings give it.
      if (std::ranges::any_of(kRoles, [&](std::string_view role) { return settings.token(role) == text; })) continue;
      const bool is_turn = named.kind == gemma && (text == "<start_of_turn>" || text == "<end_of_turn>");
      added.push_back(fmt::format(R"({{"content": {}, "normalized": false, "special": {}}})", io::json_string(text),
                                  type == Type::control || is_turn));
    }
  }
  const std::string members =
      model.is_bpe ? fmt::format(R"({}, "unk_token": {})",
                                 bpe_members(model.pieces, !is_native && settings.version() == 5, source),
                                 io::json_string(model.pieces[unknown].text))
                   : unigram_members(model.pieces);
  return io::Json::parse(
      fmt::format(R"({{{}, "added_tokens": [{}],
                      "model": {{{}, "unk_id": {}, "byte_fallback": {}, "exact_scores": true, "float_sums": {}}}}})",
                  piece_steps(settings, model.charsmap), fmt::join(added, ","), members, unknown,
                  is_native ? model.byte_fallback : named.kind == llama || named.kind == gemma, is_native),
      std::move(source));
}

}  // namespace sextant::tokenizer
