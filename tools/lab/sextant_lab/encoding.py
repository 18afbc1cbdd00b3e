"""A whole spec in training: the engine's tables for its fixed terms, joined with a module for each of the others."""

import json
import re
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from sextant_lab.engine import Engine
from sextant_lab.parametric import PARAMETRIC, Parametric
from sextant_lab.program import LabError
from sextant_lab.tables import Geometry, Tables, fixed_tables


@dataclass(frozen=True)
class Stored:
    """An encoding as a checkpoint holds it."""

    spec: str
    arrays: dict[str, Tensor]


def make_module(term: str, geometry: Geometry) -> Parametric | None:
    """None if the term is a fixed scheme."""
    name, _, listed = (part.strip() for part in term.partition(":"))
    if name not in PARAMETRIC:
        return None
    try:
        options = (option.partition("=") for option in listed.split(",") if option)
        return PARAMETRIC[name](geometry, **{key.strip(): json.loads(value) for key, _, value in options})
    except json.JSONDecodeError as error:
        raise LabError(f'"{term}": a scheme with parameters takes options of the form key=number', 2) from error
    except (TypeError, ValueError) as error:
        raise LabError(f'"{term}": {error}', 2) from error


class Encoding(nn.Module):
    def __init__(self, spec: str, geometry: Geometry, engine: Engine) -> None:
        super().__init__()
        self.geometry, self.engine = geometry, engine
        terms = re.split(r"\+(?=\s*[A-Za-z])", spec)  # but not the + of 1e+6
        self.terms = [(term.strip(), make_module(term, geometry)) for term in terms]
        self.parametric = nn.ModuleList(module for _, module in self.terms if module is not None)
        self.fixed = "+".join(term for term, module in self.terms if module is None) if self.parametric else spec

    def forward(self, length: int) -> list[Tables]:
        """The tables of each layer."""
        layers = []
        for layer in range(self.geometry.layers):
            tables = fixed_tables(self.engine, self.fixed or "none", self.geometry, length, layer)
            for module in self.parametric:
                tables = module(tables)
            layers.append(tables)
        return layers

    def stored(self) -> Stored:
        """A table from a file goes into the checkpoint, so that the model does not depend on that file."""
        terms, arrays = [], {}
        for index, (term, module) in enumerate(self.terms):
            if module is not None:
                written, arrays[module.name] = module.stored()
            elif file := re.fullmatch(r"(table\s*:(?:.*,)?)\s*file\s*=\s*([^,]*\.npy)(.*)", term):
                written = f"{file[1]}array=table{index}{file[3]}"
                arrays[f"table{index}"] = torch.from_numpy(np.load(file[2]).astype(np.float32))
            else:
                written = term
            terms.append(written)
        return Stored("+".join(terms), arrays)
