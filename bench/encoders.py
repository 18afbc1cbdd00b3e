"""The peers that run encoders, from texts to results. Each imports its library only when it is used."""

import threading
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from job import Job

Floats: TypeAlias = NDArray[np.float32]
Network: TypeAlias = Callable[[list[Encoding]], Floats]  # a batch, longest first, to a padded row for each input


def load_tokenizer(job: Job) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(job.folder / "checkpoint" / "tokenizer.json"))
    if job.is_encoding:
        tokenizer.enable_truncation(job.limit)
    return tokenizer


def as_inputs(job: Job, lines: list[str]) -> list[Any]:
    """The reranker's first line is its query."""
    return [(lines[0], line) for line in lines[1:]] if job.feature == "rerank" else lines


def padder(job: Job) -> Callable[[list[Encoding]], dict[str, NDArray[np.int64]]]:
    fields = [("input_ids", "ids", job.facts()["pad_id"]), ("attention_mask", "attention_mask", 0)]
    if job.feature == "rerank":
        fields.append(("token_type_ids", "type_ids", 0))

    def pad(batch: list[Encoding]) -> dict[str, NDArray[np.int64]]:
        longest = max(map(len, batch))
        return {
            name: np.array([getattr(row, field) + [filler] * (longest - len(row)) for row in batch], np.int64)
            for name, field, filler in fields
        }

    return pad


def openvino_settings(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": job.threads}
    if job.precision == "f32" or job.isa == "avx2":  # otherwise it picks bf16 where the CPU has it
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    return settings


def openvino(job: Job, streams: int) -> Network:
    from openvino import Core

    settings = {**openvino_settings(job), "NUM_STREAMS": streams}
    compiled = Core().compile_model(job.conversion / "model.xml", "CPU", settings)
    pad, own = padder(job), threading.local()

    def run(batch: list[Encoding]) -> Floats:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        if streams == 1:
            own.request.infer(pad(batch), share_inputs=True, share_outputs=True)
        else:
            own.request.start_async(pad(batch))
            own.request.wait()
        return np.array(own.request.get_output_tensor().data)

    return run


def onnxruntime(job: Job, streams: int) -> Network:
    from onnxruntime import InferenceSession, SessionOptions

    settings = SessionOptions()
    settings.intra_op_num_threads = job.threads // streams
    session, pad = InferenceSession(job.conversion / "model.onnx", settings), padder(job)
    return lambda batch: np.asarray(session.run(None, pad(batch))[0])


def ctranslate2(job: Job, streams: int) -> Network:
    from ctranslate2 import Encoder

    encoder = Encoder(str(job.conversion), inter_threads=streams, intra_threads=job.threads // streams)

    def run(batch: list[Encoding]) -> Floats:
        output = encoder.forward_batch([row.ids for row in batch])
        states = np.asarray(output.last_hidden_state)
        return np.array([states[i, : len(row)].mean(0) for i, row in enumerate(batch)])

    return run


NETWORKS = {"openvino": openvino, "onnxruntime": onnxruntime, "ctranslate2": ctranslate2}


def batches(rows: list[Encoding], tokens: int) -> Iterator[list[Encoding]]:
    """Cuts rows that are sorted longest first into batches of up to `tokens`, padding included."""
    start = 0
    while start < len(rows):
        count = max(1, tokens // len(rows[start]))
        yield rows[start : start + count]
        start += count


class Encoder:
    """A network behind a tokenizer. Inputs are sorted by length, so that there is almost no padding."""

    def __init__(self, job: Job, network: Network, streams: int = 1) -> None:
        self.network, self.tokenizer, self.per_token = network, load_tokenizer(job), job.feature == "forward"
        self.pool = ThreadPoolExecutor(streams) if streams > 1 else None

    def __call__(self, inputs: list[Any], batch_tokens: int = 1024) -> Floats:
        rows = self.tokenizer.encode_batch_fast(inputs)
        order = sorted(range(len(rows)), key=lambda i: len(rows[i]), reverse=True)
        work = batches([rows[i] for i in order], batch_tokens)
        outputs = self.pool.map(self.network, work) if self.pool else map(self.network, work)
        results = dict(zip(order, (result for output in outputs for result in output), strict=True))
        if self.per_token:
            return np.concatenate([results[i][: len(row)] for i, row in enumerate(rows)])
        return np.array([results[i] for i in range(len(rows))])


def fastest(job: Job, inputs: list[Any]) -> Callable[[list[Any]], Floats]:
    """Tries all threads on one batch against a batch for each thread, and small batches against large."""
    load = NETWORKS[job.engine]
    if job.batch == 1 or len(inputs) == 1:
        return Encoder(job, load(job, 1))
    encoders = [Encoder(job, load(job, streams), streams) for streams in {1, job.threads}]
    settings = [partial(encoder, batch_tokens=tokens) for encoder in encoders for tokens in (256, 1024)]
    sample = inputs[:: max(4, len(inputs) // 200)]
    seconds = [[timeit.timeit(partial(setting, sample), number=1) for setting in settings] for _ in range(3)]
    return settings[int(np.min(seconds, axis=0).argmin())]
