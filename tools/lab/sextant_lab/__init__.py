"""Trains small models alike, one for each positional scheme, compares them and plots what the engine measures.

Each function is the command of its name, and its keywords are that command's long options: `seeds=3` is `--seeds 3`,
a list repeats an option, and True gives a flag. A failure raises LabError.
"""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path

from sextant_lab.engine import Engine, Row
from sextant_lab.program import LabError

__all__ = ["LabError", "compare", "report", "train"]

Folder = str | os.PathLike[str]
PROGRAMS = {"train": "sextant_lab.training", "report": "sextant_lab.reporting"}


def run(program: str, arguments: list[str]) -> None:
    try:
        module = importlib.import_module(PROGRAMS[program])
    except ModuleNotFoundError as error:
        raise LabError(f"{program} needs {error.name}, which comes with the extra: sextant-engine[lab]") from error
    try:
        module.main(arguments)
    except OSError as error:
        raise LabError(str(error)) from error


def _path(folder: Folder) -> str:
    if not isinstance(folder, str | os.PathLike):
        raise LabError(f"a folder is one path, and an argument of its own, so it cannot be {folder!r}", 2)
    return os.fspath(folder)


def _arguments(folders: Iterable[Folder], options: dict[str, object]) -> list[str]:
    arguments = [os.path.abspath(_path(folder)) for folder in folders]
    for key, value in options.items():
        values: list[object] = list(value) if isinstance(value, list | tuple | range) else [value]
        if key in ("scales", "lengths", "depths") and value is not None:
            values = [",".join(map(str, values))]
        name = "--" + key.replace("_", "-")
        arguments += [name if it is True else f"{name}={it}" for it in values if it is not None and it is not False]
    return arguments


def train(output: Folder, **options: object) -> None:
    """Schemes that this process has registered or defined need no `plugin`."""
    run("train", _arguments([], options | {"output": _path(output)}))


def compare(*folders: Folder, **options: object) -> list[Row]:
    """A row for each model and length."""
    return Engine().rows("compare", *_arguments(folders, options))


def report(*folders: Folder, output: Folder = "report", **options: object) -> Path:
    """Returns the page."""
    run("report", _arguments(folders, options | {"output": _path(output)}))
    return Path(output, "index.html")
