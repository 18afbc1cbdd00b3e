"""Schemes with parameters. Each is a module that yields one table, which is saved with the model."""

import math
from dataclasses import replace
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from sextant_lab.tables import Geometry, Rotation, Tables

PARAMETRIC: dict[str, type["Parametric"]] = {}

# Adam moves a parameter by about the learning rate a step. That is too slow for a table's entries, which start large
# and of which the farthest are seldom used, so a table is its parameters times this.
TABLE_SCALE = 4


def between_rows(table: Tensor, rows: Tensor) -> Tensor:
    """Looks up rows that may be fractions, as the engine does: linearly, and never past the last."""
    below = rows.floor().long()
    return torch.lerp(table[below], table[(below + 1).clamp_max(len(table) - 1)], (rows - below)[..., None])


class Parametric(nn.Module):
    """Subclass it with a name and a kind, as in `class Mine(Parametric, name="mine", kind="bias")`.

    The constructor gets the geometry, and the options of the spec as numbers. table() returns, by kind:
      add     [geometry.reach, width], by position
      rotate  [pairs] frequencies, in radians per position
      bias    [heads, 2 * geometry.reach - 1], at the distances that `self.distances` holds
    """

    name: ClassVar[str]
    kind: ClassVar[str]

    def __init_subclass__(cls, name: str, kind: Literal["add", "rotate", "bias"]) -> None:
        if name in PARAMETRIC:
            raise ValueError(f'the scheme name "{name}" is taken')
        cls.name, cls.kind = name, kind
        PARAMETRIC[name] = cls

    def __init__(self, geometry: Geometry) -> None:
        super().__init__()
        self.geometry = geometry
        self.distances = torch.arange(1 - geometry.reach, geometry.reach)  # the key's position minus the query's

    def table(self) -> Tensor:
        raise NotImplementedError

    def stored(self) -> tuple[str, Tensor]:
        """The term that runs the scheme in the engine, and the array that it reads under the scheme's name."""
        return f"table:array={self.name},kind={self.kind}", self.table()

    def forward(self, tables: Tables) -> Tables:
        """`tables` with this scheme joined to them."""
        positions = tables.positions
        if self.kind == "add":
            added = between_rows(self.table(), positions)
            return replace(tables, added=added if tables.added is None else tables.added + added)
        if self.kind == "rotate":
            angles = positions[:, None] * self.table()
            return replace(tables, rotation=Rotation(angles.cos(), angles.sin()))
        columns = self.geometry.reach - 1 + (positions - positions[:, None])
        bias = between_rows(self.table().T, columns).permute(2, 0, 1)
        return replace(tables, bias=bias if tables.bias is None else tables.bias + bias)


class Learned(Parametric, name="learned", kind="add"):
    """A row for each position. Rows past the trained length never get a gradient."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self.rows = nn.Parameter(torch.randn(geometry.reach, geometry.width) / TABLE_SCALE)

    def table(self) -> Tensor:
        return TABLE_SCALE * self.rows

    def stored(self) -> tuple[str, Tensor]:
        return "learned", self.table()


class T5(Parametric, name="t5", kind="bias"):
    """A bias for each head and bucket of distances (Raffel et al. 2020)."""

    def __init__(self, geometry: Geometry, buckets: int = 32, max_distance: int = 128) -> None:
        super().__init__(geometry)
        self.term = f"t5:max_distance={max_distance}" if max_distance != 128 else "t5"
        self.biases = nn.Parameter(torch.randn(buckets, geometry.heads))

        per_side = buckets if geometry.causal else buckets // 2
        exact = per_side // 2
        if not 0 < exact < max_distance:
            raise ValueError("it needs two buckets or more for each direction, and a max_distance past the exact ones")
        far = (-self.distances).clamp_min(0) if geometry.causal else self.distances.abs()
        share = (far.clamp_min(exact).double() / exact).log() / math.log(max_distance / exact)
        coarse = (exact + (per_side - exact) * share + 1e-9).long().clamp_max(per_side - 1)
        side = 0 if geometry.causal else per_side * (self.distances > 0)
        self.buckets = side + torch.where(far < exact, far, coarse)

    def table(self) -> Tensor:
        return (TABLE_SCALE * self.biases)[self.buckets].T

    def stored(self) -> tuple[str, Tensor]:
        return self.term, TABLE_SCALE * self.biases
