"""The report's sections on models trained alike. Each takes the rows of `sextant compare`."""

import json
from collections.abc import Iterable

import numpy as np

from sextant_lab import figures
from sextant_lab.engine import Row
from sextant_lab.figures import Curve
from sextant_lab.page import Page

TITLES = {
    "first": "Which of two animals comes first?",
    "next": "Which word follows the marker?",
    "copy": "Repeat the digits",
    "reverse": "Repeat the digits from the last",
    "add": "Add two numbers",
    "text": "Which byte comes next?",
    "data": "Your examples",
}


def grouped(rows: Iterable[Row], *keys: str) -> list[list[Row]]:
    """The rows that agree in `keys`, in the order of their first appearance."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(json.dumps([row[key] for key in keys]), []).append(row)
    return list(groups.values())


def name_of(row: Row) -> str:
    return str(row["positional"]) + ("" if row["tested_with"] == "native" else f" as {row['tested_with']}")


def shown_score(row: Row) -> str:
    if row["mean"] is None:
        return "-"
    return f"{row['mean']:.2f}" + ("" if row["spread"] is None else f" ±{row['spread']:.2f}")


def shown_rank(row: Row) -> str:
    return " to ".join(map(str, dict.fromkeys(row["rank"] or ["-"])))


def shown_search(row: Row) -> str:
    losses = ("diverged" if it["loss"] is None else f"{it['loss']:.2f}" for it in row["search"])
    return ", ".join(f"{it['scale']:g}: {loss}" for it, loss in zip(row["search"], losses, strict=True))


def conclusion(entries: list[Row], has_longer: bool) -> str:
    ranked = [row for row in entries if row["rank"] is not None]
    if len(ranked) < 2:
        return "Nothing is ranked: that takes two schemes with three seeds each."
    best = [name_of(row) for row in ranked if row["rank"][0] == 1]
    verdict = f"{best[0]} is ahead of the rest" if len(best) == 1 else f"{', '.join(best)} tie for first place"
    return f"{'Past' if has_longer else 'Within'} the trained length, {verdict}."


def add_merit(page: Page, rows: list[Row]) -> None:
    for alike in grouped(rows, "recipe"):
        first, recipe, task = alike[0], alike[0]["recipe"], alike[0]["task"]
        is_file = task == "data" or "data" in first
        in_digits = task in ("copy", "reverse", "add")
        key = "loss" if task == "text" else "accuracy"
        measure = "loss, nats a byte" if task == "text" else "exact match" if in_digits or is_file else key
        across = "most tokens in an example" if is_file else "digits" if in_digits else "length in tokens"

        entries, curves, table = [], [], []
        for entry in grouped(alike, "positional", "tested_with"):
            models, row = grouped(entry, "model"), entry[0]
            lengths, chance = ([it[field] for it in models[0]] for field in ("length", "chance"))
            note = f"scale {row['scale']:g}" + (f", rank {shown_rank(row)}" if row["rank"] else "")
            runs = np.array([[it[key] for it in model] for model in models], dtype=float)
            entries.append(row)
            curves.append(Curve(name_of(row), lengths, runs, note))
            scores = map(shown_score, models[0])
            table.append([name_of(row), str(len(models)), *scores, shown_rank(row), shown_search(row)])
        table.append(["(chance)", "", *(f"{it:.2f}" for it in chance), "", ""])

        causal = recipe["causal"] and task in ("first", "next")
        page.heading(TITLES[task] + (" With a causal mask" if causal else ""))
        page.paragraph(conclusion(entries, lengths[-1] > first["trained_length"]), strong=True)
        figure = figures.by_length(curves, chance, first["trained_length"], across, measure)
        page.figure(f"{key}-{task}{'-causal' if causal else ''}", figure, f"{measure} by length, for each scheme")
        page.table(["scheme", "seeds", *map(str, lengths), "rank", "scales tried: loss"], table)
        swapped = " “X as Y” was trained with X, and shows what the swap to Y does."
        page.paragraph(
            "This shows merit: every scheme had the same data, initial weights and scales to try. The models are "
            f"{'causal' if recipe['causal'] else 'bidirectional'}, of depth {recipe['layers']} and width "
            f"{recipe['width']}, and were trained for {recipe['steps']} steps. ± is the standard deviation over seeds, "
            "and a difference inside it is a tie." + (swapped if any(it["shows"] == "damage" for it in entries) else "")
        )


def add_costs(page: Page, rows: list[Row]) -> None:
    timed = [group[0] for group in grouped(rows, "positional", "tested_with") if "tokens_per_second" in group[0]]
    if not timed:
        return
    panels = {
        "tokens per second": [row["tokens_per_second"] for row in timed],
        "tables, KiB": [row["table_bytes"] / 1024 for row in timed],
    }
    if any(row["fallbacks"] for row in timed):
        panels["layers that int8 is too coarse for"] = [row["fallbacks"] for row in timed]
    page.heading("What each scheme costs")
    page.paragraph(
        "A random encoder of MiniLM's size at 512 tokens and int8, on the machine that made this report. A bar is the "
        "fastest of seven rounds, and its whisker reaches the median: speeds whose whiskers overlap are a tie."
    )
    medians = [row["median_tokens_per_second"] for row in timed]
    page.figure("costs", figures.bars(list(map(name_of, timed)), panels, medians), "speed and memory by scheme")
