"""Times every feature of Sextant beside other engines, and beside the machine's limits. See README.md."""

import argparse
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import figures
import workload
from cases import CASES, Case
from contender import Contender

NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def parse_arguments(description: str, cases: Sequence[Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sentences", type=Path, help="about 2,000 sentences, one a line")
    parser.add_argument("passages", type=Path, help="100 paragraphs or more, one a line")
    parser.add_argument("--prepare", action="store_true", help="only download and convert; time nothing")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the cases' names")
    parser.add_argument("--rounds", type=int, help="in place of each case's own number")
    parser.add_argument("--json", type=Path, metavar="FILE", help="add the rows to this JSON Lines file")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parent.parent / "build")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    arguments.cases = [case for case in cases if re.search(arguments.only, case.name)]
    if not arguments.cases:
        parser.error(f"--only matches none of: {', '.join(case.name for case in cases)}")
    return arguments


def time_case(case: Case, lines: list[str], build: Path) -> tuple[list[dict[str, Any]], bool]:
    """Prints the case. Returns its rows, and whether every contender finished."""
    with TemporaryDirectory() as scratch, ExitStack() as running:
        contenders = [Contender(job, lines, build, Path(scratch) / str(i)) for i, job in enumerate(case.jobs())]
        for contender in contenders:
            running.callback(contender.stop)
        samples = []
        for index in range(1 + case.rounds):
            for contender in contenders[:: -1 if index % 2 else 1]:  # so that a steady drift favours nobody
                contender.run()
            samples.append(workload.Limits.measure(build, case.base))
        running.close()
        limits = workload.Limits.median(samples)
        rows = figures.rows(case, [each for each in contenders if not each.error], lines, limits)
    failures = [f"  {figures.label(each.job, case.base)} FAILED, {each.error}" for each in contenders if each.error]
    print(figures.title(case, limits), *map(figures.line, rows), *failures, sep="\n", flush=True)
    return rows, not failures


def set_environment() -> None:
    os.environ.update(NO_TELEMETRY, HF_HUB_DISABLE_PROGRESS_BARS="1")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def read_texts(arguments: argparse.Namespace) -> dict[str, list[str]]:
    return {
        name: [line for line in getattr(arguments, name).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        for name in ("sentences", "passages")
    }


def main() -> int:
    arguments = parse_arguments(__doc__, CASES)
    set_environment()
    from prepare import prepare  # only now: libraries read the telemetry settings as they are imported

    texts = read_texts(arguments)
    work = [(case, workload.choose_lines(case.base, texts[case.base.text])) for case in arguments.cases]
    for case, lines in work:
        for job in case.jobs():
            prepare(job, lines, texts["sentences"])
    if arguments.prepare:
        return 0

    print(figures.HEADING)
    all_finished = True
    for case, lines in work:
        rows, finished = time_case(replace(case, rounds=arguments.rounds or case.rounds), lines, arguments.build)
        all_finished &= finished
        if arguments.json:
            with arguments.json.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)
    return 0 if all_finished else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        sys.exit(f"compare.py: {error}")
