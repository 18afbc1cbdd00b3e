"""A whole spec in training: the engine's tables for its fixed terms, joined with a module for each of the others."""

import inspect
import json
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

import sextant
from sextant_lab.frozen import freeze, is_python
from sextant_lab.parametric import PARAMETRIC, Parametric
from sextant_lab.program import LabError, wrong_call
from sextant_lab.tables import Geometry, Tables, fixed_tables

MOST_KEPT_PAIRS = 1 << 23  # of tokens, over all the lengths and layers whose tables are kept


@dataclass(frozen=True)
class Stored:
    """An encoding as a checkpoint holds it."""

    spec: str
    arrays: dict[str, Tensor]


def written(term: str, options: dict[str, str], layers: list[bool]) -> str:
    """The term, with these options after any that it has."""
    if not all(layers):
        options = options | {"layers": "/".join(str(layer) for layer, chosen in enumerate(layers) if chosen)}
    for key, value in options.items():
        term += f"{',' if ':' in term else ':'}{key}={value}"
    return term


def numbers(text: str) -> float | list[float]:
    try:
        values: list[float] = [json.loads(item) for item in text.split("/")]
    except json.JSONDecodeError:
        raise ValueError("a scheme with parameters takes options of the form key=number") from None
    return values if len(values) > 1 else values[0]


def is_trained(part: sextant.SpecPart) -> bool:
    return part.name in PARAMETRIC and not (part.name in ("shaw", "fire") and "file" in part.options)


def with_scale(spec: str, scale: float, geometry: Geometry) -> str:
    """The spec, with this scale in each term that takes one and states none."""

    def scaled(part: sextant.SpecPart) -> str:
        text = written(part.text, {"scale": f"{scale:.9g}"}, [])
        if scale == 1 or "scale" in part.options:
            return part.text
        if is_trained(part):
            return part.text if PARAMETRIC[part.name].kind.endswith("gains") else text
        with suppress(ValueError):
            sextant.tables(text, 1, **asdict(geometry))
            return text
        return part.text

    with wrong_call():
        return "+".join(map(scaled, sextant.split_spec(spec, geometry.layers)))


class Term(nn.Module):
    """One term of a spec. It is fixed unless it has a module."""

    def __init__(self, part: sextant.SpecPart, geometry: Geometry) -> None:
        super().__init__()
        self.part = part
        self.module: Parametric | None = None
        self.scale = 1.0
        if not is_trained(part):
            return
        scheme, options = PARAMETRIC[part.name], dict(part.options)
        named = inspect.signature(scheme).parameters
        takes_scale = "scale" in named or any(each.kind is each.VAR_KEYWORD for each in named.values())
        texts = {key for key, each in named.items() if isinstance(each.default, str)}
        try:
            if "scale" in options and not takes_scale:
                self.scale = float(options.pop("scale"))
            self.module = scheme(
                geometry, **{key: text if key in texts else numbers(text) for key, text in options.items()}
            )
        except (TypeError, ValueError) as error:
            raise LabError(f'"{part.text}": {error}', 2) from error

    def fixed(self) -> str:
        """What the engine is asked for. A trained rotation has a stand-in there, which far positions need."""
        if self.module is None:
            return self.part.text
        one_pair = f"rope:fraction={2.5 / self.module.geometry.head_width}"
        return written(one_pair, {}, self.part.layers) if self.module.kind == "rotate" else "none"

    def stored(self, index: int) -> tuple[str, str, Tensor | None]:
        """The term in a checkpoint, and the name and values of its array. So that a model depends on no other file,
        that of a built-in scheme goes into it."""
        name, options, layers, text = self.part
        if self.module is not None:
            term, array = self.module.stored()
            return written(term, {} if self.scale == 1 else {"scale": str(self.scale)}, layers), name, array
        if name not in ("table", "shaw", "fire", "deberta") or "file" not in options:
            return text, name, None
        others = {key: value for key, value in options.items() if key != "file"}
        term, name = (f"table:array=table{index}", f"table{index}") if name == "table" else (name, name)
        return written(term, others, layers), name, torch.from_numpy(np.load(options["file"]).astype(np.float32))


class Encoding(nn.Module):
    def __init__(self, spec: str, geometry: Geometry) -> None:
        super().__init__()
        self.spec, self.geometry = spec, geometry
        with wrong_call():
            self.terms = [Term(part, geometry) for part in sextant.split_spec(spec, geometry.layers)]
        self.parametric = nn.ModuleList(self.terms)
        self.fixed = "+".join(term.fixed() for term in self.terms)
        self.kept: dict[tuple[int, int], Tables] = {}
        self.fixed_tables(2, 0, 0)  # so that the engine explains a wrong term or file

    def fixed_tables(self, length: int, layer: int, draw: int) -> Tables:
        """Any scheme may read the length or the layer, so the engine is asked about each."""
        if (length, layer) in self.kept:
            return self.kept[length, layer]
        with wrong_call():
            tables = fixed_tables(self.fixed, self.geometry, length, layer, draw)
        if not tables.random and sum(size**2 for size, _ in self.kept) < MOST_KEPT_PAIRS:
            self.kept[length, layer] = tables
        return tables

    def forward(self, length: int, draw: int = 0) -> list[Tables]:
        """The tables of each layer."""
        layers = []
        shared: dict[tuple[Term, bytes], Tensor] = {}  # by the layers that place the tokens alike
        for layer in range(self.geometry.layers):
            tables = self.fixed_tables(length, layer, draw)
            for term in self.terms:
                if term.module is not None and term.part.layers[layer]:
                    if (key := (term, tables.positions.numpy().tobytes())) not in shared:
                        shared[key] = term.module.at(tables.positions)
                    tables = term.module(tables, shared[key], term.scale)
            layers.append(tables)
        return layers

    def stored(self, frozen: bool = False) -> Stored:
        """With `frozen`, a Python scheme is stored as its tables, and not by its name."""
        terms, arrays = [], {}
        for index, term in enumerate(self.terms):
            if frozen and term.module is None and is_python(term.part.name):
                for number, table in enumerate(freeze(term.part, self.geometry)):
                    arrays[name := f"table{index}_{number}"] = torch.tensor(table.values).float()
                    terms.append(written(f"table:array={name}", table.options, table.layers))
                continue
            text, name, array = term.stored(index)
            terms.append(text)
            if array is not None:
                if name in arrays:
                    raise LabError(f"a checkpoint holds one array of a name, so a spec can have only one {name}", 2)
                arrays[name] = array
        return Stored("+".join(terms) or "none", arrays)
