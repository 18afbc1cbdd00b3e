"""Kazemnejad et al. 2023, "The Impact of Positional Encoding on Length Generalization", in miniature."""

from pathlib import Path
from statistics import mean

from sextant_lab.engine import Engine, Row

TASKS = ["copy", "reverse", "add"]
# The paper's schemes, and their mean reciprocal ranks over its ten tasks.
PAPER = {"none": 0.69, "t5": 0.55, "alibi": 0.50, "rope": 0.33, "sinusoidal": 0.22}
LATER = ["kerple", "fire", "xpos", "rope+randomized"]  # which are meant to extrapolate


def places(row: Row) -> range:
    """Those that a scheme could have, given its ties."""
    return range(row["rank"][0], row["rank"][1] + 1)


def rankings(engine: Engine, folder: Path, specs: list[str]) -> str:
    """A table of exact match by task, and of the ranking beside the paper's."""

    def at_trained_length(schemes: list[str]) -> dict[tuple[str, str], Row]:
        chosen = [f"--positional={spec}" for spec in schemes]
        rows = engine.rows("compare", *(folder.absolute() / task for task in TASKS), "--no-speed", *chosen)
        return {(row["positional"], row["task"]): row for row in rows if row["length"] == row["recipe"]["length"]}

    def reciprocal_rank(rows: dict[tuple[str, str], Row], spec: str) -> float:
        return mean(mean(1 / place for place in places(rows[spec, task])) for task in TASKS)

    # `compare` alone decides what a tie is, so it is asked again for the ranks among five.
    everyone, five = at_trained_length(specs), at_trained_length(list(PAPER))
    table = [
        ["scheme", *(f"{task}: {it}" for task in TASKS for it in ("trained", "longer")), "of all", "of 5", "paper"]
    ]
    for spec in sorted(specs, key=lambda spec: -reciprocal_rank(everyone, spec)):
        cells = [spec]
        for row in (everyone[spec, task] for task in TASKS):
            cells += [f"{row['mean']:.2f} ±{row['spread']:.2f}", "{:.2f} ±{:.2f}".format(*row["ranked_by"])]
        cells.append(f"{reciprocal_rank(everyone, spec):.2f}")
        cells += [f"{reciprocal_rank(five, spec):.2f}", f"{PAPER[spec]:.2f}"] if spec in PAPER else ["-", "-"]
        table.append(cells)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        [
            *("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table),
            "\nExact match at the trained length, and over lengths up to twice it; ± is the seeds' deviation.",
            "Then the mean reciprocal rank at the longer lengths, where ties share their places: among all,",
            "among the paper's five, and in the paper. `sextant compare` and `sextant report` show each length.",
        ]
    )
