"""Turns a call that reports its text through a callback into an iterator."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from queue import SimpleQueue


def stream(generate: Callable[..., object]) -> Generator[str, None, None]:
    """Runs `generate`, which takes `on_text` and `progress`, on a thread of its own until the iterator is closed."""
    pieces: SimpleQueue[str | None] = SimpleQueue()
    closed = threading.Event()

    def go_on(*_: int) -> None:
        if closed.is_set():
            raise CancelledError

    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(generate, on_text=lambda _, text: pieces.put(text), progress=go_on)
        work.add_done_callback(lambda _: pieces.put(None))
        try:
            while (piece := pieces.get()) is not None:
                yield piece
            work.result()
        finally:
            closed.set()
