"""Writes tests/fixtures/tokenizers: tiny tokenizers, and what the reference libraries make of some texts.

Needs tokenizers, transformers, sentencepiece and protobuf. Training breaks ties at random, so each run gives new files.
"""

import base64
import itertools
import json
import random
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from compare_tokenizers import decoding, reference
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, BertTokenizer

Json = dict[str, Any]
FIXTURES = Path(__file__).parents[1] / "fixtures" / "tokenizers"

TRAINING = [
    "The navigator's sextant measured 1234567 stars, and she didn't miss one. WE'RE here; do not drift!",
    "Müller Größe café 北京",
    "Mu\u0308ller cafe\u0301 İstanbul ΟΔΥΣΣΕΥΣ: маяк виден, 灯台が見える。등대, प्रकाश स्तंभ। منارة، بعيدة",
    "  two  spaces,\ta tab\r\n\r\nand    (more)|lines... $5+x^2 ¿sí? ",
]
TEXTS = [
    *TRAINING,
    "",
    " ",
    "ﬁne Ｗide ① ½ ٣٤ \u1112\u1161\u11ab q\u0307\u0323 \u0301 👩\u200d🚀 ▁x",
    "nul\0bell\x07 soft\xadhyphen\u200b\xa0\u180e\u180e \x85\ufffd \u2e43\u1dfb\u32ff\U00011938\u061d",
    "<s>a <mask> b<mask></s> <unk>☃ <s <MASK> Star starry re-star (star)  [end]  the",
    "a" * 100 + " " + "a" * 101 + " starsstarsthethe",
]
SPECIALS = ["<s>", "</s>", "<unk>", "<mask>"]
REAL = {
    "sentence-transformers/all-MiniLM-L6-v2": "tokenizer.json",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "vocab.txt",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "tokenizer.json",
    "FacebookAI/roberta-base": "tokenizer.json",
    "answerdotai/ModernBERT-base": "tokenizer.json",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "tokenizer.json",
    "google-t5/t5-small": "tokenizer.json",
    "facebook/bart-large-cnn": "tokenizer.json",
    "EleutherAI/pythia-70m": "tokenizer.json",
}

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BLOOM_WORDS = r" ?[^(\s|[.,!?…。，、।۔،])]+"


def step(kind: str, **settings: Any) -> Json:
    return {"type": kind, **settings}


def chain(key: str, *steps: Json) -> Json:
    return step("Sequence", **{key: steps})


