"""Child processes that never outlive the script."""

import contextlib
import ctypes
import os
import shlex
import signal
import subprocess

PR_SET_PDEATHSIG = 1
GRACE_SECONDS = 2
RUN_TIMEOUT_SECONDS = 120

libc = ctypes.CDLL(None, use_errno=True)


class Failure(Exception):
    """Something that the user is told of without a traceback."""


def _end_with_parent():
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _end_group(process):
    # Until the leader has been reaped, no other group can have its id.
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)


@contextlib.contextmanager
def started(command, environment=None):
    """Runs the command in a process group of its own, which ends with the block."""
    try:
        process = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=_end_with_parent,
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    with process:
        try:
            yield process
        finally:
            _end_group(process)


def await_output(process, timeout=RUN_TIMEOUT_SECONDS):
    command = shlex.join(process.args)
    try:
        output, errors = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Failure(f"'{command}' did not end within {timeout} s") from None
    if process.returncode != 0:
        raise Failure(f"'{command}' ended with {process.returncode}:\n{output}{errors}".strip())
    return output


def run(command, environment=None, timeout=RUN_TIMEOUT_SECONDS):
    with started(command, environment) as process:
        return await_output(process, timeout)
