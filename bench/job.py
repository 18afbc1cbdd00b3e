"""One engine doing one piece of work. Every timed process imports this file, so it imports nothing heavy."""

import json
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sextant" / "bench"
UNTRAINED = CACHE / "untrained"  # holds the checkpoints that untrained.py makes
INTERFACES = ("c++", "python", "cli", "server")
LABELS = ("sport", "science")  # for zero-shot classification, as in calls.cpp
TABLE_SHAPES = {  # for 512 tokens at MiniLM's size
    "add": (512, 384),
    "rotate": (512, 16),
    "bias": (12, 1023),
    "query_vectors": (1023, 384),
    "key_vectors": (1023, 384),
}


def table_file(kind: str) -> Path:
    return CACHE / "tables" / f"{kind}.npy"


@dataclass(frozen=True)
class Job:
    feature: str  # load, or one of those in calls.cpp
    model: str
    text: str = "sentences"  # or passages
    lines: int = 400
    length: int = 0  # if set, the text is cut up anew into lines of this many tokens
    max_tokens: int = 256

    engine: str = "c++"  # one of Sextant's INTERFACES, or a peer
    precision: str = "int8"
    positional: str = "native"
    given: str = ""  # positions that come with each input: whole or fractions
    threads: int = CORES
    isa: str = ""  # avx2, or the best that the CPU has
    file: str = "txt"  # what the command line reads: or jsonl, jsonl.gz or jsonl.zst

    batch: int = 0  # inputs in a call; 0 is all
    callers: int = 1
    prompt: int = 16  # tokens
    prompts: int = 1
    new: int = 0  # tokens to decode; with 0, reading the prompt is timed instead
    beams: int = 1

    @property
    def is_peer(self) -> bool:
        return self.engine not in INTERFACES

    @property
    def is_random(self) -> bool:
        return self.model.startswith("random:")

    @property
    def is_encoding(self) -> bool:
        return self.call in ("embed", "forward", "rerank", "classify")

    @property
    def has_reference(self) -> bool:
        return self.is_encoding and not self.is_random

    @property
    def call(self) -> str:
        """The feature that is called: a start is timed up to the first vector."""
        return "embed" if self.feature == "load" else self.feature

    @property
    def limit(self) -> int:
        return self.length or self.max_tokens

    @property
    def folder(self) -> Path:
        """Where the checkpoint's conversions and reference results are kept."""
        return CACHE / self.model.replace("/", "--")

    @property
    def conversion(self) -> Path:
        """The folder that a peer loads. OpenVINO makes bf16 from the f32 files as it loads them."""
        stored = "f32" if (self.engine, self.precision) == ("openvino", "bf16") else self.precision
        graph = "generate" if self.feature == "perplexity" else self.call
        return self.folder / f"{self.engine}-{graph}-{stored}"

    def reference(self, lines: list[str]) -> Path:
        """The folder of PyTorch's results for these lines."""
        digest = zlib.crc32("\n".join(lines).encode())
        return self.folder / f"reference-{self.call}-{self.limit}-{digest:08x}"

    def facts(self) -> Any:
        return json.loads((self.folder / "checkpoint" / "facts.json").read_text())

    def cut_prompts(self, ids: list[int]) -> list[list[int]]:
        if len(ids) < self.prompt * self.prompts:
            raise ValueError(f"the first {self.lines} {self.text} are too short for a prompt of {self.prompt} tokens")
        return [ids[i * self.prompt : (i + 1) * self.prompt] for i in range(self.prompts)]

    def options(self) -> list[str]:
        """How the command line and the server load the model."""
        given = {"precision": self.precision, "positional": self.positional, "threads": self.threads}
        return [f"--{key}={value}" for key, value in (given | {"max-tokens": self.limit}).items()]

    def environment(self) -> dict[str, str]:
        """Holds Sextant and OpenVINO to the instruction set, and the tokenizers library to the threads."""
        caps = (
            {"SEXTANT_ISA": self.isa, "OV_CPU_MAX_ISA": self.isa.upper(), "ONEDNN_MAX_CPU_ISA": self.isa.upper()}
            if self.isa
            else {}
        )
        return {**os.environ, **caps, "RAYON_NUM_THREADS": str(self.threads)}
