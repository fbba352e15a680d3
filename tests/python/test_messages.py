"""Sends, calls and handlers."""

import asyncio
import errno
import pickle
import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from support import ECHO, OTHER, PATIENCE, fails_with

import fabrt


def test_the_result_of_a_handler_is_the_reply(server, peer):
    for result, reply in [(b"x", b"x"), (None, b""), (bytearray(b"y"), b"y"), (np.uint8([1, 2]), b"\1\2")]:
        server.serve(OTHER, lambda message, result=result: result)
        assert peer.call(OTHER).result() == reply


def test_data_is_copied_and_need_not_be_contiguous(peer, gate):
    data = bytearray(b"abcdef")
    calls = [peer.call(ECHO, each, after=gate.operation) for each in (data, np.uint8(data)[::2], memoryview(data)[::3])]
    data[:] = b"a longer text"
    gate.open()
    assert [call.result() for call in calls] == [b"abcdef", b"ace", b"ad"]


def test_the_largest_message_passes_and_a_larger_one_is_refused(peer):
    data = bytes(range(256)) * (1 << 16)
    assert peer.call(ECHO, data).result() == data
    with fails_with(errno.EMSGSIZE):
        peer.send(ECHO, data + b"x")


def test_a_message_has_its_data_peer_and_method_even_after_its_handler(server, client, peer):
    messages = []
    server.serve(OTHER, messages.append)
    peer.send(OTHER, b"first").result()
    assert len(messages) == 1  # A send ends after its handler has run.
    peer.call(OTHER, b"second", timeout=PATIENCE).result()
    sent, called = messages
    assert (sent.data, sent.method, sent.request, sent.timeout) == (b"first", OTHER, 0, None)
    assert called.request and 0 < called.timeout <= PATIENCE
    assert sent.peer == called.peer and server.peers() == [sent.peer]
    client.serve(OTHER, lambda message: b"back")
    assert sent.peer.call(OTHER).result() == b"back"


def test_handlers_run_in_the_order_of_submission(server, peer):
    seen = []
    server.serve(OTHER, lambda message: seen.append(int(message.data)))
    for number in range(500):
        peer.send(OTHER, b"%d" % number)
    peer.flush().result()
    assert seen == list(range(500))


def test_a_method_without_a_handler_fails(server, peer):
    server.serve(ECHO, None)
    with fails_with(errno.ENOSYS):
        peer.call(ECHO).result()


def divide(message):
    return 1 / 0


async def divide_later(message):
    await asyncio.sleep(0)
    return 1 / 0


def leave(message):
    raise SystemExit


async def leave_later(message):
    raise SystemExit


@pytest.mark.parametrize(
    ("handler", "text"),
    [
        (divide, "ZeroDivisionError"),
        (divide_later, "ZeroDivisionError"),
        (leave, "SystemExit"),
        (leave_later, "SystemExit"),
        (lambda message: "text", "TypeError"),
        (lambda message: bytes(17 << 20), "16 MiB"),
    ],
)
def test_an_exception_fails_the_call_and_is_logged(server, peer, caplog, handler, text):
    server.serve(OTHER, handler)
    call = peer.call(OTHER)
    with fails_with(errno.EREMOTEIO, fabrt.ReplyError, in_doubt=True):
        call.result()
    assert call.exception().code == fabrt.ReplyError.HANDLER_FAILED
    assert text in str(call.exception()) and text in caplog.text
    assert peer.call(ECHO, b"still up").result() == b"still up"


def test_a_handler_can_reply_with_a_code(server, peer, caplog):
    def refuse(message):
        raise fabrt.ReplyError(404, b"no such block")

    server.serve(OTHER, refuse)
    error = pickle.loads(pickle.dumps(peer.call(OTHER).exception()))
    assert (error.code, error.data, caplog.text) == (404, b"no such block", "")


def test_a_handler_can_hand_its_work_to_a_pool(server, peer):
    with ThreadPoolExecutor() as pool:
        server.serve(OTHER, lambda message: pool.submit(lambda: message.peer.ping().result() or b"pinged"))
        assert peer.call(OTHER).result() == b"pinged"


def test_a_reply_to_a_caller_that_is_gone_is_dropped(server, peer, caplog):
    events, reply = queue.Queue(), Future()
    server.on_event(events.put)
    server.serve(OTHER, lambda message: reply)
    peer.call(OTHER)
    peer.ping().result()
    peer.disconnect()
    while events.get().kind != fabrt.EventKind.PEER_DOWN:
        pass
    reply.set_result(b"late")
    assert "handler" not in caplog.text


def test_an_async_handler_needs_no_loop_of_the_program(server, peer):
    async def handler(message):
        await message.peer.ping()
        return threading.current_thread().name.encode()

    server.serve(OTHER, handler)
    assert peer.call(OTHER).result() == b"fabrt-asyncio"


@pytest.mark.parametrize(
    "wait", [lambda operation: operation.result(), lambda operation: asyncio.run(asyncio.wait_for(operation, None))]
)
def test_waiting_inside_a_handler_is_an_error_and_not_a_deadlock(server, peer, wait):
    server.serve(OTHER, lambda message: wait(message.peer.ping()))
    with pytest.raises(fabrt.ReplyError, match=f"Errno {errno.EDEADLK}.*async def"):
        peer.call(OTHER).result()


def test_a_result_whose_memory_is_gone_fails_the_call(server, peer, region):
    region.close().result()
    server.serve(OTHER, lambda message: region)
    with pytest.raises(fabrt.ReplyError, match="closed"):
        peer.call(OTHER).result(PATIENCE)


def test_a_handler_may_submit_replace_itself_and_disconnect(server, client, peer):
    received = queue.Queue()
    client.serve(OTHER, received.put)

    def first(message):
        message.peer.send(OTHER, b"from the handler")
        server.serve(OTHER, lambda message: message.peer.disconnect())
        return b"first"

    server.serve(OTHER, first)
    assert peer.call(OTHER).result() == b"first"
    assert received.get().data == b"from the handler"
    with fails_with(errno.ECONNRESET, ConnectionResetError, in_doubt=True):
        peer.call(OTHER).result()


def test_a_pause_holds_messages_but_not_reads(server, peer, key):
    server.serve(OTHER, lambda message: message.peer.pause())
    peer.send(OTHER).result()
    call = peer.call(ECHO, b"held")
    assert peer.read(bytearray(8), key).result() == 8
    assert not call.done()
    server.peers()[0].resume()
    assert call.result() == b"held"


@pytest.mark.parametrize("method", [-1, 1 << 32])
def test_a_method_never_wraps(server, peer, method):
    with pytest.raises(ValueError, match="out of range"):
        peer.send(method)
    with pytest.raises(ValueError, match="out of range"):
        server.serve(method, print)
