"""Where memory may come from, and how long it is borrowed."""

import array
import ctypes
import gc
import mmap
import weakref

import dlpack
import numpy as np
import pytest
from support import ECHO, can_resize, eventually

BUFFERS = {
    "bytearray": lambda: bytearray(16),
    "memoryview": lambda: memoryview(bytearray(32))[8:24],
    "array": lambda: array.array("d", [0, 0]),
    "mmap": lambda: mmap.mmap(-1, 16),
    "ctypes": lambda: (ctypes.c_int * 4)(),
    "numpy": lambda: np.zeros((2, 4), np.float16),
    "scalar": lambda: np.zeros((), np.complex128),
    "dates": lambda: np.zeros(2, "datetime64[s]"),
    "records": lambda: np.zeros(2, [("Offset", "u4"), ("Page", "u4")]),
}


@pytest.mark.parametrize("make", BUFFERS.values(), ids=BUFFERS)
def test_a_buffer_is_used_in_place(server, peer, key, remote, make):
    buffer = make()
    assert peer.read(buffer, key, offset=8).result() == 16
    assert (buffer.tobytes() if isinstance(buffer, np.ndarray) else bytes(buffer)) == remote[1:3].tobytes()
    own_key = server.register(buffer, write=True).key
    peer.write(bytes(range(16)), own_key).result()
    assert peer.call(ECHO, buffer).result() == bytes(range(16))


def test_a_write_takes_no_copy(peer, key, remote, gate):
    data = np.uint64([1])
    write = peer.write(data, key, after=gate.operation)
    data[0] = 2
    gate.open()
    write.result()
    assert remote[0] == 2


@pytest.mark.parametrize("buffer", [bytes(8), np.frombuffer(bytes(8)), memoryview(bytearray(8)).toreadonly()])
def test_a_read_only_buffer_is_refused_where_it_would_be_written(client, peer, key, buffer):
    region = client.register(buffer, read=True)
    assert peer.write(buffer, key).result() == 8
    for use in (
        lambda: peer.read(buffer, key),
        lambda: peer.read(region, key),
        lambda: peer.readv([(bytearray(8), key, 0), (buffer, key, 0)]),
        lambda: peer.read_pages(buffer, key, local=[0], remote=[0], page_size=8),
        lambda: client.register(buffer, write=True),
        lambda: client.register(buffer, atomic=True),
        lambda: region.window(0, 8).window(0, 8, write=True),
    ):
        with pytest.raises(ValueError, match="read-only"):
            use()


@pytest.mark.parametrize(
    ("buffer", "reason"),
    [
        (np.zeros(8)[::2], "contiguous"),
        (np.zeros(8)[::-1], "contiguous"),
        (np.zeros((2, 3)).T, "contiguous"),
        (memoryview(bytearray(8))[::2], "contiguous"),
        (np.array([None]), "objects"),
        (memoryview(np.array([None])), "objects"),
        (np.zeros(1, [("a", "u8"), ("b", "O")]), "objects"),
        ((ctypes.py_object * 1)(), "objects"),
        ((ctypes.c_char_p * 1)(), "pointers"),
    ],
)
def test_an_unsuitable_buffer_is_refused(client, peer, key, buffer, reason):
    for use in (client.register, lambda into: peer.read(into, key), lambda data: peer.write(data, key)):
        with pytest.raises(ValueError, match=reason):
            use(buffer)


@pytest.mark.parametrize("thing", ["text", 0x1000, None, [1, 2]])
def test_what_has_no_memory_is_refused(peer, key, thing):
    with pytest.raises(TypeError):
        peer.write(thing, key)


def test_a_buffer_cannot_be_resized_until_its_operation_has_ended(peer, key, gate):
    data, under_array, mapping, owner = bytearray(8), bytearray(8), mmap.mmap(-1, 8), np.zeros(2)
    buffers = [data, np.ndarray(1, "u8", under_array), mapping, owner[1:]]
    read = peer.readv([(buffer, key, 0) for buffer in buffers], after=gate.operation)
    del buffers
    assert not can_resize(data) and not can_resize(under_array)
    with pytest.raises(BufferError):
        mapping.close()
    with pytest.raises(ValueError, match="cannot resize"):
        owner.resize(1 << 20, refcheck=False)
    gate.open()
    read.result()
    assert can_resize(data) and can_resize(under_array)
    mapping.close()
    owner.resize(1 << 20, refcheck=False)


def test_a_buffer_outlives_every_reference_until_its_operation_has_ended(peer, key, remote, gate):
    data = np.full(1 << 16, 9, np.uint64)
    alive = weakref.ref(data)
    peer.write(data, key, after=gate.operation)
    del data
    gc.collect()
    assert alive() is not None
    gate.open()
    eventually(lambda: alive() is None)
    assert (remote[: 1 << 16] == 9).all()


def test_a_finalizer_of_a_buffer_may_use_the_runtime(client, peer, key):
    calls = []

    class Noisy(bytearray):
        def __del__(self):
            calls.append(peer.call(ECHO, b"from __del__"))
            client.register(bytearray(8)).close()

    for _ in range(20):
        peer.write(Noisy(8), key)
        peer.write(Noisy(8), key).result()
    eventually(lambda: len(calls) == 40)
    assert {call.result() for call in calls} == {b"from __del__"}


@pytest.mark.parametrize("flags", [None, 0], ids=["unversioned", "versioned"])
def test_a_dlpack_tensor_is_deleted_once_when_its_operation_has_ended(peer, key, gate, flags):
    words = np.zeros(4, np.uint64)
    tensor = dlpack.Producer(words.ctypes.data, [2, 1, 4], strides=[4, 99, 1], offset=8, flags=flags)
    read = peer.read(tensor, key, offset=8, after=gate.operation)
    assert tensor.deletions == 0
    gate.open()
    assert read.result() == 16
    assert (list(words), tensor.deletions) == ([0, 1, 2, 0], 1)


def test_a_dlpack_tensor_is_deleted_when_its_operation_is_refused(peer, key):
    words = np.zeros(1, np.uint64)
    tensor = dlpack.Producer(words.ctypes.data, [4], flags=dlpack.READ_ONLY)
    with pytest.raises(ValueError, match="read-only"):
        peer.read(tensor, key)
    assert tensor.deletions == 1


@pytest.mark.parametrize(
    ("properties", "reason"),
    [
        ({"strides": [2]}, "contiguous"),
        ({"device": dlpack.ROCM}, "neither"),
        ({"device": dlpack.CUDA}, "register it first"),
        ({"flags": dlpack.IS_COPIED}, "copy"),
        ({"flags": 0, "major": 2}, "version"),
        ({"shape": [-1]}, "shape"),
        ({"shape": [1 << 62, 4]}, "shape"),
        ({"address": None}, "no memory"),
    ],
)
def test_an_unsuitable_dlpack_tensor_is_refused(peer, key, properties, reason):
    with pytest.raises(ValueError, match=reason):
        peer.read(dlpack.Producer(**{"address": 0x1000, "shape": [4], **properties}), key)
