"""What is timed. A case is a base job, changes to it one at a time, and the peers that can be fastest at it."""

from dataclasses import dataclass, replace
from typing import Any

from job import TABLE_SHAPES, UNTRAINED, Job, table_file

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MODERNBERT = "answerdotai/ModernBERT-base"
ROBERTA = "FacebookAI/roberta-base"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM_LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GPT2 = "openai-community/gpt2"
NER = "dslim/bert-base-NER"
ENTAILMENT = "facebook/bart-large-mnli"
FLAN = "google/flan-t5-small"
BART = "facebook/bart-large-cnn"
PYTHIA = "EleutherAI/pythia-160m"
RANDOM = "random:layers=6,width=384,heads=12"

Changes = tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class Case:
    name: str
    base: Job
    peers: str = ""  # engine-precision, split by spaces
    changes: Changes = ()
    unit: str = "tokens/s"  # or ms, for each input
    rounds: int = 5

    def jobs(self) -> list[Job]:
        peers = [dict(zip(("engine", "precision"), peer.split("-"), strict=True)) for peer in self.peers.split()]
        jobs = (replace(self.base, **change) for change in ({}, *self.changes, *peers))
        return list(dict.fromkeys(jobs))  # on one core, ONE_THREAD changes nothing


def vary(field: str, *values: object) -> Changes:
    return tuple({field: value} for value in values)


PYTHON = vary("engine", "python")
INTERFACES = vary("engine", "python", "cli")
F32 = vary("precision", "f32")
INT7 = vary("precision", "int7")
PRECISIONS = vary("precision", "int7", "bf16", "f32")
ONE_THREAD = vary("threads", 1)
EIGHT_CALLERS = ({"batch": 1, "callers": 8},)
SCHEMES = (
    *vary("positional", "integer", "normalized", "binary", "sine", "sinusoidal", "learned", "rope", "alibi"),
    *vary("positional", "rope+shift:by=100", "rope+interpolate:factor=2", "alibi+group:size=4", "alibi+wrap:every=128"),
    *vary("positional", *(f"table:file={table_file(kind)},kind={kind}" for kind in TABLE_SHAPES)),
)
HOOKS = (
    *vary("positional", "kerple", "fire", "sinks:window=128", "xpos", "rope+logn:original=64", "shaw"),
    *vary("positional", "rope+self_extend:window=128", "rope+rerope:window=128", "rope+randomized"),
    *(
        {"positional": spec, "given": given}
        for spec in ("rope", "learned", "sinusoidal", "alibi", "shaw")
        for given in ("whole", "fractions")
    ),
)

BATCHES = "openvino-bf16 openvino-int8 onnxruntime-int8"  # the last is fastest without VNNI
AVX2 = "openvino-f32 openvino-int8"
QUICKEST = "openvino-bf16 onnxruntime-int8 ctranslate2-int8"

PROMPT = Job("generate", SMOLLM, "passages", 20, max_tokens=1024, prompt=512)
DECODE = replace(PROMPT, prompt=16, new=48)
LARGE = replace(PROMPT, model=SMOLLM_LARGE, precision="int4")
NO_POSITIONS = Job("embed", MINILM, lines=8, length=512, positional="none")


def untrained(name: str) -> str:
    return str(UNTRAINED / name)


# Each family beside an older one of its kind, which comes first. Their shares of the peak are the figures to compare.
ENCODERS = {"roberta": ROBERTA} | {
    name: untrained(name)
    for name in ("electra-base", "electra-small", "deberta-v3-base", "nomic-embed-text", "embeddinggemma-300m")
}
DECODERS = {"smollm2-1.7b": SMOLLM_LARGE, "pythia-160m": PYTHIA} | {
    name: untrained(name) for name in ("gemma-3-1b", "phi-4-mini", "smollm3-3b")
}
TRANSLATORS = {"flan-t5-small": FLAN, "bart-large-cnn": BART} | {
    name: untrained(name) for name in ("mt5-base", "opus-mt", "nllb-600m", "mbart-large")
}
FAMILY_JOBS = {
    "sentences": (Job("embed", "", lines=60), ENCODERS | TRANSLATORS),
    "512": (Job("embed", "", "passages", 2, length=512), ENCODERS | TRANSLATORS),
    "prompt": (replace(PROMPT, prompt=256), DECODERS),
    "decode": (replace(DECODE, new=16), DECODERS | TRANSLATORS),
}

