"""Writes, reads, vectors, pages, strided requests and atomics."""

import array
import errno

import numpy as np
import pytest
from support import fails_with

import fabrt
from fabrt import Atomic, Layout


@pytest.mark.parametrize("words", [0, 1, 1 << 16])
def test_a_write_and_a_read_move_their_bytes(peer, key, remote, words):
    data, back = np.full(words, 7, np.uint64), np.zeros(words + 2, np.uint64)
    write = peer.write(data, key, offset=16)
    assert write.result() == data.nbytes
    assert (write.elapsed is not None) == (data.nbytes >= 1 << 16)
    peer.read(back, key, offset=8).result()
    assert list(back) == [1, *data, words + 2]


def test_a_vector_has_its_own_key_and_offset_for_each_segment(server, peer, key, remote):
    other = bytearray(4)
    other_key = server.register(other, read=True, write=True).key
    assert peer.writev([(b"ab", other_key, 1), (np.uint64([99]), key, 8)], high_pps=True).result() == 10
    assert (other, remote[1]) == (b"\0ab\0", 99)
    first, second = bytearray(2), bytearray(1)
    peer.readv(iter([(first, other_key, 1), (second, key, 8)])).result()
    assert (first, second) == (b"ab", b"c")
    assert peer.readv([]).result() == 0


INDEX_FORMS = {
    "list": list,
    "iterator": iter,
    "array": lambda ids: array.array("I", ids),
    "strided": lambda ids: np.repeat(ids, 2)[::2],
    "reversed": lambda ids: np.array(ids[::-1])[::-1],
    **{name: lambda ids, name=name: np.array(ids, name) for name in ("i8", "u8", "i4", "u4", "i2", "u1", ">i4")},
}


@pytest.mark.parametrize("form", INDEX_FORMS.values(), ids=INDEX_FORMS)
def test_indexes_are_arrays_or_sequences(peer, key, remote, form):
    pool = np.zeros((4, 8), np.uint64)
    peer.read_pages(pool, key, local=form([3, 0]), remote=form([5, 100]), page_size=64).result()
    assert np.array_equal(pool[[3, 0]], remote.reshape(-1, 8)[[5, 100]]) and not pool[1:3].any()


def test_pages_have_strides_and_an_offset(peer, key, remote):
    pool = np.uint64([[101, 0], [102, 0], [103, 0]]).ravel()[:-1]
    pages = {"local": [2, 0], "remote": range(2), "page_size": 8, "local_stride": 16, "remote_stride": 24}
    assert peer.write_pages(pool, key, offset=8, **pages).result() == 16
    assert list(remote[:6]) == [0, 103, 2, 3, 101, 5]
    assert peer.write_pages(pool, key, local=[], remote=np.array([]), page_size=8).result() == 0


def test_indexes_may_change_after_the_submission(peer, key, gate):
    pool, local, theirs = np.zeros(4, np.uint64), np.uint32([1, 2]), [7, 9]
    read = peer.read_pages(pool, key, local=local, remote=theirs, page_size=8, after=gate.operation)
    local[:] = 1 << 31
    theirs.clear()
    gate.open()
    read.result()
    assert list(pool) == [0, 7, 9, 0]


def test_an_index_that_changes_its_list_does_no_harm(peer, key):
    class Clears:
        def __index__(self):
            local.clear()
            return 0

    pool, local = np.zeros(3, np.uint64), [Clears(), 1, 2]
    peer.read_pages(pool, key, local=local, remote=[4, 5, 6], page_size=8).result()
    assert list(pool) == [4, 5, 6]


NO_INDEXES = [[-1], [1 << 32], [1 << 64], np.int32([-1]), np.int64([-1]), np.int8([-1]), np.uint64([1 << 32])]


@pytest.mark.parametrize("side", ["local", "remote"])
def test_an_index_never_wraps(peer, key, side):
    for indexes in NO_INDEXES:
        with pytest.raises(ValueError, match="out of range"):
            peer.read_pages(bytearray(64), key, page_size=8, **{"local": [0], "remote": [0], side: indexes})


def test_a_local_page_outside_the_pool_is_refused(peer, key):
    for pages in (
        {"local": [8], "page_size": 8},
        {"local": [0], "page_size": 65},
        {"local": [2], "page_size": 8, "local_stride": 29},
        {"local": [2], "page_size": 8, "local_stride": 1 << 63},
    ):
        for transfer in (peer.read_pages, peer.write_pages):
            with fails_with(errno.ERANGE, ValueError):
                transfer(bytearray(64), key, remote=[0], **pages)


