"""Holds `sextant serve` at twice the load that it can take, with bad requests and dropped connections mixed in.

It fails unless every reply is right to the bit or a clean refusal, /health always answers, memory is flat, and the
server uses no CPU afterwards.
"""

import argparse
import asyncio
import json
import random
import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import numpy as np

import sextant
from cases import MINILM, RERANKER, SMOLLM
from servers import HOST, TOOL, Server, post, started

MAX_OPEN = 800  # connections, which keeps this script within the usual limit on open files


@dataclass
class Case:
    kind: str
    request: bytes
    status: int = 200
    is_right: Callable[[bytes], bool] = lambda body: "error" in json.loads(body)


def has_vectors(expected: Any, body: bytes) -> bool:
    return np.array_equal(np.array(json.loads(body), np.float32), expected)


def has_scores(expected: Any, body: bytes) -> bool:
    scores = sorted((item["index"], item["score"]) for item in json.loads(body))
    return np.array_equal(np.array([score for _, score in scores], np.float32), expected)


def has_text(expected: str, body: bytes) -> bool:
    if not body.startswith(b"data: "):
        return bool(json.loads(body)["choices"][0]["message"]["content"] == expected)
    *events, done, _ = (event.removeprefix(b"data: ") for event in body.split(b"\n\n"))
    return done == b"[DONE]" and "".join(json.loads(e)["choices"][0]["delta"]["content"] for e in events) == expected


def make_cases(sentences: list[str]) -> list[Case]:
    embedder, reranker, generator = (sextant.Model(name) for name in (MINILM, RERANKER, SMOLLM))
    cases = []
    for number in range(60):
        query, *texts = random.sample(sentences, 1 + random.choice([1, 1, 4, 32]))
        cases.append(
            Case("embed", post("/embed", {"inputs": texts}), 200, partial(has_vectors, embedder.encode(texts)))
        )
        if number % 2:
            request = post("/rerank", {"query": query, "texts": texts, "raw_scores": True})
            cases.append(Case("rerank", request, 200, partial(has_scores, reranker.rerank(query, texts, logits=True))))
        if number % 3 == 0:
            messages = [{"role": "user", "content": query}]
            text = generator.chat(messages, temperature=1, seed=number, max_new_tokens=16).text
            body = {"messages": messages, "seed": number, "max_tokens": 16, "stream": number % 2 == 0}
            cases.append(Case("chat", post("/v1/chat/completions", body), 200, partial(has_text, text)))
    bad = [
        Case("bad", post("/v1/embeddings", b'{"input": ["cut'), 400),
        Case("bad", post("/v1/embeddings", {"input": [[1, 2, 3]]}), 400),
        Case("bad", post("/v1/embeddings", {"input": ["fine", "long " * 600], "truncate": False}), 400),
        Case("bad", post("/v1/embeddings", {"input": ["a"] * 3000}), 413),
        Case("bad", post("/v1/completions", {"prompt": "long " * 9000}), 400),
        Case("bad", post("/v1/completions", {"prompt": "a", "model": "other"}), 404),
        Case("bad", b"not HTTP\r\n\r\n", 400),
    ]
    return cases + bad * 2


class Recorded:
    """Lets http.client parse a reply that has already been read."""

    def __init__(self, data: bytes) -> None:
        self.makefile = lambda _: BytesIO(data)


async def ask(server: Server, request: bytes, drops: bool = False) -> HTTPResponse | None:
    reader, writer = await asyncio.open_connection(HOST, server.port)
    request = request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
    try:
        if drops:  # within the request or after it, and politely or with a reset
            writer.write(request[: random.choice([len(request), random.randrange(len(request))])])
            await asyncio.sleep(random.expovariate(2))
            if not writer.is_closing():
                linger = struct.pack("ii", random.randrange(2), 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            return None
        writer.write(request)
        reply = HTTPResponse(cast(socket.socket, Recorded(await asyncio.wait_for(reader.read(), 120))))
        reply.begin()
        return reply
    finally:
        writer.close()


async def outcome(server: Server, case: Case, drops: bool = False) -> str:
    try:
        if (reply := await ask(server, case.request, drops)) is None:
            return "dropped"
        if reply.status == 429 and reply.headers["Retry-After"] and "error" in json.loads(reply.read()):
            return "429"
        return "right" if reply.status == case.status and case.is_right(reply.read()) else "WRONG"
    except (OSError, HTTPException, ValueError, LookupError, asyncio.TimeoutError) as error:
        return f"WRONG ({type(error).__name__})"


async def capacity(server: Server, cases: list[Case], seconds: float) -> float:
    """Requests a second, from 48 clients that each wait for their reply."""
    start = time.monotonic()

    async def client() -> int:
        count = 0
        while time.monotonic() < start + seconds:
            count += await outcome(server, random.choice(cases)) == "right"
        return count

    return sum(await asyncio.gather(*(client() for _ in range(48)))) / (time.monotonic() - start)


async def overload(server: Server, cases: list[Case], seconds: float) -> bool:
    held = await capacity(server, cases, min(20, seconds))
    tally: Counter[tuple[str, str]] = Counter()
    memory, health, waits = [], [], []
    start = due = time.monotonic()

    async def one(case: Case) -> None:
        asked = time.monotonic()
        result = await outcome(server, case, drops=random.random() < 0.1)
        tally[case.kind, result] += 1
        waits.append(time.monotonic() - asked)

    async def watch() -> None:
        probe = Case(
            "health", f"GET /health HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode(), 200, lambda body: b"ok" in body
        )
        while (asked := time.monotonic()) < start + seconds:
            result = await outcome(server, probe)
            tally["health", "right" if result == "right" else "WRONG"] += 1
            health.append(time.monotonic() - asked)
            memory.append(server.resident_mb())
            await asyncio.sleep(0.1)

    running = {asyncio.create_task(watch())}
    # A tenth are dropped, and come on top.
    while (due := due + random.expovariate(2 * held / 0.9)) < start + seconds:
        await asyncio.sleep(due - time.monotonic())
        if len(running) >= MAX_OPEN:
            tally["any", "not sent"] += 1
            continue
        running.add(task := asyncio.create_task(one(random.choice(cases))))
        task.add_done_callback(running.discard)
    await asyncio.gather(*running)

    await asyncio.sleep(2)
    ticks = server.cpu_ticks()
    await asyncio.sleep(10)
    ticks = server.cpu_ticks() - ticks
    peaks = [float(part.max()) for part in np.array_split(memory, 5)]
    print(f"It holds {held:.0f} requests a second, and got twice that for {seconds:.0f} s")
    for (kind, result), count in sorted(tally.items()):
        print(f"  {kind:8}{result:10}{count:8}")
    print(f"The longest wait for a reply: {max(waits):.1f} s")
    print(f"/health: {1000 * np.median(health):.1f} ms as a rule, {1000 * max(health):.0f} ms at most")
    print("Peak memory in each fifth of the run, in MB:", *(f"{peak:.0f}" for peak in peaks))
    print(f"CPU time in 10 idle seconds: {ticks * 10} ms")
    return not any("WRONG" in result for _, result in tally) and peaks[-1] < 1.05 * peaks[1] and ticks == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="one a line")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--threads", default="0", help="of each model")
    given = parser.parse_args()
    random.seed(0)
    cases = make_cases(given.sentences.read_text().splitlines())
    models = ("-m", MINILM, "-m", RERANKER, "-m", SMOLLM)
    # Three full queues then leave this script connections to go on sending with.
    with started(TOOL, "serve", *models, "--threads", given.threads, "--max-queue", "128") as server:
        passed = asyncio.run(overload(server, cases, given.seconds))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
