"""Times encoder-decoders beside CTranslate2 and OpenVINO, and measures how far each engine is from transformers.

Engines take turns in one process, from text to text. It prints Markdown tables. See README.md.
"""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from compare import NO_TELEMETRY, read_texts

os.environ.update(NO_TELEMETRY)  # libraries read it as they are imported

import numpy as np
import torch
import transformers

import sextant
from cases import BART, FLAN
from contender import SETTLE_SECONDS
from encoders import openvino_settings
from job import CORES, Job
from prepare import convert, download, make

PEERS = ("ctranslate2-int8", "ctranslate2-f32", "openvino-int8", "openvino-bf16", "openvino-f32")
MAX_KL = 0.006  # nats a token
CHECKED = 20  # inputs


@dataclass(frozen=True)
class Task:
    model: str
    text: str
    prefix: str
    beams: int
    new: int

    def inputs(self, texts: dict[str, list[str]], count: int) -> list[str]:
        return [self.prefix + line for line in texts[self.text][:count]]


TRANSLATE = Task(FLAN, "sentences", "translate English to German: ", beams=1, new=128)
SUMMARISE = Task(BART, "passages", "", beams=4, new=141)
CASES = {  # the task, its inputs, and how many of them go in a call
    "flan/one": (TRANSLATE, 10, 1),
    "flan/many": (TRANSLATE, 200, 200),
    "bart/one": (SUMMARISE, 1, 1),
    "bart/many": (SUMMARISE, 4, 4),
}


@dataclass(frozen=True)
class Engine:
    generate: Callable[[list[str]], list[list[int]]]  # the new tokens
    logits: Callable[[str, str], Any]  # for each token of a target, given the source


