"""Starts a server on loopback for a benchmark, sends it requests, and stops it."""

import json
import re
import select
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TOOL = Path(__file__).resolve().parents[1] / "build/bin/sextant"
HOST = "127.0.0.1"
LENGTH = re.compile(rb"Content-Length: (\d+)")


@dataclass
class Server:
    pid: int
    port: int

    def resident_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * 4096 / 1e6

    def cpu_ticks(self) -> int:
        """User and system time, in hundredths of a second."""
        return sum(map(int, Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]))


@contextmanager
def started(*command: str | Path) -> Iterator[Server]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([*command, "--host", HOST, "--port", str(port)]) as process:
        try:
            while True:
                try:
                    direct.open(f"http://{HOST}:{port}/health", timeout=600).close()
                    break
                except OSError:
                    if process.poll() is not None:
                        raise
                    time.sleep(0.05)
            yield Server(process.pid, port)
        finally:
            process.terminate()


def post(path: str, body: object) -> bytes:
    """The bytes of a request."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    return f"{head}\r\n\r\n".encode() + data


def exchange(server: Server, requests: list[bytes], clients: int) -> list[tuple[float, bytes]]:
    """Each client sends a request once its last is answered. It gives the seconds and the body of each reply.

    It works on bare sockets, because an HTTP library would take much of the cores that it shares with the server.
    """
    unsent, replies = requests[::-1], []
    waiting: dict[int, tuple[socket.socket, float, bytes]] = {}
    poller = select.epoll()

    def send(connection: socket.socket | None) -> None:
        if connection is None:
            connection = socket.create_connection((HOST, server.port))
            poller.register(connection, select.EPOLLIN)
        waiting[connection.fileno()] = connection, time.perf_counter(), b""
        connection.sendall(unsent.pop())

    for _ in range(min(clients, len(requests))):
        send(None)
    while waiting:
        if not (ready := poller.poll(120)):
            raise TimeoutError("the server does not answer")
        for number, _ in ready:
            connection, start, data = waiting.pop(number)
            if not (more := connection.recv(1 << 16)):
                raise ConnectionError("the server hung up")
            head, _, body = (data := data + more).partition(b"\r\n\r\n")
            if not (length := LENGTH.search(head)) or len(body) < int(length[1]):
                waiting[number] = connection, start, data
                continue
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(data.decode())
            replies.append((time.perf_counter() - start, body))
            if closes := not unsent or b"Connection: close" in head:
                connection.close()
            if unsent:
                send(None if closes else connection)
    return replies
