"""Runs the `sextant` command, from which every table and every measurement comes."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class LabError(Exception):
    """A failure that one line explains. Its exit status is 1 for a bad file or a failed run, and 2 for a wrong call."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Engine:
    plugins: tuple[Path, ...] = ()

    def rows(self, *arguments: object, text: str = "") -> list[Row]:
        """The JSON rows that a command prints, given `text` on its standard input."""
        plugins = [f"--plugin={plugin}" for plugin in self.plugins]
        command = [os.environ.get("SEXTANT_CLI", "sextant"), *plugins, *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            reason = done.stderr.strip().rpartition("\n")[2].removeprefix("sextant: ").removeprefix("error: ")
            raise LabError(reason or f"sextant ended with status {done.returncode}", 2 if done.returncode == 2 else 1)
        return [json.loads(line) for line in done.stdout.split("\n") if line]


def at_least(least: int) -> Callable[[str], int]:
    """The type of an option that takes a whole number."""

    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is less than {least}")
        return int(text)

    return number


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabError(f"{file}, line {line}: the text is not UTF-8") from error


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def exit_after(work: Callable[[], None]) -> None:
    """Runs a program's work, and turns an expected failure into one line and an exit status."""
    try:
        work()
    except (LabError, OSError) as error:
        say(f"sextant: error: {error}")
        sys.exit(error.status if isinstance(error, LabError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