def byte_level(prefix: bool = False, regex: bool = True) -> Json:
    return step("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)


def metaspace(scheme: str = "always", split: bool = True) -> Json:
    return step("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def split_at(regex: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return step("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def bert_normalizer(clean: bool, chinese: bool, accents: bool | None, lower: bool) -> Json:
    return step(
        "BertNormalizer", clean_text=clean, handle_chinese_chars=chinese, strip_accents=accents, lowercase=lower
    )


def template(single: str, pair: str) -> Json:
    def items(spec: str) -> list[Json]:
        parts = [item.split(":") for item in spec.split()]
        return [{"SpecialToken" if n in SPECIALS else "Sequence": {"id": n, "type_id": int(t)}} for n, t in parts]

    specials = {name: {"id": name, "ids": [i], "tokens": [name]} for i, name in enumerate(SPECIALS[:2])}
    return step("TemplateProcessing", single=items(single), pair=items(pair), special_tokens=specials)


def added(content: str, **flags: bool) -> Json:
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": 0, "content": content, **off, **flags}


def precompiled() -> Json:
    rules = ["9\t20", "A\t20", "D\t20", "7\t", "A0\t20", "FB01\t66 69", "FF37\t57", "2460\t31", "65 301\tE9", "71\t6B"]
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(rules) + "\n")
        file.flush()
        spec = sentencepiece.SentencePieceNormalizer(rule_tsv=file.name).serialized_normalizer_spec()
    table = sentencepiece_model_pb2.NormalizerSpec.FromString(spec).precompiled_charsmap
    return step("Precompiled", precompiled_charsmap=base64.b64encode(table).decode())


def train_models(texts: list[str], size: int) -> dict[str, Json]:
    def train(model: Any, splitter: Any, trainer: Any, **options: Any) -> Json:
        tokenizer = Tokenizer(model)
        tokenizer.pre_tokenizer = splitter
        corpus = texts + [text.lower() for text in texts]
        tokenizer.train_from_iterator(corpus, trainer(special_tokens=SPECIALS, show_progress=False, **options))
        result: Json = json.loads(tokenizer.to_str())["model"]
        return result

    words, marked = pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Metaspace()
    # Its merges cross spaces, so that a wrong cut into words changes the ids.
    spelled = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trained = {
        "wordpiece": train(
            models.WordPiece(unk_token="<unk>"), words, trainers.WordPieceTrainer, vocab_size=size + 220
        ),
        "words": train(models.WordLevel(unk_token="<unk>"), words, trainers.WordLevelTrainer),
        "bytes": train(models.BPE(), spelled, trainers.BpeTrainer, vocab_size=size + 320, initial_alphabet=alphabet),
        "characters": train(models.BPE(unk_token="<unk>"), marked, trainers.BpeTrainer, vocab_size=size + 140),
        "unigram": train(models.Unigram(), marked, trainers.UnigramTrainer, vocab_size=size + 140, unk_token="<unk>"),
    }
    trained["bytes"]["vocab"].setdefault("Ġdrift", len(trained["bytes"]["vocab"]))  # no merge leads to it
    for name in (f"<0x{byte:02X}>" for byte in range(256) if byte != 0xF0):
        trained["characters"]["vocab"][name] = len(trained["characters"]["vocab"])
        trained["unigram"]["vocab"].append([name, 0.0])
    return trained


def families() -> dict[str, Json]:
    """Each is a tokenizer.json whose "model" is the name of a trained one, and "options" what to change in that."""
    ends = {"cls": ["<s>", 0], "sep": ["</s>", 1]}
    roberta = step("RobertaProcessing", **ends, trim_offsets=True, add_prefix_space=False)
    bert_template = template("<s>:0 A:0 </s>:0", "<s>:0 A:0 </s>:0 B:1 </s>:1")
    start_only = template("<s>:0 A:0", "<s>:0 A:0 <s>:1 B:1")
    specials = [added(name, special=True) for name in SPECIALS]
    masked = [*specials[:3], added("<mask>", special=True, lstrip=True, normalized=True)]
    others = [added("star", normalized=True, single_word=True), added("[end]", rstrip=True), added("[end")]
    spaces = [added(" " * count, normalized=True) for count in (2, 3)]

    def split_bytes(first: Json, regex: bool = False) -> Json:
        return chain("pretokenizers", first, byte_level(regex=regex))

    bert = {
        "model": "wordpiece",
        "added_tokens": specials,
        "normalizer": bert_normalizer(True, True, None, True),
        "pre_tokenizer": step("BertPreTokenizer"),
        "post_processor": bert_template,
        "decoder": step("WordPiece", prefix="##", cleanup=True),
    }
    gpt2 = {"model": "bytes", "added_tokens": specials, "pre_tokenizer": byte_level(), "decoder": byte_level()}
    unmark = step("Replace", pattern={"String": "▁"}, content=" ")
    mark = step("Replace", pattern={"String": " "}, content="▁")
    strip = step("Strip", content=" ", start=1, stop=0)
    llama2 = {
        "model": "characters",
        "options": {"byte_fallback": True, "fuse_unk": True},
        "added_tokens": specials,
        "post_processor": start_only,
        "decoder": chain("decoders", unmark, step("ByteFallback"), step("Fuse"), strip),
    }
    xlmr = {
        "model": "unigram",
        "added_tokens": masked,
        "normalizer": precompiled(),
        "pre_tokenizer": chain("pretokenizers", step("WhitespaceSplit"), metaspace()),
        "post_processor": template("<s>:0 A:0 </s>:0", "<s>:0 A:0 </s>:0 </s>:0 B:0 </s>:0"),
        "decoder": metaspace(),
    }
    tidy_spaces = (
        step("Strip", strip_left=False, strip_right=True),
        step("Replace", pattern={"Regex": " {2,}"}, content="▁"),
    )
    return {
        "bert": bert,
        "mpnet": bert | {"added_tokens": masked + others, "post_processor": roberta},
        "gpt2": gpt2 | {"post_processor": byte_level()},
        "no_merges": gpt2 | {"options": {"merges": []}, "pre_tokenizer": byte_level(regex=False)},
        "roberta": gpt2 | {"added_tokens": masked, "pre_tokenizer": byte_level(prefix=True), "post_processor": roberta},
        "modernbert": gpt2
        | {"added_tokens": masked + spaces, "normalizer": step("NFC"), "post_processor": bert_template},
        "smollm2": gpt2 | {"pre_tokenizer": split_bytes(step("Digits", individual_digits=True), regex=True)},
        "qwen": gpt2
        | {"normalizer": step("NFC"), "pre_tokenizer": split_bytes(split_at(LLAMA3_WORDS.replace("{1,3}", "")))},
        "bloom": gpt2 | {"pre_tokenizer": split_bytes(split_at(BLOOM_WORDS))},
        "llama3": gpt2
        | {
            "options": {"ignore_merges": True},
            "pre_tokenizer": split_bytes(split_at(LLAMA3_WORDS)),
            "post_processor": chain("processors", byte_level(), start_only),
        },
        "llama2": llama2 | {"normalizer": chain("normalizers", step("Prepend", prepend="▁"), mark)},
        "llama2_metaspace": llama2 | {"pre_tokenizer": metaspace("first", split=False)},
        "unknown_characters": {
            "model": "characters",
            "pre_tokenizer": metaspace("never"),
            "decoder": metaspace("never"),
        },
        "xlmr": xlmr,
        "unigram_bytes": xlmr
        | {
            "options": {"byte_fallback": True},
            "normalizer": chain("normalizers", precompiled(), *tidy_spaces),
            "pre_tokenizer": metaspace(),
        },
        "word_level": {
            "model": "words",
            "pre_tokenizer": step("Whitespace"),
            "post_processor": step("BertProcessing", **ends),
        },
    }


def single_steps() -> list[tuple[str, Json, str]]:
    """(stage, step, text), for settings that no family above covers."""
    flag = [False, True]
    bert = [bert_normalizer(*flags) for flags in itertools.product(flag, flag, [None, *flag], flag)]
    forms = [step(kind) for kind in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]]
    trims = [step("Strip", strip_left=True, strip_right=False), step("Replace", pattern={"Regex": r"\s*"}, content="_")]
    behaviors = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
    splits = [split_at("[-,]", behavior, invert) for behavior in behaviors for invert in flag]
    splits += [step("Punctuation", behavior="Contiguous"), step("Digits", individual_digits=False)]
    return [
        *(("normalizer", each, "Müller Größe café 北京\t\xad\u1dfb\u0890") for each in bert),
        *(("normalizer", each, " ".join(["", TEXTS[2][:32], TEXTS[6], TEXTS[7][-5:], ""])) for each in forms + trims),
        *(("pre_tokenizer", each, "-fore,-aft 12٣,port--") for each in splits),
    ]


