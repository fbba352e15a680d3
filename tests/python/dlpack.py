"""A producer of DLPack tensors at any address, which counts the calls of their deleters."""

import ctypes as c

CPU, CUDA, ROCM = 1, 2, 10
BFLOAT16 = (4, 16)
READ_ONLY, IS_COPIED = 1, 2

Deleter = c.CFUNCTYPE(None, c.c_void_p)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


class Managed(c.Structure):
    _fields_ = [("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter)]


class Versioned(c.Structure):
    _fields_ = [
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


def _numbers(values):
    return values and (c.c_int64 * len(values))(*values)


class Producer:
    """With `flags`, it has DLPack 1.0, and otherwise the earlier form. Its elements are bfloat16."""

    def __init__(self, address, shape, *, strides=None, device=CPU, offset=0, flags=None, major=1):
        self.deletions = 0
        self.is_versioned = flags is not None
        tensor = Tensor(address, device, 0, len(shape), *BFLOAT16, 1, _numbers(shape), _numbers(strides), offset)
        deleter = Deleter(self._delete)
        self.managed = (
            Versioned(major, 0, None, deleter, flags, tensor) if self.is_versioned else Managed(tensor, None, deleter)
        )

    def _delete(self, managed):
        self.deletions += 1

    def __dlpack__(self, **options):
        if options and not self.is_versioned:
            raise TypeError("unexpected keyword argument")
        return new_capsule(c.addressof(self.managed), b"dltensor_versioned" if options else b"dltensor", None)
