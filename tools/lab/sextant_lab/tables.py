"""Positional tables as tensors. A fixed scheme is never written in Python: its tables come from the engine."""

import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sextant_lab.engine import Engine


@dataclass(frozen=True)
class Geometry:
    width: int
    heads: int
    layers: int
    causal: bool
    trained_length: int

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def reach(self) -> int:
        """The longest input on which a model is tested, which its stored tables must cover."""
        return 8 * self.trained_length


@dataclass(frozen=True)
class Rotation:
    cosines: Tensor  # [length, pairs], times the gain
    sines: Tensor
    interleaved: bool = False


@dataclass(frozen=True)
class Tables:
    """What one layer applies to an input of one length."""

    positions: Tensor  # [length]: where the spec's maps place each token
    added: Tensor | None = None  # [length, width]
    rotation: Rotation | None = None
    bias: Tensor | None = None  # [heads, query, key]


def by_query_and_key(bias: Tensor, length: int) -> Tensor:
    """The engine gives evenly spaced tokens' biases as [heads, 2 * length - 1], by distance."""
    index = torch.arange(length)
    return bias if bias.dim() == 3 else bias[:, length - 1 + index - index[:, None]]


@functools.cache
def fixed_tables(engine: Engine, spec: str, geometry: Geometry, length: int, layer: int) -> Tables:
    """Any scheme may read the length or the layer, so the engine is asked about each."""
    sizes = ["--width", geometry.width, "--heads", geometry.heads, "--layers", geometry.layers]
    sizes += ["--trained-length", geometry.trained_length, *(["--causal"] if geometry.causal else [])]
    added, rotation, bias = None, None, None
    with tempfile.TemporaryDirectory() as folder:
        rows = engine.rows("positions", spec, *sizes, "--length", length, "--layer", layer, "-o", Path(folder, "t.npy"))
        for row in rows:
            table = torch.from_numpy(np.load(row["file"]))
            if row["kind"] == "add":
                added = table
            elif row["kind"] == "rotate":
                interleaved = row["pairing"] == "interleaved"
                rotation = Rotation(row["gain"] * table.cos(), row["gain"] * table.sin(), interleaved)
            else:
                bias = by_query_and_key(table, length)
    return Tables(torch.tensor(rows[0]["positions"], dtype=torch.float32), added, rotation, bias)
