"""The report's section on what each scheme is: its definition, its tables, and the attention that it led to."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sextant
from sextant_lab import figures
from sextant_lab.engine import Row
from sextant_lab.figures import Panel
from sextant_lab.page import Page
from sextant_lab.report_trained import grouped

MOST_POSITIONS = 128
DISTANCE = "key minus query"


def panels_of(tables: sextant.Tables) -> Iterator[Panel]:
    index = np.arange(len(tables.positions))
    if (added := tables.added) is not None:
        added = added[:, : 1 + max(np.flatnonzero(added.any(0)), default=0)]  # without the zeros at the end
        yield Panel("added", added.T, "position", "dimension")
        shown = sorted({0, min(2, added.shape[1] - 1), added.shape[1] // 4})
        yield Panel("three of its rows", added.T[shown], "position", "value", lines=[f"dimension {at}" for at in shown])
        squares = np.square(added, dtype=float).sum(1)
        apart = np.sqrt((squares[:, None] + squares - 2 * added.astype(float) @ added.T).clip(0))
        yield Panel("distance of two codes", apart, "position", "position")
    if tables.cosines is not None and tables.sines is not None:
        yield Panel("cosines", tables.cosines.T, "position", "pair")
        score = (tables.cosines * tables.cosines[0] + tables.sines * tables.sines[0]).mean(1)
        yield Panel("score of equal Q and K", score[None], "distance from the first token", "", lines=["score"])
    if tables.biases is not None and tables.biases.ndim == 3:
        yield Panel("head 0's bias", tables.biases[0], "key", "query")
    elif tables.biases is not None:
        heads = [f"head {head}" for head in range(len(tables.biases))]
        yield Panel("bias", tables.biases, DISTANCE, "added to the score", 1 - len(index), heads)
    if tables.keys is not None:
        visible = ((tables.keys[..., :1] <= index) & (index < tables.keys[..., 1:])).any(1)
        yield Panel("visible keys", visible.astype(np.float32), "key", "query")
    if tables.far_cosines is not None:
        yield Panel("far keys' cosines", tables.far_cosines[0].T, "position", "pair")
    for side, gains in ("query", tables.query_gains), ("key", tables.key_gains):
        if gains is not None:
            yield Panel(f"{side} gains", gains.T, "position", "dimension")
    for side, vectors in ("query", tables.query_vectors), ("key", tables.key_vectors):
        if vectors is not None:
            yield Panel(f"{side} vectors", vectors.T, DISTANCE, "dimension", -(len(vectors) // 2))


def add_schemes(page: Page, rows: list[Row]) -> None:
    page.heading("The schemes")
    page.paragraph(
        "What the engine applies in the first layer of one trained model of each. The last picture is that layer's "
        "attention, in the mean over heads and over random inputs: what is left is what depends on position."
    )
    summaries = sextant.schemes()
    for row, *_ in grouped(rows, "positional"):
        model = sextant.Model(Path(row["model"]), precision="f32", threads=1)
        length = min(model.info.geometry.trained_length, MOST_POSITIONS)
        inputs = np.random.default_rng(0).integers(model.info.vocabulary, size=(32, length))
        attention = np.mean([model.attention(ids.tolist())[0] for ids in inputs], (0, 1))

        scheme = row["positional"]
        names = re.findall(r"(?:^|\+)\s*([A-Za-z][\w-]*)", scheme)  # a label may be no spec, which split_spec refuses
        defined = "".join(f"{name}: {summaries[name].rstrip('.')}. " for name in names if summaries.get(name))
        page.heading(scheme, level=3)
        page.paragraph(f"{defined}This model has the scale {row['scale']:g}, and the task {row['task']}.")
        panels = [*panels_of(model.tables(length)), Panel("attention", attention, "key", "query")]
        name = "scheme-" + re.sub(r"[^A-Za-z0-9]+", "-", scheme)[:60]
        page.figure(name, figures.panels(panels), ", ".join(panel.title for panel in panels))
