"""Runs one job through Python, as bench_calls does through C++: a round at once, and one more for each line of input.

usage: worker.py JOB_AS_JSON TEXT_FILE VALUES_FILE BUILD_FOLDER
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from job import LABELS, Job

Round = Callable[[], float]  # does the work once, and returns the seconds that count
CLIENTS = 32  # of a server


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def calling(job: Job, call: Callable[[list[Any]], Any], inputs: list[Any], values: Path) -> Round:
    size = job.batch or len(inputs)
    calls = [inputs[start : start + size] for start in range(0, len(inputs), size)]

    def run() -> float:
        results: list[Any] = []
        taken = seconds(lambda: results.extend(map(call, calls)))
        if job.has_reference:
            np.concatenate([np.ravel(row) for rows in results for row in rows]).tofile(values)
        return taken

    return run


def generating(job: Job, generate: Callable[[list[list[int]], int], object], ids: list[int]) -> Round:
    prompts = job.cut_prompts(ids)

    def run() -> float:
        first = seconds(partial(generate, prompts, 1))
        return seconds(partial(generate, prompts, 1 + job.new)) - first if job.new else first

    return run


def sextant_round(job: Job, text: str, values: Path) -> Round:
    import warnings

    import sextant

    warnings.simplefilter("ignore", sextant.TruncationWarning)
    options: dict[str, Any] = {"positional": job.positional, "precision": job.precision, "threads": job.threads}
    model, lines = sextant.Model(job.model, max_tokens=job.limit, prefix_cache_bytes=0, **options), text.splitlines()
    if job.feature == "generate":
        generate = partial(model.generate, ignore_end_tokens=True, draft=False)
        return generating(job, lambda prompts, new: generate(prompts, max_new_tokens=new), model.tokenize(text))
    if job.feature == "perplexity":
        return partial(seconds, partial(model.perplexity, text))
    if job.feature == "rerank":
        return calling(job, partial(model.rerank, lines[0]), lines[1:], values)
    write = partial(model.generate, max_new_tokens=job.new, ignore_end_tokens=True, beams=job.beams)
    calls: dict[str, Callable[[list[str]], Any]] = {
        "embed": model.encode,
        "labels": partial(model.classify, labels=LABELS),
        "entities": model.find_entities,
        "offsets": lambda texts: model.tokenizer.tokens(texts),
        "complete": write,
        "chat": lambda texts: write([model.chat_prompt(text) for text in texts]),
    }
    return calling(job, calls.get(job.call) or getattr(model, job.call), lines, values)


def server_round(job: Job, text: str, build: Path, running: ExitStack) -> Round:
    """Each line is a request of its own."""
    from servers import exchange, post, started

    writing = {"temperature": 0, "max_tokens": job.new, "ignore_eos": True, "beams": job.beams}

    def request(line: str) -> bytes:
        routes: dict[str, tuple[str, object]] = {
            "embed": ("/v1/embeddings", {"input": line, "encoding_format": "base64"}),
            "labels": ("/predict", {"inputs": line, "parameters": {"candidate_labels": LABELS}}),
            "entities": ("/predict", {"inputs": line}),
            "complete": ("/v1/completions", {"prompt": line, **writing}),
            "chat": ("/v1/chat/completions", {"messages": [{"role": "user", "content": line}], **writing}),
        }
        return post(*routes[job.feature])

    server = started(build / "sextant", "serve", "--model", job.model, "--prefix-cache-bytes=0", *job.options())
    requests = [request(line) for line in text.splitlines()]
    return partial(seconds, partial(exchange, running.enter_context(server), requests, CLIENTS))


def peer_round(job: Job, text: str, values: Path) -> Round:
    import decoders
    import encoders

    if job.is_encoding:
        inputs = encoders.as_inputs(job, text.splitlines())
        return calling(job, encoders.fastest(job, inputs), inputs, values)
    tokenizer = encoders.load_tokenizer(job)
    if job.feature == "tokenize":
        return calling(job, tokenizer.encode_batch_fast, text.splitlines(), values)
    if job.feature == "generate":
        return generating(job, decoders.GENERATORS[job.engine](job), tokenizer.encode(text).ids)
    perplexity = decoders.openvino_perplexity(job)
    return partial(seconds, lambda: perplexity(tokenizer.encode(text).ids))


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for a reply
    job = Job(**json.loads(sys.argv[1]))
    text = Path(sys.argv[2]).read_text(encoding="utf-8")
    with ExitStack() as running:
        if job.engine == "server":
            run = server_round(job, text, Path(sys.argv[4]), running)
        else:
            run = (peer_round if job.is_peer else sextant_round)(job, text, Path(sys.argv[3]))
        while True:
            print(json.dumps({"seconds": run()}), file=replies, flush=True)
            if not sys.stdin.readline():
                return


if __name__ == "__main__":
    main()
