"""Positional schemes: writing one, and looking at one's tables."""

import difflib
import inspect
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sextant import _core
from sextant._core import Context, SchemeOptions, Token
from sextant._inputs import Positions, as_coordinates

Numbers = Sequence[float] | NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Rotation:
    """How Q and K are turned. Dimensions past the last pair stay as they are."""

    frequencies: Numbers  # one per pair, in radians per position
    pairing: Literal["halves", "interleaved"] = "halves"  # dimension k turns with k + pairs, or 2k with 2k + 1
    gain: float = 1
    angle: Callable[[float, int], float] | None = None  # of a position and a pair, if not position * frequency
    axes: Sequence[int] | NDArray[np.integer[Any]] | None = None  # whose position turns each pair; by default the first

    def __post_init__(self) -> None:
        if self.pairing not in ("halves", "interleaved"):
            raise ValueError(f"pairing must be halves or interleaved, not {self.pairing!r}")


class FarPositions(NamedTuple):
    """The positions by which a token is rotated in a pair that is far apart."""

    window: int  # a key that is so many tokens or more from this query is far
    key: float  # as such a key
    behind: float  # as a query, for the far keys before it
    ahead: float  # and for those after it


class RelativeVectors:
    """The score is q . k + q . query[distance] + k . key[distance], before it is scaled.

    A table is [2n + 1, head width] or [2n + 1, heads * head width], for the distances from -n to n. Its first and last
    rows also serve all that are farther.
    """

    def __init__(self, query: ArrayLike | None = None, key: ArrayLike | None = None) -> None:
        self.query, self.key = (
            None if side is None else np.ascontiguousarray(side, np.float32) for side in (query, key)
        )
        for table in (self.query, self.key):
            if table is not None and (table.ndim != 2 or table.size == 0):
                raise ValueError(f"relative vectors must be [2n + 1 distances, width], not {list(table.shape)}")


class Scheme:
    """Override the hooks that the scheme needs. The engine keeps their answers as tables.

    A hook that reads `context.length` or `context.layer` gets a table for each length, or for each layer. A random
    scheme mixes `context.draw` into its seed. A single number serves all the heads or dimensions of an answer.
    """

    def __init__(self, options: SchemeOptions) -> None:
        """Reads the options of the spec's term. One that is never read is an error."""

    def place(self, position: float, context: Context) -> float:
        """The position that the token at `position` gets. Fractions are allowed."""
        return position

    def add(self, position: float, context: Context) -> float | Numbers:
        """The `context.width` numbers that are added to the embedding at `position`."""
        return [0.0] * context.width

    def rotate(self, context: Context) -> Rotation:
        """How Q and K are turned."""
        return Rotation([])

    def bias(self, head: int, distance: float, context: Context) -> float:
        """What is added to a head's scaled score; `distance` is the key's position minus the query's.

        Minus infinity hides the key.
        """
        return 0

    def pair_bias(self, query: Token, key: Token, context: Context) -> float | Numbers:
        """A bias, for each head, that depends on more than the distance."""
        return 0

    def visible_keys(self, query: Token, context: Context) -> range | Sequence[range]:
        """The indices of the keys that a query may see. The others cost no time."""
        return range(1 << 30)

    def position_gain(self, position: float, context: Context) -> tuple[float | Numbers, float | Numbers]:
        """What multiplies each dimension of a head, after any rotation: for a query, and for a key."""
        return 1, 1

    def far_positions(self, position: float, context: Context) -> FarPositions:
        """Gives far pairs other positions in the layer's rotation, whichever term that comes from."""
        return FarPositions(1 << 30, position, position, position)

    def relative_vectors(self, farthest: int, context: Context) -> RelativeVectors:
        """Vectors by distance. No two tokens are more than `farthest` apart; it may choose n, but not change a row."""
        return RelativeVectors()

    def longest(self) -> float:
        """The longest input that the scheme can describe."""
        return math.inf

    def stretch(self, positions: float) -> float:
        """How many tokens fit into so many positions."""
        return positions


