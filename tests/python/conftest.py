"""The usual setup: two runtimes in the test's process, one connected to the other."""

import os

import numpy as np
import pytest
from support import ECHO, Gate

import fabrt

pytest_plugins = ["tap"]


@pytest.fixture
def server():
    with fabrt.Runtime(name="server") as runtime:
        runtime.serve(ECHO, lambda message: message.data)
        yield runtime


@pytest.fixture
def client():
    with fabrt.Runtime(name="client") as runtime:
        yield runtime


@pytest.fixture
def address(server):
    return f"127.0.0.1:{server.listen('127.0.0.1:0')}"


@pytest.fixture
def peer(client, address):
    return client.connect(address)


@pytest.fixture
def remote():
    """The server's memory: 1 MiB of different words."""
    return np.arange(1 << 17, dtype=np.uint64)


@pytest.fixture
def region(server, remote):
    return server.register(remote, read=True, write=True, atomic=True)


@pytest.fixture
def key(region):
    return region.key


@pytest.fixture
def gate(client):
    reader, writer = os.pipe()
    yield Gate(client.ready(reader), writer)
    os.close(reader)
    os.close(writer)
