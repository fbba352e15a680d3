"""Closing and dropping a runtime, with work in flight and from awkward places."""

import errno
import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ECHO, OTHER, can_resize, eventually, fails_with

import fabrt
from fabrt import _native


def test_a_close_ends_every_operation_and_returns_every_buffer(client, peer, key, gate):
    borrowed, registered = bytearray(8), bytearray(8)
    read, region = peer.read(borrowed, key, after=gate.operation), client.register(registered)
    client.close()
    client.close()
    assert client.closed and can_resize(borrowed) and can_resize(registered) and region.size == 8
    with fails_with(errno.ECANCELED):
        read.result(0)


def test_every_use_after_close_is_an_error(client, peer, key):
    region, timer = client.register(bytearray(8)), client.sleep(1000)
    client.close()
    for use in (
        lambda: client.listen("127.0.0.1:0"),
        lambda: client.unlisten(1),
        lambda: client.connect("127.0.0.1:1"),
        lambda: client.register(bytearray(8)),
        lambda: client.alloc(8),
        lambda: client.serve(ECHO, print),
        lambda: client.on_event(print),
        lambda: client.sleep(0),
        lambda: peer.call(ECHO),
        lambda: peer.write(b"x", key),
        lambda: peer.write_pages(b"x", key, local=[0], remote=[0], page_size=1),
        lambda: peer.add(key),
        lambda: peer.watch(1),
        lambda: peer.address,
        lambda: region.window(0, 1),
        lambda: region.part(0, 1),
        *(client.peers, client.stats, client.topology, client.drain, region.close),
        *(peer.ping, peer.flush, peer.pause, peer.resume, peer.describe, peer.stats),
    ):
        with fails_with(errno.ESHUTDOWN):
            use()
    assert not timer.cancel()


def test_an_argument_may_close_the_runtime_while_it_is_converted(client, peer, key):
    class Closes:
        def __float__(self):
            client.close()
            return 1.0

    with fails_with(errno.ESHUTDOWN):
        peer.write(b"x", key, timeout=Closes())


def test_a_handler_may_close_its_runtime(server, peer):
    server.serve(OTHER, lambda message: server.close())
    peer.send(OTHER).exception()
    assert server.closed
    eventually(lambda: peer.ping().exception())


def test_a_listener_may_use_the_runtime_while_it_closes(server, peer):
    seen = []

    def listener(event):
        seen.append((event.kind, event.peer.address))
        with fails_with(errno.ESHUTDOWN):
            server.alloc(8)
        server.close()
        seen.append("survived")

    peer.call(ECHO).result()
    server.on_event(listener)
    server.close()
    assert seen[0][0] == fabrt.EventKind.PEER_DOWN and seen[1:] == ["survived"]


def test_a_close_may_race_with_other_threads(address, key):
    def work(client, peer, has_begun):
        with pytest.raises(fabrt.Error) as caught:
            while True:
                with client.register(bytearray(1 << 16)) as region:
                    peer.read(region, key).result()
                    client.stats()
                has_begun.set()
        return caught.value.errno

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            with fabrt.Runtime() as client:
                peer, has_begun = client.connect(address), threading.Event()
                workers = [pool.submit(work, client, peer, has_begun) for _ in range(4)]
                has_begun.wait()
            assert {worker.result() for worker in workers} <= {errno.ECANCELED, errno.ESHUTDOWN}


def test_a_peer_or_an_operation_keeps_its_runtime_open(address):
    with pytest.warns(ResourceWarning):
        call = fabrt.Runtime().connect(address).call(ECHO, b"x")
        gc.collect()
        assert call.result() == b"x"
        del call


def threads_and_fds():
    return {*os.listdir("/proc/self/task")}, len(os.listdir("/proc/self/fd"))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_runtime_closes_with_work_in_flight_and_leaves_nothing(server, peer, address, key):
    async def refers_to_its_runtime(message, runtime):
        pass

    peer.ping().result()
    gc.collect()
    threads, fds = threads_and_fds()
    runtime, data = fabrt.Runtime(), bytearray(8)
    runtime.serve(OTHER, lambda message, runtime=runtime: refers_to_its_runtime(message, runtime))
    runtime.connect(f"127.0.0.1:{runtime.listen('127.0.0.1:0')}").call(OTHER).result()
    runtime.connect(address).read(data, key, after=runtime.sleep(1000))
    runtime.register(data)
    alive = weakref.ref(runtime)
    del runtime
    eventually(lambda: gc.collect() is not None and alive() is None and can_resize(data))
    eventually(lambda: threads_and_fds()[0] <= threads and threads_and_fds()[1] <= fds)


def test_the_extension_module_has_no_object_that_is_half_made(client):
    for kind in (_native.Ticket, _native.Registration, _native.Core, fabrt.Memory, fabrt.Allocation):
        with pytest.raises(TypeError):
            kind()
        with pytest.raises(TypeError):
            object.__new__(kind)
    client.sleep(0).result()
    with fails_with(errno.EBUSY):
        client._core.dispatch(print, print, print)