_HOOKS = [name for name in vars(Scheme) if not name.startswith("_")]
_classes: dict[str, type[Scheme]] = {}


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _refuse_misspelt_hooks(scheme: type[Scheme]) -> None:
    """Such a method looks like a hook, by its name or by its last parameter, and the class itself never uses it."""
    members = [(name, member) for base in scheme.__mro__ for name, member in vars(base).items()]
    plain = [(name, inspect.unwrap(getattr(member, "fget", member))) for name, member in members]
    methods = [(name, method.__code__) for name, method in plain if inspect.isfunction(method)]
    used = set(_HOOKS).union(*(_names_in(code) for _, code in methods))
    for name, code in methods:
        close = difflib.get_close_matches(name.lower(), _HOOKS, n=1, cutoff=0.7)
        takes_context = code.co_varnames[: code.co_argcount][-1:] == ("context",)
        if name not in used and not name.startswith("_") and (close or takes_context):
            raise TypeError(
                f"{scheme.__name__}.{name} is not a hook, and would never be called: "
                f"name it {' or '.join(close or _HOOKS)}, or _{name} if it is a helper"
            )


def register_scheme(name: str, scheme: type[Scheme], options: str = "") -> None:
    """Lets every spec in this process use `name`. `options`, such as "base=10000", is shown after a wrong one.

    A Python scheme may be registered again, as a notebook does; models that are already loaded keep the old one.
    """
    if not (isinstance(scheme, type) and issubclass(scheme, Scheme)):
        raise TypeError(f"{scheme!r} is not a subclass of sextant.Scheme")
    _refuse_misspelt_hooks(scheme)
    if name not in _classes:
        _core.register_scheme(name, (scheme.__doc__ or "").strip().partition("\n")[0], options)
    _classes[name] = scheme


def load_plugin(file: str | os.PathLike[str]) -> None:
    """Registers the schemes of a compiled C++ plug-in, as `--plugin` does. Its code runs with your rights."""
    _load_once(os.path.realpath(file), os.stat(file).st_mtime_ns)


@cache
def _load_once(file: str, modified: int) -> None:
    """A rebuilt file is loaded again, and so refused: the process would go on running its old code."""
    _core.load_plugin(os.fsencode(file))


def hooks_of(name: str, options: SchemeOptions) -> dict[str, Callable[..., object]]:
    """Makes the scheme for the engine, and returns the hooks that it overrides."""
    scheme = _classes[name](options)
    hooks = {hook: getattr(scheme, hook) for hook in _HOOKS}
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
    keys: NDArray[np.float32] | None = None  # [length, ranges, 2]: where each query's visible keys begin and end
    query_gains: NDArray[np.float32] | None = None  # [length, head width]
    key_gains: NDArray[np.float32] | None = None
    far: NDArray[np.float32] | None = None  # [length, 4]: each token's FarPositions
    far_cosines: NDArray[np.float32] | None = None  # [3, length, pairs]: at its `key`, `behind` and `ahead`
    far_sines: NDArray[np.float32] | None = None
    query_vectors: NDArray[np.float32] | None = None  # as in RelativeVectors
    key_vectors: NDArray[np.float32] | None = None
    random: bool = False  # a scheme read context.draw


def tables(
    spec: str,
    length: int,
    *,
    width: int = 64,
    heads: int = 4,
    layer: int = 0,
    layers: int | None = None,
    causal: bool = False,
    trained_length: int = 2048,
    positions: Positions = None,
    draw: int = 0,
) -> Tables:
    """The tables of a spec, with no model. `learned` and `t5` need a checkpoint: see Model.tables."""
    layers = max(layer, 0) + 1 if layers is None else layers
    given = None if positions is None else as_coordinates(positions)
    return Tables(**_core.tables(spec, length, width, heads, layer, layers, causal, trained_length, given, draw))


class SpecPart(NamedTuple):
    """One term of a spec."""

    name: str
    options: dict[str, str]  # all but `layers`
    layers: list[bool]  # whether it applies, for each layer
    text: str  # as a spec of its own


def split_spec(spec: str, layers: int) -> list[SpecPart]:
    """The terms of a spec for a model of so many layers. Only the syntax is checked, so a name may be unknown."""
    return [
        SpecPart(name, dict(options), chosen, text) for name, options, chosen, text in _core.split_spec(spec, layers)
    ]
