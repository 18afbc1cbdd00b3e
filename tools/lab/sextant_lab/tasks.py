"""The training data. For a given seed, every scheme gets the same batches in the same order."""

import hashlib
import json
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sextant_lab.engine import Engine, Row
from sextant_lab.program import LabError, read_text, say
from sextant_lab.tables import REACH
from sextant_lab.tokenizers import Characters, Words, byte_tokenizer

SHORTEST = 4
MOST_HELD_OUT = 1 << 15  # characters of a text
MOST_SET_ASIDE = 1000  # examples of a file, for each of the test and the search
LONGEST_BY_DEFAULT = 512  # tokens in an example of a file
SEARCH_SEED = 2**31 - 1  # draws the examples that judge a scale
UNSCORED = -100  # PyTorch's mark for a token that has no loss

# Ids of shape [batch, length], and what is right: [batch, 1] labels, or [batch, n] tokens after each of the last n ids.
Batch = tuple[Tensor, Tensor]
Encoded = tuple[list[int], list[int]]  # one row of each


@dataclass(frozen=True)
class Recipe:
    """All that shapes a model but its scheme and seed."""

    task: str
    length: int  # of the longest example: in tokens, but in digits for copy, reverse and add
    steps: int
    batch: int
    learning_rate: float
    width: int
    heads: int
    layers: int
    causal: bool
    scales: tuple[float, ...] = (1,)  # that every scheme tries, in order


class Task:
    recipe: Recipe
    tokens: int  # in the longest training input
    tokenizer: dict[str, Any]
    labels: Sequence[str] = ()  # none for a language model
    validation: list[Batch]  # judges a scale; it is neither trained nor tested on
    length_is_a_clue = False  # to where an answer ends

    def __init__(self) -> None:
        self.notes: dict[str, str] = {}  # what else must be equal for models to be alike
        self.files: dict[str, str] = {}  # saved beside each model

    def batches(self, seed: int) -> Iterator[Batch]:
        raise NotImplementedError


class ExampleTask(Task):
    """Texts with labels, or prompts with answers. A batch holds examples of one length, so it needs no padding."""

    def __init__(self, rows: Sequence[Row], characters: bool = False) -> None:
        super().__init__()
        self.vocabulary: Words | Characters
        if "prompt" in rows[0]:
            self.vocabulary = Characters(row["prompt"] + row["answer"] for row in rows)
        else:
            self.vocabulary = (Characters if characters else Words)(row["text"] for row in rows)
            self.labels = sorted({row["label"] for row in rows})
        self.columns = {label: column for column, label in enumerate(self.labels)}
        self.tokenizer = self.vocabulary.json()

    def encode(self, row: Row) -> Encoded:
        if self.labels:
            return self.vocabulary.encode(row["text"]), [self.columns[row["label"]]]
        answer = self.vocabulary.encode(row["answer"])[1:]
        return self.vocabulary.encode(row["prompt"]) + answer[:-1], answer

    @staticmethod
    def batch(examples: Sequence[Encoded]) -> Batch:
        longest = max(len(answer) for _, answer in examples)
        answers = [[UNSCORED] * (longest - len(answer)) + answer for _, answer in examples]
        return torch.tensor([ids for ids, _ in examples]), torch.tensor(answers)


