"""The report's sections on real checkpoints, which show what a change of positions does to them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sextant_lab import figures
from sextant_lab.engine import Engine, Row
from sextant_lab.figures import Curve
from sextant_lab.page import Page
from sextant_lab.program import LabError, read_text, say

SCALINGS = {"linear": "linear", "dynamic NTK": "dynamic", "YaRN": "yarn"}
STRETCHES = 24  # the points of a curve by position, each the mean over a stretch of tokens
SHIFTED_WINDOWS = 4
MOST_CHARACTERS_IN_A_TOKEN = 32  # on average, over a long text


@dataclass
class Reader:
    """A language model that reads the start of a text file."""

    engine: Engine
    model: str
    file: Path

    @property
    def name(self) -> str:
        return Path(self.model).name

    @cached_property
    def trained_length(self) -> int:
        return int(self.engine.rows("inspect", "--model", self.model, "--precision", "f32")[0]["max_tokens"])

    def first_tokens(self, count: int) -> list[int]:
        record = json.dumps({"text": read_text(self.file)[: MOST_CHARACTERS_IN_A_TOKEN * count]})
        [row] = self.engine.rows("tokenize", "-m", self.model, "--format=jsonl", "--json", text=record)
        ids: list[int] = row["tokens"]
        if len(ids) < count:
            raise LabError(f"{self.file} gives {self.name} {len(ids)} tokens, and the report needs {count}")
        return ids[:count]

    def perplexity(self, spec: str, ids: list[int], window: int) -> Row:
        say(f"{self.name} reads {len(ids)} tokens with {spec}")
        options = ["--model", self.model, "-p", spec, "--max-tokens", window, "--tokens", "--by-position"]
        return self.engine.rows("perplexity", *options, text=str(ids))[0]


def add_long_context(page: Page, reader: Reader, factor: float) -> None:
    trained = reader.trained_length
    ids = reader.first_tokens(int(factor * trained))
    specs = {"no scaling": "native"} | {name: f"rope:scaling={key},factor={factor:g}" for name, key in SCALINGS.items()}
    stretches = np.array_split(np.arange(len(ids) - 1), min(STRETCHES, len(ids) - 1))
    middles = [float(stretch.mean()) + 1 for stretch in stretches]
    curves, table = [], []
    for style, (name, spec) in enumerate(specs.items()):
        losses = np.array(reader.perplexity(spec, ids, len(ids))["loss_by_position"])
        curves.append(Curve(name, middles, np.array([[losses[stretch].mean() for stretch in stretches]]), style))
        table.append([name, f"{losses[:trained].mean():.2f}", f"{losses[trained:].mean():.2f}"])

    page.heading(f"{reader.name} past its trained length")
    page.paragraph(
        f"This shows damage, not merit: no scaling was tuned. The model reads the first {len(ids):,} tokens of "
        f"{reader.file.name} as one window, at int8. It was trained on {trained:,}, and each scaling has the factor "
        f"{factor:g}. Dynamic NTK takes its base from the whole window."
    )
    figure, _ = figures.line_plot(curves, "tokens before", "loss, nats a token", trained)
    page.figure("long-context", figure, "loss by position, a line for each scaling")
    page.table(["scaling", "loss within the trained length", "past it"], table)


def add_shift(page: Page, readers: list[Reader]) -> None:
    window = min(reader.trained_length for reader in readers) // 4
    shifts = sorted({0, 1, window // 16, window // 4, window, 3 * window})
    curves = []
    for style, reader in enumerate(readers):
        ids = reader.first_tokens(SHIFTED_WINDOWS * window)
        losses = [reader.perplexity(f"native+shift:by={shift}", ids, window)["loss"] for shift in shifts]
        curves.append(Curve(reader.name, range(len(shifts)), np.array([losses]), style))

    page.heading("Starting at another position")
    page.paragraph(
        f"This shows damage, not merit. Each model reads {SHIFTED_WINDOWS} windows of {window} tokens that do not "
        "overlap, at int8, with every position moved up by the shift. A scheme that sees only distances cannot tell. "
        "The models have different tokenizers, so compare each with itself."
    )
    figure, axes = figures.line_plot(curves, "shift", "loss, nats a token")
    axes.set_xticks(range(len(shifts)), map(str, shifts))
    page.figure("shift", figure, "loss by shift, a line for each model")
    page.table(["shift", *map(str, shifts)], [[it.name, *(f"{loss:.2f}" for loss in it.y[0])] for it in curves])
