"""The training data. For a given seed, every scheme gets the same batches in the same order."""

import hashlib
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from sextant_lab.engine import Engine
from sextant_lab.program import LabError, read_text
from sextant_lab.tables import Geometry
from sextant_lab.tokenizers import UNKNOWN, byte_tokenizer, word_tokenizer

SHORTEST = 4
MOST_HELD_OUT = 1 << 15  # characters

Batch = tuple[Tensor, Tensor]  # ids of shape [batch, length], and the right answers


@dataclass(frozen=True)
class Recipe:
    """All that shapes a model but its scheme and seed."""

    task: str
    geometry: Geometry
    steps: int
    batch: int
    learning_rate: float


class Task(Protocol):
    recipe: Recipe
    tokenizer: dict[str, Any]
    labels: list[str]  # empty for a language model
    notes: dict[str, str]  # what else must be equal for models to be alike
    files: dict[str, str]  # saved beside each model

    def batches(self, seed: int) -> Iterator[Batch]: ...


class WordTask:
    """A classifier's task, whose examples the engine draws."""

    def __init__(self, recipe: Recipe, engine: Engine) -> None:
        self.recipe, self.engine = recipe, engine
        sample = engine.rows("examples", recipe.task, "--count", 2000)  # enough to hold every word and label
        words = [UNKNOWN, *sorted({word for row in sample for word in row["text"].split()})]
        self.ids = {word: index for index, word in enumerate(words)}
        self.labels = sorted({str(row["label"]) for row in sample})
        self.tokenizer = word_tokenizer(words)
        self.notes: dict[str, str] = {}
        self.files: dict[str, str] = {}

    def batches(self, seed: int) -> Iterator[Batch]:
        recipe = self.recipe
        lengths = range(SHORTEST, recipe.geometry.trained_length + 1)
        count = math.ceil(recipe.steps / len(lengths)) * recipe.batch
        listed = ",".join(map(str, lengths))
        rows = self.engine.rows("examples", recipe.task, "--lengths", listed, "--count", count, "--seed", seed)
        for start in random.Random(seed).sample(range(0, len(rows), recipe.batch), recipe.steps):
            batch = rows[start : start + recipe.batch]
            ids = [[self.ids[word] for word in row["text"].split()] for row in batch]
            yield torch.tensor(ids), torch.tensor([self.labels.index(row["label"]) for row in batch])


class TextTask:
    """A byte-level language model. The end of the text is held out, and saved with the model for `compare`."""

    def __init__(self, recipe: Recipe, file: Path) -> None:
        text = read_text(file)
        held_out = min(len(text) // 10, max(MOST_HELD_OUT, 4 * recipe.geometry.reach))
        if held_out <= recipe.geometry.reach:
            needed = 10 * (recipe.geometry.reach + 1)
            raise LabError(f"{file} has {len(text)} characters, and at this --length the task needs {needed}")
        self.recipe = recipe
        self.data = torch.frombuffer(bytearray(text[:-held_out].encode()), dtype=torch.uint8)
        self.tokenizer = byte_tokenizer()
        self.labels: list[str] = []
        self.notes = {"text_sha256": hashlib.sha256(text.encode()).hexdigest()}
        self.files = {"held-out.txt": text[-held_out:]}

    def batches(self, seed: int) -> Iterator[Batch]:
        draw, longest = random.Random(seed), self.recipe.geometry.trained_length
        for step in range(self.recipe.steps):
            # Only a full window trains the last position, so every other batch has them.
            length = longest if step % 2 else draw.randint(SHORTEST, longest)
            starts = torch.tensor(draw.choices(range(len(self.data) - length), k=self.recipe.batch))
            windows = self.data[starts[:, None] + torch.arange(length + 1)].long()
            yield windows[:, :-1], windows[:, 1:]