CASES = (
    Case("embed/sentences", Job("embed", MINILM, lines=2000), BATCHES, INTERFACES + ONE_THREAD + INT7, rounds=3),
    Case("embed/passages", Job("embed", MINILM, "passages", 100), BATCHES),
    Case("embed/floats", Job("embed", MINILM, precision="bf16"), "openvino-bf16 openvino-f32", F32),
    Case("embed/one-thread", Job("embed", MINILM, lines=200, threads=1), BATCHES, rounds=3),
    Case("embed/avx2", Job("embed", MINILM, lines=200, isa="avx2"), AVX2, F32, rounds=3),
    Case("embed/one-input", Job("embed", MINILM, lines=100, batch=1), QUICKEST, PYTHON + ONE_THREAD, "ms"),
    Case("embed/callers", Job("embed", MINILM), changes=EIGHT_CALLERS),
    Case("length/8", Job("embed", MINILM, lines=1000, length=8), BATCHES, rounds=3),
    Case("length/512", Job("embed", MINILM, "passages", 16, length=512), BATCHES, rounds=3),
    Case("length/2048", Job("embed", MODERNBERT, "passages", 1, length=2048), "openvino-bf16 openvino-int8", rounds=2),
    Case("length/8192", Job("embed", MODERNBERT, "passages", 1, length=8192), "openvino-bf16", rounds=1),
    Case("family/mpnet", Job("embed", MPNET, lines=100), BATCHES, INT7, rounds=3),
    Case("family/modernbert", Job("embed", MODERNBERT, lines=100), BATCHES, rounds=3),
    Case("family/roberta", Job("embed", ROBERTA, lines=100), BATCHES, rounds=3),
    *(
        Case(f"peak/{work}/{name}", replace(job, model=model), rounds=3)
        for work, (job, models) in FAMILY_JOBS.items()
        for name, model in models.items()
    ),
    Case("forward", Job("forward", MINILM), BATCHES, INTERFACES, rounds=3),
    Case("rerank", Job("rerank", RERANKER, "passages", 60, max_tokens=512), BATCHES, INTERFACES + INT7, rounds=3),
    Case("classify", Job("classify", DISTILBERT, lines=150), BATCHES, INTERFACES, rounds=3),
    Case("load", Job("load", MINILM, lines=1), "onnxruntime-f32 onnxruntime-int8", INTERFACES, "ms"),
    Case("tokenize/wordpiece", Job("tokenize", MINILM, lines=2000), "tokenizers-f32", INTERFACES + ONE_THREAD),
    Case("tokenize/bpe", Job("tokenize", GPT2, lines=2000), "tokenizers-f32"),
    Case("tokenize/unigram", Job("tokenize", MULTILINGUAL, lines=2000), "tokenizers-f32"),
    Case("prompt/smollm", PROMPT, "openvino-int8 openvino-bf16 openvino-f32", PYTHON + PRECISIONS + ONE_THREAD),
    Case("prompt/avx2", replace(PROMPT, isa="avx2"), "openvino-int8", rounds=3),
    Case("prompt/gpt2", replace(PROMPT, model=GPT2), "openvino-int8"),
    Case("prompt/int4", LARGE, "llamacpp-int4", rounds=2),
    Case("decode/int4", replace(LARGE, prompt=16, new=48), "llamacpp-int4", vary("precision", "int8"), rounds=3),
    Case("decode/smollm", DECODE, "llamacpp-int8 openvino-int8", INTERFACES + ONE_THREAD + vary("prompts", 8)),
    Case("decode/floats", replace(DECODE, precision="bf16"), "llamacpp-bf16 llamacpp-f32", F32, rounds=3),
    Case("decode/1024", replace(DECODE, prompt=975), "llamacpp-int8 openvino-int8", rounds=2),
    Case("decode/gpt2", replace(DECODE, model=GPT2), "openvino-int8", rounds=3),
    Case("perplexity", Job("perplexity", SMOLLM, "passages", 8, max_tokens=512), "openvino-int8", INTERFACES, rounds=3),
    Case("positions/minilm", NO_POSITIONS, changes=SCHEMES, rounds=15),
    # MiniLM has no T5 table.
    Case(
        "positions/random", replace(NO_POSITIONS, model=RANDOM), changes=vary("positional", "t5") + SCHEMES, rounds=15
    ),
    Case("positions/hooks", replace(NO_POSITIONS, model=RANDOM), changes=HOOKS, rounds=15),
)
