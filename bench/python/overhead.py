"""Measures the installed Python package against C++, shared between threads, idle, and over many calls."""

import argparse
import ctypes
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sextant

ROUNDS = 7


def seconds_per_call(work: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def in_turns(*measures: Callable[[], float]) -> list[float]:
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def native_timer(name: str) -> Callable[[list[str], int], float]:
    here, (engine,) = Path(__file__).resolve().parent, Path(sextant.__file__).parent.glob("lib/libsextant.so*")
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++23", "-O2", "-shared", "-fPIC", f"-I{here.parents[1]}/include"]
        subprocess.run(["g++", *flags, here / "native.cpp", engine, "-o", f"{folder}/native.so"], check=True)
        timer = ctypes.CDLL(f"{folder}/native.so").seconds_per_call
    timer.restype = ctypes.c_double

    def measure(texts: list[str], calls: int) -> float:
        return float(timer(name.encode(), (ctypes.c_char_p * len(texts))(*map(str.encode, texts)), len(texts), calls))

    return measure


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def measure_speed(model: sextant.Model, texts: list[str]) -> None:
    native = native_timer(model.info.name)
    with ThreadPoolExecutor(8) as threads:

        def one_by_one(share: int) -> None:
            for text in texts[share::8]:
                model.encode(text)

        cpp, python, eighths, singles = in_turns(
            lambda: native(texts, 1),
            lambda: seconds_per_call(lambda: model.encode(texts), 1),
            lambda: seconds_per_call(lambda: list(threads.map(model.encode, (texts[i::8] for i in range(8)))), 1),
            lambda: seconds_per_call(lambda: list(threads.map(one_by_one, range(8))), 1),
        )
    print(f"a batch: {len(texts) / python:.0f} texts a second, {cpp / python:.3f} of C++")
    print(f"eight callers, against a batch: {python / eighths:.2f} with an eighth each, {python / singles:.2f} singly")
    cpp, python = in_turns(lambda: native(["hello"], 300), lambda: seconds_per_call(lambda: model.encode("hello"), 300))
    print(f"one short call: {python * 1e6:.1f} microseconds, and {cpp * 1e6:.1f} in C++")
    before = time.process_time()
    time.sleep(2)
    print(f"idle: {(time.process_time() - before) / 2:.2%} of a CPU in the two seconds after a call")


def measure_memory(model: sextant.Model) -> None:
    def resident_after(calls: int) -> float:
        for _ in range(calls):
            model.encode("a " * int(250 ** random.random()))
        return resident_megabytes()

    print(f"memory: {resident_after(2000):.1f} MB after 2,000 calls, {resident_after(18000):.1f} MB after 20,000")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, nargs="?", help="one a line; without it, memory is measured instead")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    given = parser.parse_args()
    model = sextant.Model(given.model)
    if given.texts:
        measure_speed(model, given.texts.read_text(encoding="utf-8").splitlines())
    else:
        measure_memory(model)


if __name__ == "__main__":
    main()
