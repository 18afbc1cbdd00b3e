"""Plots what the engine measures, as one HTML page, and saves each figure as a file too."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import sextant
from sextant_lab.engine import Engine, compiled
from sextant_lab.figures import styled
from sextant_lab.page import Page, is_generated
from sextant_lab.program import LabError, Parser, at_least, say, wrong_call
from sextant_lab.report_checkpoints import Reader, add_long_context, add_shift
from sextant_lab.report_schemes import add_schemes
from sextant_lab.report_trained import add_costs, add_merit

SENTENCES = ("A cat ran behind a mouse", "A mouse ran behind a cat")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="sextant report", description=__doc__)
    add = parser.add_argument
    add("runs", type=Path, nargs="*", metavar="DIR", help="folders of trained models, in place of the tool's own")
    add("-o", "--output", type=Path, default="report", metavar="DIR", help="where the page goes (%(default)s)")
    add("--format", choices=["svg", "pdf"], default="svg", help="of the files in DIR/figures (svg)")
    add("--examples", type=at_least(1), default=400, metavar="N", help="at each length (400)")
    add("--data", type=Path, metavar="FILE.jsonl", help="test on your own examples")
    add("--test-with", action="append", default=[], metavar="SPEC", help="in place of the trained scheme; may repeat")
    add("--lengths", metavar="LIST", help="such as 16,32,64, in place of the usual ones")
    add("--no-speed", action="store_true", help="leave out tokens per second and table memory")
    add("--plugin", type=Path, action="append", default=[], metavar="FILE", help="compiled schemes of your own")
    add("--text", type=Path, metavar="FILE", help="adds what scaling and shifting do to two real checkpoints")
    add("--factor", type=float, default=2, metavar="X", help="how far past its trained length the first reads (2)")
    add("--rope-model", default="HuggingFaceTB/SmolLM2-135M-Instruct", metavar="MODEL", help="(%(default)s)")
    add("--learned-model", default="openai-community/gpt2", metavar="MODEL", help="(%(default)s)")
    options = parser.parse_args(arguments)
    if not 1.1 <= options.factor <= 64:
        parser.error("--factor must be from 1.1 to 64")
    return options


def add_order(page: Page, engine: Engine) -> None:
    page.heading("Does order get through?")
    page.paragraph(
        f"“{SENTENCES[0]}” and “{SENTENCES[1]}” go through a model with random weights, so a distance is no ranking. "
        "The answers, one for each sentence, come from the tool's own models, which were trained to name the animal "
        "that comes first. That is the one behind in these sentences, but it shows only that order gets through."
    )
    table = [
        [row["positional"], f"{row['distance']:.1e}", ", ".join(row.get("who_is_behind", "-"))]
        for row in engine.rows("order", *SENTENCES)
    ]
    page.table(["scheme", "1 - cosine", "who is behind?"], table)


def publish(files: dict[Path, bytes], folder: Path) -> None:
    for file in (folder / name for name in files):
        if file.exists() and not is_generated(file):
            raise LabError(f"{file} is in the way, and is not the report's to replace: move it, or choose another -o")
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=file.parent) as scratch:
            staged = Path(scratch, file.name)
            staged.write_bytes(content)
            staged.replace(file)


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)
    engine = Engine(compiled(options.plugin))
    page = Page("Positional encodings, as Sextant measures them", options.format)
    options.output.mkdir(parents=True, exist_ok=True)
    passed = [f"--test-with={spec}" for spec in options.test_with] + ["--no-speed"] * options.no_speed
    passed += [f"--{key}={value}" for key in ("examples", "data", "lengths") if (value := getattr(options, key))]
    rows = engine.rows("compare", *passed, *(run.absolute() for run in options.runs))
    with wrong_call():
        for plugin in engine.plugins:
            sextant.load_plugin(plugin)
    with styled():
        add_order(page, engine)
        add_merit(page, rows)
        add_schemes(page, rows)
        add_costs(page, rows)
        if options.text is not None:
            readers = [Reader(engine, model, options.text) for model in (options.rope_model, options.learned_model)]
            add_long_context(page, readers[0], options.factor)
            add_shift(page, readers)
    publish(page.files(), options.output)
    say(f"wrote {options.output / 'index.html'}")
