"""Times each feature through each of Sextant's interfaces: on one input, on the usual many, and on ten times those."""

import json
import sys
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cases
from cases import Case, vary
from compare import parse_arguments, read_texts, set_environment
from contender import Contender
from job import Job

ALL = vary("engine", "python", "cli", "server")
SCHEMES = (
    *("none", "shaw", "xpos", "kerple", "fire", "rope+logn:original=64", "sinks:window=128"),
    *("rope+self_extend:window=128", "rope+rerope:window=128", "rope+randomized"),
)
SLOW_TO_LOAD = ("smollm2-1.7b", "phi-4-mini", "smollm3-3b")
COMPLETE = Job("complete", cases.FLAN, lines=16, new=24, max_tokens=512)
ONE_INPUT = Job("embed", cases.RANDOM, "passages", length=400)
SPLIT = Job("split", cases.MINILM, "passages", 2000)
ENTITIES = Job("entities", cases.NER, lines=40, max_tokens=512)


def case(name: str, job: Job, changes: cases.Changes = ALL) -> Case:
    return Case(name, job, changes=changes, rounds=2)


# A job with a `length` is one input, which grows in the place of their number.
CASES = (
    case("embed", Job("embed", cases.MINILM, lines=200)),
    case("chat", replace(COMPLETE, feature="chat", model=cases.SMOLLM, lines=8, new=16)),
    case("translate", COMPLETE),
    case("beams", replace(COMPLETE, lines=6, beams=4)),
    case("offsets", Job("offsets", cases.MINILM, lines=20000), cases.INTERFACES),
    case("split/many", SPLIT, cases.INTERFACES),
    case("split/one", replace(SPLIT, length=200_000), cases.INTERFACES),
    case("entities/many", ENTITIES),
    case("entities/one", replace(ENTITIES, length=600)),
    case("labels", Job("labels", cases.ENTAILMENT, lines=3)),
    case(
        "compressed",
        Job("tokenize", cases.MINILM, lines=50000, engine="cli", file="jsonl"),
        vary("file", "jsonl.gz", "jsonl.zst"),
    ),
    *(case(f"scheme/{spec}", replace(ONE_INPUT, positional=spec)) for spec in SCHEMES),
    *(case(f"family/{name}", Job("embed", model, lines=20)) for name, model in cases.ENCODERS.items()),
    *(
        case(f"family/{name}", replace(COMPLETE, model=model, lines=3, new=8), () if name in SLOW_TO_LOAD else ALL)
        for name, model in (cases.DECODERS | cases.TRANSLATORS).items()
    ),
)
COLUMNS = "{:<44}{:>10}{:>10}{:>10}{:>9}{:>10}{:>8}{:>8}"


def sized(job: Job, source: list[str], times: int) -> tuple[Job, list[str]]:
    """The job at so many times its size. With 0, it is one short input."""
    if not job.length:
        return job, list(islice(cycle(source), max(job.lines * times, 1)))
    words = list(islice(cycle(" ".join(source).split()), max(job.length * times, 16)))
    # A word is a token or more. Only `embed` is cut, since the others read a text of any length.
    return replace(job, length=len(words) if job.feature == "embed" else 0), [" ".join(words)]


def measure(job: Job, lines: list[str], rounds: int, build: Path) -> tuple[float, float]:
    """The milliseconds of the best round, and the peak MB."""
    with TemporaryDirectory() as scratch:
        contender = Contender(job, lines, build, Path(scratch) / "job")
        for _ in range(rounds):
            contender.run()
        contender.stop()
        if contender.error:
            raise ValueError(f"{job.feature} through {job.engine}: {contender.error}")
        return 1000 * min(contender.seconds), contender.peak_megabytes()


def time_case(case: Case, source: list[str], rounds: int, build: Path) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for job in case.jobs():
        ms, megabytes = zip(*(measure(*sized(job, source, times), rounds, build) for times in (0, 1, 10)), strict=True)
        work = ms[2] - (ms[0] if job.engine == "cli" else 0)  # less starting and loading
        name = f"{case.name}: {job.engine if job.file == 'txt' else job.file}"
        rows.append({"name": name, "ms": ms, "peak_mb": megabytes, "work_ms": work})
        rows[-1]["over_first"] = work / rows[0]["work_ms"]
    return rows


def main() -> None:
    arguments = parse_arguments(__doc__, CASES)
    set_environment()
    from prepare import download  # only now: libraries read the telemetry settings as they are imported

    for each in arguments.cases:
        if not each.base.is_random:
            download(each.base)
    if arguments.prepare:
        return
    texts = read_texts(arguments)
    print(COLUMNS.format("", "one: ms", "usual", "tenfold", "x first", "one: MB", "usual", "tenfold"))
    for each in arguments.cases:
        for row in time_case(each, texts[each.base.text], arguments.rounds or each.rounds, arguments.build):
            numbers = (f"{number:.2f}" for number in (*row["ms"], row["over_first"]))
            print(COLUMNS.format(row["name"], *numbers, *map(round, row["peak_mb"])), flush=True)
            if arguments.json:
                with arguments.json.open("a") as file:
                    print(json.dumps(row), file=file)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"scaling.py: {error}")