class DrawnTask(ExampleTask):
    """A built-in task, whose examples the engine draws."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        super().__init__(self.draw([6], 2000, 0))  # enough to hold every word and label
        self.validation = [self.batch([self.encode(row) for row in self.draw([recipe.length], 400, SEARCH_SEED)])]
        self.tokens = self.validation[0][0].shape[1]

    def draw(self, lengths: Iterable[int], count: int, seed: int) -> list[Row]:
        listed = ",".join(map(str, lengths))
        return Engine().rows("examples", self.recipe.task, "--lengths", listed, "--count", count, "--seed", seed)

    def batches(self, seed: int) -> Iterator[Batch]:
        recipe = self.recipe
        lengths = range(min(SHORTEST, recipe.length) if self.labels else 1, recipe.length + 1)
        rows = self.draw(lengths, math.ceil(recipe.steps / len(lengths)) * recipe.batch, seed)
        for start in random.Random(seed).sample(range(0, len(rows), recipe.batch), recipe.steps):
            yield self.batch([self.encode(row) for row in rows[start : start + recipe.batch]])


def by_length(examples: Iterable[Encoded]) -> dict[int, list[Encoded]]:
    groups: dict[int, list[Encoded]] = {}
    for example in examples:
        groups.setdefault(len(example[0]), []).append(example)
    return groups


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class FileTask(ExampleTask):
    """The user's examples. A tenth, and those that are too long, are saved with the model for `compare`."""

    def __init__(self, file: Path, length: int | None, characters: bool) -> None:
        rows = Engine().rows("examples", f"--data={file}")
        key = "prompt" if "prompt" in rows[0] else "text"
        super().__init__(rows, characters or 2 * sum(len(row[key].split()) == 1 for row in rows) > len(rows))
        if len(self.labels) == 1:
            raise LabError(f"every example of {file} has the same label")
        encoded = [self.encode(row) for row in rows]
        self.tokens = length or max(SHORTEST, min(max(len(ids) for ids, _ in encoded), LONGEST_BY_DEFAULT))

        # Examples that the model cannot tell apart stay together, so that none is both trained and tested on.
        questions = [digest(str(self.vocabulary.encode(row[key]))) for row in rows]
        fitting = sorted({it for it, (ids, _) in zip(questions, encoded, strict=True) if len(ids) <= self.tokens})
        aside = min(len(fitting) // 10, MOST_SET_ASIDE)
        if aside == 0:
            raise LabError(f"{file} has {len(fitting)} different examples of up to {self.tokens} tokens, and needs 10")
        for_search, for_training = set(fitting[aside : 2 * aside]), set(fitting[2 * aside :])
        self.training: list[Encoded] = []
        judges, held_out = [], []
        for row, example, question in zip(rows, encoded, questions, strict=True):
            if len(example[0]) <= self.tokens and question in for_training:
                self.training.append(example)
            elif len(example[0]) <= self.tokens and question in for_search:
                judges.append(example)
            else:
                held_out.append(json.dumps(row, ensure_ascii=False) + "\n")
        say(
            f"{file}: {len(self.training)} examples to train on, {len(judges)} to judge scales and {len(held_out)} to "
            f"test, of which {sum(len(ids) > self.tokens for ids, _ in encoded)} are longer than {self.tokens} tokens"
        )
        if isinstance(self.vocabulary, Words):
            unknown = sum(ids.count(0) for ids, _ in encoded) / sum(len(ids) for ids, _ in encoded)
            say(f"{file}: {unknown:.0%} of the words are too rare to get a token; --characters loses none")

        groups = by_length(judges).values()
        self.validation = [self.batch(group[at : at + 64]) for group in groups for at in range(0, len(group), 64)]
        sizes = {(len(ids) - len(answer), len(answer)) for ids, answer in encoded}
        self.length_is_a_clue = len(sizes) > len(dict(sizes))
        self.notes = {"data_sha256": digest(json.dumps(rows)), "tokens": type(self.vocabulary).__name__.lower()}
        self.files = {"held-out.jsonl": "".join(held_out)}

    def batches(self, seed: int) -> Iterator[Batch]:
        draw, groups = random.Random(seed), by_length(self.training)
        for ids, _ in draw.choices(self.training, k=self.recipe.steps):
            group = groups[len(ids)]
            yield self.batch(draw.sample(group, min(len(group), self.recipe.batch)))


class TextTask(Task):
    """A byte-level language model. The end of the text is held out, and saved with the model for `compare`."""

    def __init__(self, recipe: Recipe, file: Path) -> None:
        super().__init__()
        text, reach = read_text(file), REACH * recipe.length
        held_out = min(len(text) // 10, max(MOST_HELD_OUT, 4 * reach))
        if held_out <= reach:
            raise LabError(f"{file} has {len(text)} characters, and at this --length the task needs {10 * reach + 10}")
        self.recipe, self.tokens = recipe, recipe.length
        self.data, judge = (
            torch.frombuffer(bytearray(part.encode()), dtype=torch.uint8)
            for part in (text[: -2 * held_out], text[-2 * held_out : -held_out])
        )
        windows = judge.unfold(0, self.tokens + 1, self.tokens).long()
        self.validation = [(part[:, :-1], part[:, 1:]) for part in torch.split(windows, recipe.batch)]
        self.tokenizer = byte_tokenizer()
        self.notes = {"text_sha256": digest(text)}
        self.files = {"held-out.txt": text[-held_out:]}

    def batches(self, seed: int) -> Iterator[Batch]:
        draw = random.Random(seed)
        for step in range(self.recipe.steps):
            # Only a full window trains the last position, so every other batch has them.
            length = self.tokens if step % 2 else draw.randint(min(SHORTEST, self.tokens), self.tokens)
            starts = torch.tensor(draw.choices(range(len(self.data) - length), k=self.recipe.batch))
            windows = self.data[starts[:, None] + torch.arange(length + 1)].long()
            yield windows[:, :-1], windows[:, 1:]
