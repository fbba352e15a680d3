"""Polling, waiting, cancelling, timeouts and chains."""

import errno
import os
import pickle
import queue
import select
import socket
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from support import ECHO, OTHER, eventually, fails_with

import fabrt


def test_every_kind_of_operation_returns_the_same_kind_of_object(client, peer, region, key):
    data = bytearray(8)
    operations = [
        peer.connected,
        peer.send(ECHO),
        peer.call(ECHO),
        peer.write(data, key),
        peer.read_pages(bytearray(8), key, local=[0], remote=[1], page_size=8),
        peer.add(key, offset=8, value=1),
        peer.ping(),
        peer.flush(),
        client.sleep(0.001),
        region.window(0, 8).close(),
    ]
    assert {type(operation) for operation in operations} == {fabrt.Operation}
    eventually(lambda: all(operation.done() for operation in operations))
    assert [operation.result(0) for operation in operations] == [None, None, b"", 8, 8, 1, None, None, None, None]


def test_a_wait_that_times_out_leaves_the_operation_going(peer, gate):
    call = peer.call(ECHO, b"x", after=gate.operation)
    assert not call.done() and not call.wait(0.001)
    for wait in (call.result, call.exception):
        with fails_with(errno.ETIMEDOUT, TimeoutError, in_doubt=True):
            wait(timeout=0.001)
    gate.open()
    assert (call.result(), call.result(), call.exception()) == (b"x", b"x", None)


@pytest.mark.parametrize("timeout", [0, 1e-9, 0.01])
def test_the_timeout_of_an_operation_ends_it(peer, gate, timeout):
    call = peer.call(ECHO, after=gate.operation, timeout=timeout)
    with fails_with(errno.ETIMEDOUT, TimeoutError):
        call.result()
    assert call.done()


@pytest.mark.parametrize("timeout", [None, float("inf"), (2**32 + 1) / 1000])
def test_a_long_timeout_never_wraps(client, peer, timeout):
    assert peer.call(ECHO, after=client.sleep(0.01), timeout=timeout).result() == b""


def test_bad_options_are_refused(server, peer, key):
    for options in ({"timeout": -1}, {"timeout": float("nan")}, {"notify": 1}, {"after": server.sleep(1)}):
        with pytest.raises(ValueError):
            peer.read(bytearray(8), key, **options)
    for options in ({"timeuot": 1}, {"timeout": "1"}, {"after": 5}):
        with pytest.raises(TypeError):
            peer.read(bytearray(8), key, **options)


def test_only_a_write_takes_a_notification(peer, key):
    for use in (lambda: peer.read(bytearray(8), key, notify=1), lambda: peer.send(ECHO, notify=1)):
        with pytest.raises(ValueError, match="only a write"):
            use()


def test_a_listener_or_callback_that_would_never_run_is_refused(client):
    async def coroutine(argument):
        pass

    for add in (client.on_event, client.sleep(0).add_done_callback):
        for callback in (coroutine, None):
            with pytest.raises(TypeError, match="plain function"):
                add(callback)


def test_a_missing_file_is_the_built_in_exception(tmp_path):
    with fails_with(errno.ENOENT, FileNotFoundError):
        fabrt.topology_of(tmp_path / "missing.xml", [])


def test_a_call_that_was_sent_is_in_doubt_when_cancelled(server, peer):
    server.serve(OTHER, lambda message: Future())
    call = peer.call(OTHER)
    peer.ping().result()
    assert call.cancel()
    with fails_with(errno.ECANCELED, in_doubt=True):
        call.result()
    assert not call.cancel()
    error = pickle.loads(pickle.dumps(call.exception()))
    assert (type(error), error.errno, error.in_doubt) == (fabrt.Error, errno.ECANCELED, True)


def test_after_waits_for_a_success_whether_or_not_that_has_happened(peer, gate):
    first = peer.call(ECHO, b"1", after=gate.operation)
    second = peer.call(ECHO, b"2", after=first)
    peer.ping().result()
    assert not second.done()
    gate.open()
    assert second.result() == b"2"
    assert peer.call(ECHO, b"3", after=first).result() == b"3"


