"""Runs a job in a process of its own, a round at a time, so that engines can take turns."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

import workload
from encoders import Floats
from job import LABELS, Job

SETTLE_SECONDS = 0.03  # thread pools spin for a moment after their work
COMMANDS = {  # where the command is not the feature's name
    "labels": ["classify", f"--labels={','.join(LABELS)}"],
    "entities": ["classify"],
    "offsets": ["tokenize", "--offsets"],
    "complete": ["generate"],
}
PACKERS = {"gz": "gzip", "zst": "zstd"}


class Contender:
    def __init__(self, job: Job, lines: list[str], build: Path, folder: Path) -> None:
        self.job, self.folder = job, folder
        self.seconds: list[float] = []
        self.error = ""
        self._values = folder / ("values.npy" if job.engine == "cli" else "values.f32")
        self._process: subprocess.Popen[bytes] | None = None
        folder.mkdir()
        self._command = self._command_line(lines, build) if job.engine == "cli" else self._harness(lines, build)

    def _write(self, lines: list[str]) -> str:
        kind, _, packed = self.job.file.partition(".")
        if self.job.feature == "chat" and self.job.engine == "cli":
            kind, lines = "jsonl", [json.dumps({"messages": [{"role": "user", "content": line}]}) for line in lines]
        elif kind == "jsonl":
            lines = [json.dumps({"id": number, "text": line}) for number, line in enumerate(lines)]
        file = self.folder / f"input.{kind}"
        file.write_text("\n".join(lines) + "\n", encoding="utf-8")
        if packed:
            subprocess.run([PACKERS[packed], "--quiet", file], check=True)
        return f"{file}.{packed}" if packed else str(file)

    def _harness(self, lines: list[str], build: Path) -> list[str]:
        job, file = self.job, self._write(lines)
        if job.engine != "c++":
            worker = Path(__file__).with_name("worker.py")
            return [sys.executable, str(worker), json.dumps(asdict(job)), file, str(self._values), str(build)]
        keys = ("precision", "positional", "given", "threads", "batch", "callers", "prompt", "prompts", "new", "beams")
        settings = {key: getattr(job, key) for key in keys}
        settings |= {"max_tokens": job.limit, "repeats": 1, "paced": 1, "values": self._values}
        tool = build / "bench" / "bench_calls"
        return [str(tool), job.call, job.model, file, *(f"{key}={value}" for key, value in settings.items())]

    def _command_line(self, lines: list[str], build: Path) -> list[str]:
        job = self.job
        command = [str(build / "sextant"), *COMMANDS.get(job.call, [job.call]), "--model", job.model]
        if job.feature in ("tokenize", "offsets", "split"):
            return [*command, self._write(lines)]
        command += job.options()
        if job.new:
            command += ["--json", "--ignore-end-tokens", "--prefix-cache-bytes=0", f"--max-new-tokens={job.new}"]
            if job.feature == "generate":
                lines = [json.dumps(prompt) for prompt in workload.prompts(job, lines)]
                command += ["--no-draft", "--tokens"]
            return [*command, f"--beams={job.beams}", "--input", self._write(lines)]
        if job.feature in ("perplexity", "entities"):
            return [*command, self._write(lines)]
        inputs = [lines[0], self._write(lines[1:])] if job.feature == "rerank" else [self._write(lines)]
        return [*command, "-o", str(self._values), "--", *inputs]

    def _start(self) -> subprocess.Popen[bytes]:
        # GNU time is a small parent: a child's peak memory is never reported as less than its parent's at the fork.
        command = ["time", "--quiet", "--format=%M", f"--output={self.folder / 'memory'}", *self._command]
        with (self.folder / "log").open("w") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=self.job.environment())

    def run(self) -> None:
        """Adds a round to `seconds`. After a failure, `error` says why, and there are no more rounds."""
        if self.error:
            return
        time.sleep(SETTLE_SECONDS)
        start = time.perf_counter()
        if self._process:
            assert self._process.stdin
            with suppress(BrokenPipeError):  # it has died, and the empty reply will show that
                os.write(self._process.stdin.fileno(), b"\n")
        else:
            self._process = self._start()
        assert self._process.stdout
        reply = self._process.stdout.read() if self.job.engine == "cli" else self._process.stdout.readline()
        elapsed = time.perf_counter() - start
        whole_process = self.job.engine == "cli" or self.job.feature == "load"
        if whole_process or not reply:
            self.stop()
        if self.error:
            return
        self.seconds.append(elapsed if whole_process else json.loads(reply)["seconds"])

    def stop(self) -> None:
        if self._process:
            self._process.communicate()
            if status := self._process.returncode:
                last_line = (self.folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
                self.error = f"exit status {status}: {last_line}"
            self._process = None

    def values(self) -> Floats:
        return np.asarray(np.load(self._values)) if self.job.engine == "cli" else np.fromfile(self._values, np.float32)

    def peak_megabytes(self) -> float:
        return int((self.folder / "memory").read_text()) * 1024 / 1e6
