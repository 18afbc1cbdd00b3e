"""Turns a case's rounds into rows of figures, and rows into a table."""

import re
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

import numpy as np

from cases import Case
from contender import Contender
from job import Job
from workload import BYTES, Limits, lengths

ACCURATE_COSINE = 0.999
COLUMNS = "{:<39}{:>18}{:>7}{:>6}{:>6}{:>19}  {:<26}{}"
HEADING = COLUMNS.format("", "speed", "x base", "peak", "MB", "cosine mean/worst", "x accurate peer", "x fastest peer")


@dataclass(frozen=True)
class Result:
    job: Job
    speeds: list[float]  # tokens a second, in each round
    cosine: tuple[float, float] | None  # to PyTorch's f32: the mean, and the worst

    def over(self, other: "Result") -> float:
        """The machine's speed drifts, so each round is compared with the other's round of the same moment."""
        return median(ours / theirs for ours, theirs in zip(self.speeds, other.speeds, strict=True))

    def is_as_accurate_as(self, job: Job) -> bool:
        if BYTES[job.precision] > 1:
            return BYTES[self.job.precision] >= BYTES[job.precision]
        if job.feature in ("rerank", "classify"):
            return self.job.precision != "int8"
        return self.cosine is not None and self.cosine[0] >= ACCURATE_COSINE


def cosine(contender: Contender, lines: list[str]) -> tuple[float, float] | None:
    if not contender.job.has_reference:
        return None
    expected = np.load(contender.job.reference(lines) / "values.npy").astype(np.float64)
    found = contender.values().astype(np.float64).reshape(expected.shape)
    if contender.job.feature in ("rerank", "classify"):  # the correlation of all the scores
        found, expected = ((scores - scores.mean(0)).reshape(1, -1) for scores in (found, expected))
    cosines = (found * expected).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)
    return float(cosines.mean()), float(cosines.min())


def label(job: Job, base: Job) -> str:
    if job.engine == "tokenizers":
        return job.engine
    keys = ("positional", "given", "threads", "batch", "callers", "prompts")
    changes = [f"{key}={getattr(job, key)}" for key in keys if getattr(job, key) != getattr(base, key)]
    return re.sub("file=[^,]*,", "", " ".join(changes or [job.engine, job.precision]))


def rows(case: Case, contenders: list[Contender], lines: list[str], limits: Limits) -> list[dict[str, Any]]:
    """The first round of each contender was a warm-up."""
    counts = {each.job: lengths(each.job, lines) for each in contenders}
    results = {
        each.job: Result(each.job, [sum(counts[each.job]) / taken for taken in each.seconds[1:]], cosine(each, lines))
        for each in contenders
    }
    peers = sorted((each for each in results.values() if each.job.is_peer), key=lambda each: -median(each.speeds))

    def row(contender: Contender) -> dict[str, Any]:
        job, ours = contender.job, results[contender.job]
        seconds, least = median(contender.seconds[1:]), limits.least_seconds(job, counts[job])

        def against(rivals: list[Result]) -> dict[str, Any] | None:
            # A peer is a yardstick only for the same work on the same cores.
            if job.is_peer or not rivals or (job.threads, job.prompts) != (case.base.threads, case.base.prompts):
                return None
            return {"name": label(rivals[0].job, case.base), "ratio": ours.over(rivals[0])}

        return {
            "case": case.name,
            "name": label(job, case.base),
            "figure": 1000 * seconds / len(counts[job]) if case.unit == "ms" else median(ours.speeds),
            "unit": case.unit,
            "ratio_to_base": ours.over(results[case.base]) if case.base in results else None,
            "share_of_peak": least and least / seconds,
            # A peer that tried several settings has held several models.
            "peak_mb": contender.peak_megabytes() if job.feature == "load" or not job.is_peer else None,
            "cosine": ours.cosine,
            "accurate_peer": against([peer for peer in peers if peer.is_as_accurate_as(job)]),
            "fastest_peer": against(peers),
            "tokens": sum(counts[job]),
            "seconds": contender.seconds[1:],
            "job": asdict(job),
            "limits": asdict(limits),
        }

    return [row(contender) for contender in contenders]


def title(case: Case, limits: Limits) -> str:
    peaks = ", ".join(f"{precision} {peak / 1e9:.0f}" for precision, peak in limits.operations.items())
    return f"\n{case.name}: {case.base.model} (a core: {peaks} Gop/s; memory {limits.bandwidth / 1e9:.0f} GB/s)"


def line(row: dict[str, Any]) -> str:
    def show(key: str, form: str) -> str:
        return "" if row[key] is None else form.format(row[key])

    return COLUMNS.format(
        "  " + row["name"],
        show("figure", "{:.3f} ms" if row["unit"] == "ms" else "{:,.0f} tok/s"),
        show("ratio_to_base", "{:.2f}"),
        show("share_of_peak", "{:.0%}"),
        show("peak_mb", "{:.0f}"),
        show("cosine", "{0[0]:.5f} / {0[1]:.4f}"),
        show("accurate_peer", "{0[ratio]:.2f} {0[name]}"),
        show("fastest_peer", "{0[ratio]:.2f} {0[name]}"),
    ).rstrip()
