"""Positional schemes: writing one, and looking at one's tables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sextant import _core
from sextant._core import Context, SchemeOptions

Numbers = Sequence[float] | NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Rotation:
    """How Q and K are turned. Dimensions past the last pair stay as they are."""

    frequencies: Numbers  # one per pair, in radians per position
    pairing: Literal["halves", "interleaved"] = "halves"  # dimension k turns with k + pairs, or 2k with 2k + 1
    gain: float = 1
    angle: Callable[[float, int], float] | None = None  # of a position and a pair, if not position * frequency

    def __post_init__(self) -> None:
        if self.pairing not in ("halves", "interleaved"):
            raise ValueError(f"pairing must be halves or interleaved, not {self.pairing!r}")


class Scheme:
    """Override the hooks that the scheme needs. The engine keeps their answers as tables.

    A hook that reads `context.length` or `context.layer` gets a table for each length, or for each layer.
    """

    def __init__(self, options: SchemeOptions) -> None:
        """Reads the options of the spec's term. One that is never read is an error."""

    def place(self, position: float, context: Context) -> float:
        """The position that the token at `position` gets. Fractions are allowed."""
        return position

    def add(self, position: float, context: Context) -> Numbers:
        """The `context.width` numbers that are added to the embedding at `position`."""
        return [0.0] * context.width

    def rotate(self, context: Context) -> Rotation:
        """How Q and K are turned."""
        return Rotation([])

    def bias(self, head: int, distance: float, context: Context) -> float:
        """What is added to a head's scaled score; `distance` is the key's position minus the query's."""
        return 0

    def longest(self) -> float:
        """The longest input that the scheme can describe."""
        return math.inf

    def stretch(self, positions: float) -> float:
        """How many tokens fit into so many positions."""
        return positions


_classes: dict[str, type[Scheme]] = {}


def register_scheme(name: str, scheme: type[Scheme], options: str = "") -> None:
    """Lets every spec in this process use `name`. `options`, such as "base=10000", is shown after a wrong one.

    A Python scheme may be registered again, as a notebook does; models that are already loaded keep the old one.
    """
    if not (isinstance(scheme, type) and issubclass(scheme, Scheme)):
        raise TypeError(f"{scheme!r} is not a subclass of sextant.Scheme")
    if name not in _classes:
        _core.register_scheme(name, (scheme.__doc__ or "").strip().partition("\n")[0], options)
    _classes[name] = scheme


def hooks_of(name: str, options: SchemeOptions) -> dict[str, Callable[..., object]]:
    """Makes the scheme for the engine, and returns the hooks that it overrides."""
    scheme = _classes[name](options)
    hooks = {hook: getattr(scheme, hook) for hook in ("place", "add", "rotate", "bias", "longest", "stretch")}
    return {hook: bound for hook, bound in hooks.items() if getattr(bound, "__func__", None) is not vars(Scheme)[hook]}


@dataclass(frozen=True, eq=False)
class Tables:
    """What the kernels apply in one layer. A table that the spec does not use is None."""

    positions: NDArray[np.float64]  # [length]
    added: NDArray[np.float32] | None  # [length, width]
    cosines: NDArray[np.float32] | None  # [length, pairs], times the gain
    sines: NDArray[np.float32] | None
    pairing: Literal["halves", "interleaved"]
    biases: NDArray[np.float32] | None  # [heads, 2 * length - 1] by distance; if uneven, [heads, length, length]


def tables(spec: str, length: int, *, width: int = 64, heads: int = 4, layer: int = 0, causal: bool = False) -> Tables:
    """The tables of a spec, with no model. `learned` and `t5` need a checkpoint: see Model.tables."""
    return Tables(**_core.tables(spec, length, width, heads, layer, causal))