def assemble(family: Json, trained: dict[str, Json]) -> str:
    stages = {key: value for key, value in family.items() if key != "options"}
    return json.dumps(stages | {"model": trained[family["model"]] | family.get("options", {})})


def family_case(name: str, family: Json, trained: dict[str, Json]) -> Json:
    tokenizer = Tokenizer.from_str(assemble(family, trained))
    ids = [tokenizer.encode(text).ids for text in TEXTS]
    pair = tokenizer.encode(TEXTS[1], TEXTS[8])
    scrambled = list(range(tokenizer.get_vocab_size() + 3, -1, -7))
    return {
        "name": name,
        "file": family,
        "size": tokenizer.get_vocab_size(),
        "ids": ids,
        "decoded": [tokenizer.decode(each) for each in ids],
        "pair": {"ids": pair.ids, "types": pair.type_ids, "decoded": tokenizer.decode(pair.ids, False)},
        "scrambled": {"ids": scrambled, "decoded": tokenizer.decode(scrambled)},
    }


def step_case(stage: str, settings: Json, text: str) -> Json:
    tokenizer = Tokenizer.from_str(json.dumps({stage: settings, "model": step("BPE", vocab={}, merges=[])}))
    if stage == "normalizer":
        parts = [tokenizer.normalizer.normalize_str(text)]
    else:
        parts = [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]
    return {"stage": stage, "step": settings, "text": text, "parts": parts}