@cache
def tokenizer_of(model: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(model)


def with_sextant(job: Job, task: Task) -> Engine:
    model = sextant.Model(job.model, precision=job.precision)  # type: ignore[arg-type]

    def generate(texts: list[str]) -> list[list[int]]:
        return [made.tokens for made in model.generate(texts, beams=task.beams, max_new_tokens=task.new)]

    return Engine(generate, lambda source, target: model.forward([(source, target)], logits=True)[0])


def with_generate(model: Any, task: Task, batch: int) -> Engine:
    """transformers, or its interface to OpenVINO. Batches are sorted by length, so that little is padding."""
    tokenizer = tokenizer_of(task.model)

    def generate(texts: list[str]) -> list[list[int]]:
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        made: dict[int, list[int]] = {}
        for first in range(0, len(texts), batch):
            part = order[first : first + batch]
            inputs = tokenizer([texts[at] for at in part], padding=True, return_tensors="pt")
            rows = model.generate(**inputs, num_beams=task.beams, max_length=1 + task.new)[:, 1:].tolist()
            tokenizer.batch_decode(rows, skip_special_tokens=True)
            end = tokenizer.eos_token_id
            made |= {at: row[: row.index(end) + 1] if end in row else row for at, row in zip(part, rows, strict=True)}
        return [made[at] for at in range(len(texts))]

    def logits(source: str, target: str) -> Any:
        read = torch.tensor([[model.config.decoder_start_token_id, *tokenizer(target).input_ids[:-1]]])
        return model(**tokenizer(source, return_tensors="pt"), decoder_input_ids=read).logits[0].numpy()

    return Engine(generate, logits)


def with_transformers(task: Task, dtype: torch.dtype = torch.float32) -> Engine:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(task.model, dtype=dtype)
    return with_generate(model.requires_grad_(False), task, batch=10)


def with_openvino(job: Job, task: Task) -> Engine:
    from optimum.intel import OVModelForSeq2SeqLM

    model = OVModelForSeq2SeqLM.from_pretrained(convert(job, []), ov_config=openvino_settings(job))
    return with_generate(model, task, batch=32)


def with_ctranslate2(job: Job, task: Task, apart: bool) -> Engine:
    """`apart` gives each thread a batch of its own."""
    from ctranslate2 import Translator

    threads = {"inter_threads": CORES, "intra_threads": 1} if apart else {"intra_threads": CORES}
    model, tokenizer = Translator(str(convert(job, [])), **threads), tokenizer_of(task.model)
    own = transformers.GenerationConfig.from_pretrained(download(job))
    settings = {"length_penalty": own.length_penalty or 1, "no_repeat_ngram_size": own.no_repeat_ngram_size or 0}
    settings |= {"min_decoding_length": max((own.min_length or 0) - 1, 0), "max_decoding_length": task.new}

    def spelled(texts: list[str]) -> list[list[str]]:
        return [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(texts).input_ids]

    def generate(texts: list[str]) -> list[list[int]]:
        size = min(32, -(-len(texts) // CORES) if apart else len(texts))
        found = model.translate_batch(
            spelled(texts), beam_size=task.beams, max_batch_size=size, return_end_token=True, **settings
        )
        made = [tokenizer.convert_tokens_to_ids(each.hypotheses[0]) for each in found]
        tokenizer.batch_decode(made, skip_special_tokens=True)
        return made

    def logits(source: str, target: str) -> Any:
        (forced,) = spelled([target])
        options = {"beam_size": 1, "min_decoding_length": 0, "return_logits_vocab": True, "return_end_token": True}
        (found,) = model.translate_batch(spelled([source]), [forced], max_decoding_length=len(forced), **options)
        return np.array([np.array(step) for step in found.logits[0]])

    return Engine(generate, logits)


def load(name: str, task: Task, call: int = 1) -> Engine:
    engine, precision = name.split("-")
    job = Job("translate", task.model, engine=engine, precision=precision)
    if engine == "ctranslate2":
        return with_ctranslate2(job, task, apart=call >= CORES)
    return (with_sextant if engine == "sextant" else with_openvino)(job, task)


def reference(task: Task, inputs: list[str]) -> Any:
    """transformers' tokens, their text as a target, and its logits for the first few of those."""

    def record(folder: Path) -> None:
        engine = with_transformers(task)
        tokens = engine.generate(inputs)
        targets = tokenizer_of(task.model).batch_decode(tokens, skip_special_tokens=True)
        logits = [engine.logits(*pair) for pair in list(zip(inputs, targets, strict=True))[: CHECKED // 2]]
        torch.save({"tokens": tokens, "targets": targets, "logits": [*map(torch.tensor, logits)]}, folder / "values.pt")

    job = Job("translate", task.model, max_tokens=task.new)
    return torch.load(make(job.reference([f"{task.beams} beams", *inputs]), record) / "values.pt")


def distances(engine: Engine, inputs: list[str], expected: Any) -> tuple[float, float]:
    """The mean KL from transformers' next token, and the largest difference in a logit over the largest logit."""
    ours = [engine.logits(*pair) for pair in list(zip(inputs, expected["targets"], strict=True))[: CHECKED // 2]]
    theirs = torch.cat(expected["logits"]).double()
    found = torch.tensor(np.concatenate(ours))[:, : theirs.shape[1]].double()
    kl = (theirs.softmax(-1) * (theirs.log_softmax(-1) - found.log_softmax(-1))).sum(-1).mean()
    return float(kl), float((found - theirs).abs().max() / theirs.abs().max())


def check(task: Task, texts: dict[str, list[str]], names: list[str]) -> None:
    inputs = task.inputs(texts, CHECKED)
    expected = reference(task, inputs)
    for name in names:
        engine = load(name, task)
        same = sum(ours == theirs for ours, theirs in zip(engine.generate(inputs), expected["tokens"], strict=True))
        kl, logit = distances(engine, inputs, expected)
        print(
            f"| {task.model} | {task.beams} | {name} | {same} of {len(inputs)} | {logit:.1e} | {kl:.1e} |", flush=True
        )


def speed(engine: Engine, calls: list[list[str]]) -> float:
    time.sleep(SETTLE_SECONDS)
    start = time.perf_counter()
    return sum(len(tokens) for call in calls for tokens in engine.generate(call)) / (time.perf_counter() - start)


def time_case(case: str, texts: dict[str, list[str]], names: list[str], rounds: int) -> None:
    task, count, call = CASES[case]
    checked, inputs = task.inputs(texts, CHECKED), task.inputs(texts, CHECKED + count)[CHECKED:]
    calls = [inputs[first : first + call] for first in range(0, count, call)]
    engines = {name: load(name, task, call) for name in names}
    kls = {name: distances(engine, checked, reference(task, checked))[0] for name, engine in engines.items()}
    speeds: dict[str, list[float]] = {name: [] for name in names}
    for index in range(rounds):  # measuring the KL was the warm-up
        for name in names[:: -1 if index % 2 else 1]:
            speeds[name].append(speed(engines[name], calls))
    for name in names:
        ratio = statistics.median(ours / theirs for ours, theirs in zip(speeds[names[0]], speeds[name], strict=True))
        accuracy = f"{kls[name]:.1e}{'' if kls[name] <= MAX_KL else ' (too far)'}"
        print(f"| {case} | {name} | {statistics.median(speeds[name]):.1f} | {ratio:.2f} | {accuracy} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="220 sentences or more, one a line")
    parser.add_argument("passages", type=Path, help="24 paragraphs or more, one a line")
    parser.add_argument("--only", default="", metavar="PATTERN", help=f"a regular expression for {', '.join(CASES)}")
    parser.add_argument("--engines", nargs="+", metavar="NAME", help="such as sextant-int7; ratios are to the first")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--check", metavar="MODEL", help="time nothing, and compare this model with transformers")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    texts = read_texts(arguments)

    if arguments.check:
        print("| Model | Beams | Engine | Same tokens | Logits | KL |\n|---|---|---|---|---|---|")
        like = SUMMARISE if "bart" in arguments.check else TRANSLATE
        for beams in (1, 4):
            task = Task(arguments.check, like.text, like.prefix, beams, like.new)
            check(task, texts, arguments.engines or ["sextant-f32", "sextant-int8"])
        return
    print("| Case | Engine | New tokens a second | The first over it | KL |\n|---|---|---|---|---|")
    for case in filter(partial(re.search, arguments.only), CASES):
        time_case(case, texts, arguments.engines or ["sextant-int8", *PEERS], arguments.rounds)


if __name__ == "__main__":
    main()
