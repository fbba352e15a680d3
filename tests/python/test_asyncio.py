"""Awaiting operations, and `async def` handlers, in asyncio's loop and in uvloop's."""

import asyncio
import errno
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import uvloop
from support import ECHO, OTHER, can_resize, eventually, fails_with

import fabrt


@pytest.fixture(params=[asyncio, uvloop], ids=["asyncio", "uvloop"])
def run(request):
    def run_in_new_loop(coroutine):
        with asyncio.Runner(loop_factory=request.param.new_event_loop) as runner:
            return runner.run(coroutine)

    return run_in_new_loop


async def result_of(operation):
    return await operation


def test_operations_can_be_awaited_and_gathered(run, peer, key, remote):
    async def main():
        out = np.empty(8, np.uint64)
        read = peer.read(out, key, offset=0, timeout=60.0)
        assert await read == await read == read.result() == 64
        assert list(out) == list(remote[:8])
        words = [b"%d" % number for number in range(300)]
        assert await asyncio.gather(*(peer.call(ECHO, word) for word in words)) == words
        with fails_with(errno.ENOSYS):
            await peer.call(OTHER)

    run(main())


def test_an_async_handler_runs_in_the_loop_that_set_it(run, server, peer):
    async def main():
        second_has_arrived = asyncio.Event()

        async def handler(message):
            if message.data == b"first":
                await second_has_arrived.wait()
            second_has_arrived.set()
            return b"%d" % id(asyncio.get_running_loop())

        server.serve(OTHER, handler)
        replies = await asyncio.gather(peer.call(OTHER, b"first"), peer.call(OTHER, b"second"))
        assert replies == [b"%d" % id(asyncio.get_running_loop())] * 2

    run(main())


def test_calls_fail_when_the_loop_of_their_handler_ends(run, server, peer):
    async def main():
        has_started = asyncio.Event()

        async def handler(message):
            has_started.set()
            await asyncio.Future()

        server.serve(OTHER, handler)
        call = peer.call(OTHER)
        await has_started.wait()
        return call

    assert "cancelled" in str(run(main()).exception())
    assert "loop is closed" in str(peer.call(OTHER).exception())


def test_a_call_fails_if_the_loop_closes_before_its_handler_starts(server, peer):
    async def handler(message):
        pass

    loop = asyncio.new_event_loop()
    server.serve(OTHER, handler, loop=loop)
    call = peer.call(OTHER)
    peer.ping().result()
    loop.close()
    assert "loop is closed" in str(call.exception())


def test_cancelling_a_task_cancels_its_operation_and_then_returns_the_buffer(run, peer, key, gate):
    data = bytearray(8)

    async def main():
        read = peer.read(data, key, after=gate.operation)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(read, 0.01)
        with fails_with(errno.ECANCELED):
            await read

    run(main())
    assert can_resize(data)


def test_a_buffer_stays_borrowed_after_its_task_and_loop_are_gone(run, server, peer, key):
    """A write whose notification has been sent cannot be withdrawn until the listener returns."""
    data, has_arrived, may_return = bytearray(8), threading.Event(), threading.Event()
    server.on_event(lambda event: event.kind == fabrt.EventKind.NOTIFY and (has_arrived.set(), may_return.wait()))

    async def main():
        task = asyncio.create_task(result_of(peer.write(data, key, notify=1)))
        await asyncio.to_thread(has_arrived.wait)
        task.cancel()

    try:
        run(main())
        gc.collect()
        assert not can_resize(data)
    finally:
        may_return.set()
    eventually(lambda: can_resize(data))


def test_several_loops_and_a_thread_share_a_peer_and_an_operation(run, peer, gate):
    shared = peer.call(ECHO, b"shared", after=gate.operation)
    all_wait = threading.Barrier(3, action=gate.open)

    async def main(word):
        task = asyncio.create_task(result_of(shared))
        for _ in range(50):
            assert await peer.call(ECHO, word) == word
        all_wait.wait()
        return await task

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(run, main(word)) for word in (b"a", b"b", b"c")]
        assert shared.result() == b"shared"
    assert [result.result() for result in results] == [b"shared"] * 3


def test_a_loop_that_has_closed_leaves_no_fd(run, peer):
    run(result_of(peer.ping()))
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(10):
        run(result_of(peer.ping()))
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_async_with_closes_a_region_and_a_runtime(run):
    async def main():
        data = bytearray(8)
        async with fabrt.Runtime() as runtime:
            async with runtime.register(data):
                assert not can_resize(data)
            assert can_resize(data)
            timer = runtime.sleep(1000)
        assert runtime.closed and timer.done()

    run(main())
