"""What `sextant serve` gives away to the call that it wraps, and how it compares with llama-server.

The contenders take turns in a random order, and a ratio is the median of the ratios within each round.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import sextant
from cases import MINILM, SMOLLM
from servers import TOOL, Server, exchange, post, started
from worker import seconds

NEW_TOKENS = 64


def compare(title: str, contenders: dict[str, Callable[[int], float]], rounds: int, as_difference: bool) -> None:
    """Each contender gives its figure for a round. Round 0 warms up."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds + 1):
        for name in random.sample(list(contenders), len(contenders)):
            time.sleep(0.2)  # until the last one's threads stop spinning
            figures[name].append(contenders[name](number))
    print(title)
    for name, own in figures.items():
        pairs = zip(own[1:], figures["the call"][1:], strict=True)
        against = [mine - base if as_difference else mine / base for mine, base in pairs]
        form = "{:+.3f} ({:+.3f} to {:+.3f})" if as_difference else "{:.2f} ({:.2f} to {:.2f})"
        print(f"  {name:14}{median(own[1:]):10.3f} ", form.format(median(against), min(against), max(against)))


def embedding(servers: dict[str, Server], sentences: list[str], rounds: int) -> None:
    model = sextant.Model(MINILM)
    requests = [post("/v1/embeddings", {"input": text, "encoding_format": "base64"}) for text in sentences]

    def served(server: Server, _: int) -> float:
        return len(requests) / seconds(lambda: exchange(server, requests, 32))

    def served_alone(server: Server, _: int) -> float:
        return 1000 * median(taken for taken, _ in exchange(server, requests[:300], 1))

    def called(_: int) -> float:
        return len(sentences) / seconds(lambda: model.encode(sentences))

    def called_alone(_: int) -> float:
        return 1000 * median(seconds(partial(model.encode, text)) for text in sentences[:300])

    many = {name: partial(served, server) for name, server in servers.items()}
    compare("32 clients of one sentence each, in sentences a second", {"the call": called, **many}, rounds, False)
    alone = {name: partial(served_alone, server) for name, server in servers.items()}
    compare("A lone sentence, in ms", {"the call": called_alone, **alone}, rounds, True)


def chatting(servers: dict[str, Server], sentences: list[str], rounds: int, count: int) -> None:
    model = sextant.Model(SMOLLM)

    def chats(number: int) -> list[list[dict[str, str]]]:
        """New ones in each round, so that a cache holds only the template's start."""
        return [[{"role": "user", "content": text}] for text in sentences[number * count :][:count]]

    def served(server: Server, number: int) -> float:
        options = {"temperature": 1, "seed": number, "max_tokens": NEW_TOKENS, "ignore_eos": True}
        requests = [post("/v1/chat/completions", {"messages": chat, **options}) for chat in chats(number)]
        start, replies = time.perf_counter(), exchange(server, requests, count)
        taken = time.perf_counter() - start
        return sum(int(json.loads(body)["usage"]["completion_tokens"]) for _, body in replies) / taken

    def called(number: int) -> float:
        def work() -> None:
            prompts = [model.chat_prompt(chat) for chat in chats(number)]
            model.generate(prompts, temperature=1, seed=number, max_new_tokens=NEW_TOKENS, ignore_end_tokens=True)

        return count * NEW_TOKENS / seconds(work)

    others = {name: partial(served, server) for name, server in servers.items()}
    compare(f"Chats, {count} at once, in new tokens a second", {"the call": called, **others}, rounds, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["embed", "chat"])
    parser.add_argument("sentences", type=Path, help="one a line; the first 1,000 are used")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--llama", nargs=2, metavar=("LLAMA_SERVER", "GGUF"), help="the program, and the same model")
    given = parser.parse_args()
    sentences = given.sentences.read_text().splitlines()[:1000]
    embeds = given.task == "embed"
    with ExitStack() as stack:
        servers = {"sextant serve": stack.enter_context(started(TOOL, "serve", "-m", MINILM if embeds else SMOLLM))}
        if given.llama:
            threads = str(sextant.Model("random:").info.threads)
            slots = ("--embeddings", "-np", "32", "-c", "8192") if embeds else ("-np", "8", "-c", "4096")
            llama = (given.llama[0], "-m", given.llama[1], "-t", threads, "--offline", "--log-disable", *slots)
            servers["llama-server"] = stack.enter_context(started(*llama))
        if embeds:
            embedding(servers, sentences, given.rounds)
        else:
            chatting(servers, sentences, given.rounds, 8)
            chatting(servers, sentences[::-1], given.rounds, 1)


if __name__ == "__main__":
    main()
