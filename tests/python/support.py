"""What the tests share."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import fabrt

ROOT = Path(__file__).resolve().parents[2]
ECHO = 1
OTHER = 2
# No test waits this long unless it fails.
PATIENCE = 120

# Gives a program a runtime `rt`, which is connected to itself as `peer`.
PRELUDE = """
import fabrt, os, sys, threading, time
rt = fabrt.Runtime()
rt.serve(1, lambda message: message.data)
address = f"127.0.0.1:{rt.listen('127.0.0.1:0')}"
peer = rt.connect(address)
"""


@dataclass
class Gate:
    """Holds back the operations that have `after=gate.operation`, until `open`."""

    operation: fabrt.Operation
    writer: int

    def open(self):
        os.write(self.writer, b"x")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@contextlib.contextmanager
def fails_with(number, kind=OSError, in_doubt=False):
    with pytest.raises(kind) as caught:
        yield
    assert isinstance(caught.value, fabrt.Error)
    assert (caught.value.errno, caught.value.in_doubt) == (number, in_doubt)


def can_resize(data):
    try:
        data.append(0)
    except BufferError:
        return False
    data.pop()
    return True


def command_for(*parts):
    return [sys.executable, "-X", "faulthandler", "-c", "\n".join(map(textwrap.dedent, parts))]


def output_of(command, **options):
    """Run a program, which must succeed and write nothing to stderr."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def run_python(*parts, **options):
    return output_of(command_for(*parts), **options)


@contextlib.contextmanager
def started(*parts):
    with subprocess.Popen(command_for(*parts), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
