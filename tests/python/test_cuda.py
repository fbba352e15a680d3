"""CUDA memory through DLPack. The driver is a stand-in, whose addresses fault if the CPU touches them."""

import ctypes as c
import os

import dlpack
import numpy as np
import pytest
from support import ECHO

SIZE = 1 << 16


class Gpu:
    def __init__(self, path):
        self.driver = c.CDLL(path)
        self.context = c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(self.context), 0)
        self.call("cuCtxPushCurrent_v2", self.context)
        self.address = c.c_uint64()
        self.call("cuMemAlloc_v2", c.byref(self.address), c.c_size_t(SIZE))

    def call(self, function, *arguments):
        assert getattr(self.driver, function)(*arguments) == 0

    def tensor(self, offset=0, size=SIZE):
        return dlpack.Producer(self.address.value, [size // 2], device=dlpack.CUDA, offset=offset, flags=0)

    def words(self):
        words = np.empty(SIZE // 8, np.uint64)
        self.call("cuMemcpyDtoH_v2", c.c_void_p(words.ctypes.data), self.address, c.c_size_t(SIZE))
        return words

    def close(self):
        self.call("cuMemFree_v2", self.address)
        self.call("cuCtxPopCurrent_v2", c.byref(self.context))
        self.call("cuDevicePrimaryCtxRelease_v2", 0)


@pytest.fixture
def gpu():
    if "CUDA_STANDIN" not in os.environ:
        pytest.skip("CUDA_STANDIN does not name the stand-in for libcuda.so.1")
    gpu = Gpu(os.environ["CUDA_STANDIN"])
    yield gpu
    gpu.close()


def test_a_registered_tensor_and_its_views_are_local_buffers(gpu, client, peer, key, remote):
    pool = gpu.tensor()
    with client.register(pool):
        peer.read(gpu.tensor(), key).result()
        peer.read_pages(gpu.tensor(4096, 8192), key, local=[1], remote=[100], page_size=4096).result()
        expected = remote[: SIZE // 8].copy()
        expected[1024:1536] = remote[51200:51712]
        assert np.array_equal(gpu.words(), expected)
        peer.write(gpu.tensor(8192, 8), key).result()
        assert remote[0] == 51200 and pool.deletions == 0
    assert pool.deletions == 1 and client.stats()["bytes.staged"] > SIZE


def test_peers_write_and_read_a_registered_tensor(gpu, server, peer):
    data, back = np.arange(SIZE // 8, dtype=np.uint64), np.empty(SIZE // 8, np.uint64)
    with server.register(gpu.tensor(), read=True, write=True) as region:
        peer.read(back, region.key, after=peer.write(data, region.key)).result()
    assert np.array_equal(gpu.words(), data) and np.array_equal(back, data)


def test_the_cpu_never_touches_device_memory(gpu, server, client, peer, key):
    def assert_refused(buffer):
        with pytest.raises(ValueError, match="register it first"):
            peer.write(buffer, key)

    assert_refused(gpu.tensor())
    with server.register(gpu.tensor()) as of_another_runtime:
        assert_refused(of_another_runtime)
    with client.register(gpu.tensor(0, 4096)) as region:
        part = region.part(0, 8)
        assert_refused(gpu.tensor(4090, 8))
        for use in (bytes, lambda data: peer.send(ECHO, data)):
            with pytest.raises(ValueError, match="device memory"):
                use(part)
    assert_refused(part)