def folder_cases() -> list[Json]:
    """The settings that transformers takes from the files beside a vocab.txt or a tokenizer.json."""
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<s>", "</s>", "<pad>", "<mask>"]
    vocabulary += ["cafe", "café", "Café", "北", "北京", "star", "##s", "[", "]", "x"]
    text = "Café stars 北京 [MASK] <mask> [mask] [X] Starboard starboards x"
    listed = {"19": added("starboard", normalized=True, single_word=True), "20": added("[X]", special=True)}
    for token in listed.values():
        del token["id"]
    bert = {"tokenizer_class": "BertTokenizer"}
    folders: list[Json] = [
        {"config.json": {"model_type": "distilbert"}},
        {"config.json": {"model_type": "mpnet"}},
        {"tokenizer_config.json": bert | {"do_lower_case": False, "tokenize_chinese_chars": False}},
        {"tokenizer_config.json": bert | {"strip_accents": False, "cls_token": "<s>", "unk_token": "<pad>"}},
        {"tokenizer_config.json": bert | {"added_tokens_decoder": listed}},
        {
            "tokenizer_config.json": bert,
            "special_tokens_map.json": {"mask_token": {"content": "<mask>"}, "additional_special_tokens": ["[X]"]},
            "added_tokens.json": {"[X]": 20, "starboard": 19},
        },
    ]
    with tempfile.TemporaryDirectory() as folder:
        BertTokenizer({token: id for id, token in enumerate(vocabulary)}).save_pretrained(folder)
        uncased = {"tokenizer.json": json.loads(Path(folder, "tokenizer.json").read_text())}
    for settings in (
        {"do_lower_case": False},
        {"strip_accents": False, "tokenize_chinese_chars": False},
        {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"},
    ):
        folders.append(uncased | {"tokenizer_config.json": bert | settings})
    cases = []
    for contents in folders:
        files = {name: json.dumps(value) for name, value in contents.items()} | {"vocab.txt": "\n".join(vocabulary)}
        with tempfile.TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).write_text(data)
            ids = AutoTokenizer.from_pretrained(folder)(text, "x")["input_ids"]
        cases.append({"files": files, "text": text, "ids": ids})
    return cases


def real_case(name: str, source: str) -> Json:
    tokenizer = reference(name)
    ids = tokenizer.encode("".join(text + " " for text in TEXTS)).ids
    return {"name": name, "source": source, "ids": ids, "decoded": decoding(name, tokenizer)(ids)}


def offset_cases(trained: dict[str, Json]) -> list[Json]:
    """Starts and ends in turn, in characters, for each text and with no special tokens."""
    tiny = {name: Tokenizer.from_str(assemble(family, trained)) for name, family in families().items()}
    cases = []
    for name, tokenizer in (tiny | {name: reference(name) for name in REAL}).items():
        encodings = [tokenizer.encode(text, add_special_tokens=False) for text in TEXTS]
        cases.append({"name": name, "offsets": [list(itertools.chain(*each.offsets)) for each in encodings]})
    return cases


def tie_cases() -> list[Json]:
    """Cuts that differ only in order tie, but for the rounding of their scores."""
    seeded, cases = random.Random(0), []
    for _ in range(40):
        vocabulary = [[token, -seeded.uniform(10, 14)] for token in ["?", "a", "aa"]]
        file = {"model": step("Unigram", vocab=vocabulary, unk_id=0)}
        cases.append({"file": file, "ids": Tokenizer.from_str(json.dumps(file)).encode("a" * 15).ids})
    return cases


def write(name: str, rows: list[Any]) -> None:
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
    (FIXTURES / name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    trained = train_models(TRAINING, 100)
    write("texts.json", TEXTS)
    write("models.json", [{"name": name, "model": model} for name, model in trained.items()])
    write("families.json", [family_case(name, family, trained) for name, family in families().items()])
    write("offsets.json", offset_cases(trained))
    write("steps.json", [step_case(*case) for case in single_steps()])
    write("folders.json", folder_cases())
    write("ties.json", tie_cases())
    write("real.json", [real_case(name, source) for name, source in REAL.items()])


if __name__ == "__main__":
    main()
