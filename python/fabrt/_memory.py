"""Finds the memory of a Python object, and keeps it from moving.

The package depends on neither numpy nor torch. It looks for them only if the program has imported them.
"""

import sys
import weakref
from array import array
from collections.abc import Iterable
from mmap import mmap
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from . import _native
from ._native import Memory

if TYPE_CHECKING:
    _Array: TypeAlias = array[Any]
else:
    _Array = array


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, Any]: ...


class SupportsMemory(Protocol):
    def __fabrt_memory__(self) -> Memory: ...


Buffer: TypeAlias = bytes | bytearray | memoryview | _Array | mmap | SupportsBuffer | SupportsDLPack | SupportsMemory
"""Local memory: any C-contiguous object with the buffer protocol or DLPack, or a `Region`."""

Indexes: TypeAlias = Iterable[int] | SupportsDLPack
"""Page numbers: a sequence, or a one-dimensional array or tensor of integers."""

_KINDS = {"host": 1, "cuda": 2, "gaudi": 3}


def raw_memory(
    address: int,
    size: int,
    *,
    kind: Literal["host", "cuda", "gaudi"] = "host",
    device: int = 0,
    readonly: bool = False,
    owner: object = None,
) -> Memory:
    """Return the memory at an address. This is the package's only unsafe function.

    The memory must stay valid for as long as the result lives. The result holds a reference to
    `owner`. `device` is the accelerator's ordinal, if its driver cannot tell that from the address.
    """
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    return _native.at_address(address, size, _KINDS[kind], device, readonly, owner)


def dmabuf(fd: int, size: int, *, offset: int = 0) -> Memory:
    """Return `size` bytes of a dmabuf, for `Runtime.register`. The caller may close `fd` afterwards."""
    return _native.in_dmabuf(fd, size, offset)


def _is_instance(source: object, module: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def _guard_of_array(source: Any) -> object:
    """Return what keeps the memory under a numpy array in place.

    A buffer export alone does not: `resize(refcheck=False)` ignores it, and `ndarray(buffer=...)`
    holds none on its base. But numpy never resizes an array that has a weak reference.
    """
    while _is_instance(source.base, "numpy", "ndarray"):
        source = source.base
    try:
        return weakref.ref(source) if source.base is None else memoryview(source.base)
    except TypeError:
        return None


def _borrow_array(source: Any) -> Memory:
    if source.dtype.hasobject:
        raise ValueError("the array holds objects or pointers")
    if source.dtype.kind not in "biufc":  # The buffer protocol has no format for dates or bfloat16.
        source = source.view(f"V{source.itemsize}")
    return _native.borrow(source, _guard_of_array(source))


def _borrow_tensor(tensor: Any) -> Memory:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        raise ValueError("the tensor's memory does not hold its values as they are")
    if not tensor.is_contiguous():
        raise ValueError("the tensor is not C-contiguous")
    tensor = tensor.detach()
    storage = tensor.untyped_storage()
    if tensor.is_cpu:
        # DLPack holds the storage, but `resize_` would still free its memory. torch refuses to
        # resize a storage that has been shown to numpy.
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
    if tensor.numel() and storage.nbytes() < (tensor.storage_offset() + tensor.numel()) * tensor.element_size():
        raise ValueError("the tensor's storage has been shrunk")
    return _native.borrow(torch.utils.dlpack.to_dlpack(tensor))


def _borrow_through_dlpack(source: Any) -> Memory:
    try:
        capsule = source.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        capsule = source.__dlpack__()
    return _native.borrow(capsule, source)


def memory_of(source: Buffer) -> Memory:
    """Borrow an object's memory without a copy, until the result is dropped."""
    if isinstance(source, bytes | bytearray):
        return _native.borrow(source)
    if isinstance(source, Memory):
        return source
    if _is_instance(source, "numpy", "ndarray"):
        return _borrow_array(source)
    if _is_instance(source, "torch", "Tensor"):
        return _borrow_tensor(source)
    if isinstance(source, memoryview) and _is_instance(source.obj, "numpy", "ndarray"):
        return _native.borrow(source, _guard_of_array(source.obj))
    if hasattr(source, "__fabrt_memory__"):
        return source.__fabrt_memory__()
    try:
        return _native.borrow(source)  # This comes first, since DLPack before 1.0 cannot say "read-only".
    except (TypeError, BufferError):
        if not hasattr(source, "__dlpack__"):
            raise
    return _borrow_through_dlpack(source)


def payload_of(source: Buffer) -> bytes | Memory:
    """Return the data of a message. It is copied in any case, so an array need not be contiguous."""
    if isinstance(source, bytes):
        return source
    view: Any = source
    if isinstance(source, memoryview) and not source.c_contiguous:
        return source.tobytes()
    if _is_instance(source, "numpy", "ndarray") and not view.flags.c_contiguous:
        return memory_of(view.copy())
    return memory_of(view.contiguous() if _is_instance(source, "torch", "Tensor") else source)


def indexes_of(source: Indexes) -> object:
    """Return the indexes as a buffer or an iterable. The extension module copies and checks them."""
    if isinstance(source, set | frozenset):
        raise TypeError("indexes are paired by their position, so they cannot be a set")
    tensor: Any = source
    return tensor.cpu().numpy() if _is_instance(source, "torch", "Tensor") else source
