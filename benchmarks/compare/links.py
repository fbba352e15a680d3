"""Runs a client and a server in two network namespaces, with the delay relay between them."""

import contextlib
import os
import select
from collections.abc import Iterator
from dataclasses import dataclass

from .processes import Command, Environment, Failure, Process, inside, new_network, run, started
from .programs import PLAIN_TCP, RELAY, Libfabric, Setup

DEVICE = "relay0"
CLIENT_HOST = "192.0.2.1"
SERVER_HOST = "192.0.2.2"
START_SECONDS = 20


@dataclass(frozen=True)
class Link:
    round_trip_ms: float
    megabits: float = 0  # Per second, in each direction. 0 means no limit.

    @property
    def rate(self) -> str:
        return f"{self.megabits:,g} Mbit/s" if self.megabits else "no rate limit"

    def __str__(self) -> str:
        return f"{self.round_trip_ms:g} ms, {self.rate}"


def _first_line(process: Process, name: str) -> str:
    assert process.stdout
    readable, _, _ = select.select([process.stdout], [], [], START_SECONDS)
    line: str = process.stdout.readline() if readable else ""
    if not line:
        raise Failure(f"{name} did not start")
    return line


def _bring_up(host: str) -> None:
    run(["ip", "address", "add", f"{host}/24", "dev", DEVICE])
    run(["ip", "link", "set", DEVICE, "up"])


@contextlib.contextmanager
def _server_behind(
    link: Link, command: Command, environment: Environment | None = None
) -> Iterator[int]:
    """Yields the server's port, and runs the block in the client's namespace. The namespaces are
    new each time, so that TCP remembers nothing from an earlier run."""
    with new_network() as remote, new_network() as local, inside(local):
        relay: Command = [
            RELAY,
            DEVICE,
            f"/proc/{os.getpid()}/fd/{remote}",
            round(link.round_trip_ms * 1e3),
            round(link.megabits * 1e6),
        ]
        with contextlib.ExitStack() as running:
            _first_line(running.enter_context(started(relay, shows_errors=True)), "the relay")
            _bring_up(CLIENT_HOST)
            with inside(remote):
                _bring_up(SERVER_HOST)
                server = running.enter_context(started(command, environment, shows_errors=True))
            yield int(_first_line(server, "the server").split()[-1])


def run_bench(link: Link, arguments: Command, setup: Setup, libfabric: Libfabric) -> str:
    """Returns the output of `fabrt bench` with these arguments for the client."""
    environment = {**libfabric.environment, "FABRT_SECRET": "compare"}
    bench: Command = [setup.fabrt, "bench", "-o", setup.settings]
    with _server_behind(link, [*bench, "--listen", f"{SERVER_HOST}:0"], environment) as port:
        client = [*bench, "--connect", f"{SERVER_HOST}:{port}", *arguments]
        return run(client, environment, shows_errors=True)


def run_plain_tcp(link: Link, warmup_ms: int, run_ms: int) -> str:
    with _server_behind(link, [PLAIN_TCP, "listen", SERVER_HOST]) as port:
        return run([PLAIN_TCP, "connect", SERVER_HOST, port, warmup_ms, run_ms])
