"""Regions, windows, keys and allocations."""

import errno
import gc
import os
import pickle
import weakref

import numpy as np
import pytest
from support import can_resize, fails_with

import fabrt


def test_a_key_is_bytes_like_and_pickles_but_is_not_printed(peer, key):
    copies = [fabrt.Key(bytes(key)), fabrt.Key(memoryview(key)), pickle.loads(pickle.dumps(key))]
    assert all(type(copy) is fabrt.Key and copy == key for copy in copies) and len({*copies}) == 1
    assert peer.load(copies[2], 8).result() == 1
    assert repr(key) == str(key) == "<fabrt.Key>"


@pytest.mark.parametrize("right", ["read", "write", "atomic", None])
def test_a_key_has_only_the_rights_that_it_was_given(server, peer, remote, right):
    key = server.register(remote, **({right: True} if right else {})).key
    attempts = {"read": peer.read(bytearray(8), key), "write": peer.write(b"x", key), "atomic": peer.add(key)}
    for name, attempt in attempts.items():
        assert attempt.exception() is None if name == right else isinstance(attempt.exception(), PermissionError)


def test_a_region_keeps_its_buffer_when_every_reference_is_dropped(server, peer):
    key = server.register(np.full(1 << 20, 5, np.uint8), read=True).key
    gc.collect()
    assert peer.read(out := bytearray(1 << 20), key).result() and out == b"\5" * (1 << 20)


def test_after_close_no_peer_touches_the_memory_and_the_buffer_is_free(server, peer):
    data = bytearray(8)
    region = server.register(data, write=True)
    window = region.window(0, 4, write=True)
    assert not can_resize(data)
    assert region.close() is region.close()
    region.close().result()
    assert can_resize(data)
    for key in (region.key, window.key):
        with fails_with(errno.EACCES, PermissionError):
            peer.write(b"x", key).result()
    assert data == bytes(8)
    for use in (lambda: region.window(0, 1), lambda: window.part(0, 1), window.close, lambda: server.register(window)):
        with fails_with(errno.ENOENT):
            use()


def test_a_window_has_its_own_range_rights_and_end(server, peer, remote):
    region = server.register(remote)
    with region.window(64, 32).window(8, 16, read=True) as window:
        assert (region.size, window.size) == (remote.nbytes, 16)
        peer.read(out := np.empty(2, np.uint64), window.key).result()
        assert list(out) == [9, 10] and bytes(window.part(8, 1)) == b"\x0a"
        with fails_with(errno.ERANGE):
            peer.read(out, window.key, offset=8).result()
    with fails_with(errno.EACCES):
        peer.read(out, window.key).result()
    with fails_with(errno.ERANGE, ValueError):
        region.window(remote.nbytes, 1)


def test_a_region_or_a_part_of_one_is_a_local_buffer(client, peer, key):
    pool = np.zeros(4, np.uint64)
    region = client.register(pool, rails=[0])
    peer.read(region, key, offset=8).result()
    peer.read(region.part(8, 8), key, offset=800).result()
    assert list(pool) == [1, 100, 3, 4]
    for offset, size in ((33, 0), (8, 25), (2**64 - 1, 2)):
        with fails_with(errno.ERANGE, ValueError):
            region.part(offset, size)
    with fails_with(errno.EINVAL, ValueError):
        client.register(pool, rails=[63])


def test_a_close_waits_for_a_transfer_of_the_region(client, peer, key, gate):
    data = bytearray(8)
    region = client.register(data)
    read = peer.read(region, key, offset=8, after=gate.operation)
    closing = region.close()
    peer.ping().result()
    assert not closing.done() and not closing.cancel()
    gate.open()
    closing.result()
    read.result()
    assert data[0] == 1 and can_resize(data)


def test_an_array_over_an_allocation_is_transferred_as_a_part_of_that_region(client, peer, key, gate):
    allocations = [client.alloc(4096) for _ in range(3)]
    first, second, third = (np.frombuffer(allocation, np.uint64) for allocation in allocations)
    inner = client.register(third[2:4])
    reads = [
        peer.read(first[2:3], key, offset=8, after=gate.operation),
        peer.read_pages(second[1:], key, local=[1], remote=[1], page_size=8, after=gate.operation),
        peer.read(third[2:3], key, offset=8, after=gate.operation),
    ]
    closings = [region.close() for region in (*allocations[:2], inner)]
    peer.ping().result()
    assert not any(closing.done() for closing in closings)
    gate.open()
    for operation in closings + reads:
        operation.result()
    assert [list(words.nonzero()[0]) for words in (first, second, third)] == [[2]] * 3


def test_an_allocation_is_a_region_and_a_buffer(server, client, peer):
    theirs, ours = server.alloc(8192, read=True, write=True, atomic=True), client.alloc(4096)
    words = np.frombuffer(theirs, np.uint64)
    assert isinstance(theirs, fabrt.Region) and len(theirs) == 8192 and not words.any()
    words[1] = 41
    assert peer.add(theirs.key, 8).result() == 41
    peer.read(np.frombuffer(ours, np.uint8)[16:32], theirs.key).result()
    peer.write(ours, theirs.key, offset=4096).result()
    assert list(words.nonzero()[0]) == [1, 512 + 3] and words[1] == words[515] == 42


def mappings():
    with open("/proc/self/maps") as maps:
        return sum("memfd:" in line for line in maps)


@pytest.mark.parametrize(
    "view", [lambda buffer: np.frombuffer(buffer, "u1"), lambda buffer: np.ndarray(9, "u1", buffer)]
)
def test_a_view_of_an_allocation_outlives_the_region_and_the_runtime(view):
    gc.collect()
    before = mappings()
    with fabrt.Runtime() as runtime:
        regions = [runtime.alloc(1 << 20), runtime.alloc(1 << 20)]
        views = [view(region) for region in regions]
        views[0][0] = views[1][0] = 1
        regions[0].close().result()
    gone = weakref.ref(regions[0])
    del regions, runtime
    gc.collect()
    for each in views:
        each += 1
    assert [list(each[:2]) for each in views] == [[2, 1], [2, 1]]
    del views, each
    assert gone() is None and mappings() <= before


def test_a_closed_allocation_is_still_a_local_buffer(client, peer, key):
    region = client.alloc(8)
    region.close().result()
    peer.read(region, key, offset=8).result()
    assert bytes(region)[0] == 1


def test_a_dmabuf_is_reached_through_its_region(client, peer, key, tmp_path):
    fd = os.open(tmp_path / "stands in for a dmabuf", os.O_RDWR | os.O_CREAT)
    os.truncate(fd, 8192)
    memory = fabrt.dmabuf(fd, 4096, offset=4096)
    with pytest.raises(ValueError, match="register it first"):
        peer.read(memory, key)
    region = client.register(memory)
    peer.read(region.part(16, 8), key, offset=24).result()
    assert os.pread(fd, 2, 4096 + 16) == b"\3\0"
    with pytest.raises(ValueError, match="register it first"):
        peer.read(fabrt.dmabuf(fd, 4096), key)
    os.close(fd)


def test_raw_memory_holds_its_owner(peer, key):
    array = np.zeros(2, np.uint64)
    memory, owner = fabrt.raw_memory(array.ctypes.data, array.nbytes, owner=array), weakref.ref(array)
    del array
    peer.read(memory, key, offset=8).result()
    assert list(owner()) == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        peer.read(fabrt.raw_memory(owner().ctypes.data, 8, readonly=True), key)