def test_after_a_failure_nothing_has_an_effect(peer, gate, key, remote):
    early = peer.add(key, value=5, after=gate.operation)
    gate.operation.cancel()
    gate.operation.wait()
    for operation in (early, peer.add(key, value=5, after=gate.operation)):
        with fails_with(errno.ECANCELED):
            operation.result()
    assert remote[0] == 0


def test_after_has_the_right_outcome_while_its_operation_is_ending(peer, key, remote):
    for number in range(1000):
        first = peer.load(key, offset=remote.nbytes * (number % 2))
        for _ in range(number % 50 * 20):
            first.done()
        second = peer.add(key, after=first)
        assert bool(second.exception()) == bool(first.exception()) == bool(number % 2)
    assert remote[0] == 500


def test_a_failure_cancels_fences_until_a_flush_has_reported_it(peer, key):
    wrong = fabrt.Key(key[:-1] + bytes([key[-1] ^ 1]))
    assert peer.write(b"x", wrong).exception().errno == errno.EACCES
    with fails_with(errno.ECANCELED):
        peer.add(key, fence=True).result()
    assert peer.flush().exception().errno == errno.EACCES
    assert peer.add(key, fence=True).result() == 0


def test_a_hard_timeout_drops_a_peer_that_holds_the_buffer(server, peer, key):
    release = queue.Queue()
    peer.ping().result()
    server.on_event(lambda event: event.kind == fabrt.EventKind.NOTIFY and release.get())
    write = peer.write(b"x", key, notify=1, timeout=0.05, hard_timeout=True)
    try:
        assert isinstance(write.exception(), TimeoutError)
    finally:
        release.put(None)


def test_a_callback_runs_once_before_or_after_the_end(peer, gate, caplog):
    results = queue.Queue()
    call = peer.call(ECHO, b"x", after=gate.operation)
    call.add_done_callback(lambda operation: 1 / 0)
    call.add_done_callback(lambda operation: results.put(operation.result()))
    gate.open()
    assert results.get() == b"x" and "ZeroDivisionError" in caplog.text
    call.add_done_callback(results.put)
    assert results.get_nowait() is call and results.empty()


def test_a_pool_of_threads_shares_one_peer(peer, key, remote):
    def transfer(number):
        data, back = np.full(4096, number, np.uint64), np.empty(4096, np.uint64)
        for _ in range(20):
            peer.write(data, key, offset=number * data.nbytes).result()
            peer.read(back, key, offset=number * data.nbytes).result()
            peer.add(key, offset=0, value=1).result()
        return np.array_equal(data, back)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(transfer, range(1, 17)))
    assert remote[0] == 16 * 20


def test_many_threads_may_wait_for_one_operation(peer, gate):
    call = peer.call(ECHO, b"x", after=gate.operation)
    with ThreadPoolExecutor(4) as pool:
        waits = [pool.submit(call.result) for _ in range(4)]
        gate.open()
    assert [wait.result() for wait in waits] == [b"x"] * 4


def test_a_wait_for_an_fd_survives_its_closing(client):
    reader, writer = os.pipe()
    ready = client.ready(reader)
    os.close(reader)
    os.write(writer, b"x")
    assert ready.result() == select.POLLIN
    os.close(writer)


def test_every_operation_reports_a_refused_connect_whenever_it_is_submitted(client):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        peer = client.connect(f"127.0.0.1:{bound.getsockname()[1]}")
        calls = [peer.call(ECHO)]
        while not peer.connected.done():
            calls.append(peer.call(ECHO))
            peer.connected.wait(1e-5)
    for operation in (*calls, peer.connected, peer.call(ECHO)):
        with fails_with(errno.ECONNREFUSED, ConnectionRefusedError):
            operation.result()


def test_an_operation_on_a_peer_that_is_gone_fails_and_cancels_its_successor(client, address, peer):
    peer.connected.result()
    peer.disconnect()
    peer.disconnect()
    call = peer.call(ECHO)
    with fails_with(errno.ENOTCONN):
        call.result()
    with fails_with(errno.ECANCELED):
        client.connect(address).call(ECHO, after=call).result()


def test_a_failure_that_nothing_retrieves_is_logged(peer, caplog):
    peer.send(OTHER)
    eventually(lambda: "never retrieved" in caplog.text)