def test_a_remote_page_outside_the_region_is_refused(peer, key, remote):
    with fails_with(errno.ERANGE, ValueError):
        peer.read_pages(bytearray(8), key, local=[0], remote=[remote.size], page_size=8).result()


def test_malformed_pages_are_refused(peer, key):
    for kind, changes in [
        (TypeError, {"local": [0.0]}),
        (TypeError, {"local": np.float32([0])}),
        (TypeError, {"local": [True]}),
        (TypeError, {"local": {0}}),
        (TypeError, {"local": np.array([True])}),
        (ValueError, {"local": np.int64([[0]])}),
        (ValueError, {"local": [0, 1]}),
        (ValueError, {"page_size": 0}),
        (ValueError, {"local_stride": 0}),
        (ValueError, {"local_stride": 4}),
        (ValueError, {"offset": -8}),
    ]:
        with pytest.raises(kind):
            peer.read_pages(bytearray(64), key, **{"local": [0], "remote": [0], "page_size": 8, **changes})
    with pytest.raises(TypeError, match="Layout"):
        peer.read_strided([(bytearray(64), key, 0)], local=[0], remote=[0], slice_size=8)


def test_a_strided_request_moves_some_heads_of_each_token(server, peer):
    theirs = np.arange(3 * 5 * 4 * 6, dtype=np.uint16).reshape(3, 5, 4, 6)  # Layer, page, token and head.
    ours = np.zeros((3, 4, 4, 2), np.uint16)
    keys = [server.register(layer, read=True, write=True).key for layer in theirs]
    layers = [(pool, key, 8) for pool, key in zip(ours, keys, strict=True)]
    shape = {"local": Layout([3, 1]), "remote": Layout([0, 4], slice_stride=12), "slice_size": 4, "slice_count": 4}
    assert peer.read_strided(layers, **shape).result() == 3 * 2 * 4 * 4
    assert np.array_equal(ours[:, [3, 1]], theirs[:, [0, 4], :, 4:])
    expected = theirs.copy()
    expected[:, [0, 4], :, 4:] = ours[...] = 7
    peer.write_strided(layers, **shape).result()
    assert np.array_equal(theirs, expected)


def test_every_layer_and_slice_must_fit(peer, key):
    shape = {"remote": Layout([0]), "slice_size": 4, "slice_count": 4}
    with fails_with(errno.ERANGE, ValueError):
        peer.read_strided([(bytearray(32), key, 0), (bytearray(31), key, 0)], local=Layout([1]), **shape)
    with fails_with(errno.ERANGE, ValueError):
        peer.read_strided([(bytearray(32), key, 0)], local=Layout([0], 4, 10), **shape)


def test_an_atomic_returns_the_old_value(peer, key, remote):
    steps = [
        (peer.add(key, offset=80, value=5), 10),
        (peer.add(key, 80, -16), 15),
        (peer.atomic(Atomic.MAX, key, 80, 3), 2**64 - 1),
        (peer.atomic(Atomic.MIN, key, 80, -2), 3),
        (peer.atomic(Atomic.UMIN, key, 80, 12), 2**64 - 2),
        (peer.atomic(Atomic.UMAX, key, 80, 14), 12),
        (peer.atomic(Atomic.AND, key, 80, 7), 14),
        (peer.atomic(Atomic.OR, key, 80, 3), 6),
        (peer.atomic(Atomic.XOR, key, 80, 9), 7),
        (peer.compare_swap(key, 80, expected=1, value=2), 14),
        (peer.compare_swap(key, 80, expected=14, value=2), 14),
        (peer.swap(key, 80, -1, width=4), 2),
        (peer.load(key, 80), 2**32 - 1),
    ]
    assert [operation.result() for operation, _ in steps] == [old for _, old in steps]


@pytest.mark.parametrize("arguments", [{"value": 1 << 64}, {"value": 1 << 32, "width": 4}, {"width": 2}])
def test_an_operand_never_wraps(peer, key, arguments):
    with pytest.raises(ValueError):
        peer.add(key, **arguments)


def test_a_key_must_be_a_key(peer):
    with pytest.raises(TypeError, match="fabrt.Key"):
        peer.write(b"x", b"short")
    with pytest.raises(ValueError, match="48 bytes"):
        fabrt.Key(b"short")
