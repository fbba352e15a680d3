/* What every file of the extension module fabrt._native begins with.
 *
 * The module owns memory safety: no call of its functions, in any order and from any thread, can
 * make libfabrt touch memory that is gone. The Python modules add the convenience.
 *
 * Two rules keep it free of deadlocks and of re-entrancy:
 *  - No code waits for the GIL, or runs Python code, while it holds libfabrt's lock.
 *  - A function converts all of its arguments, which may run Python code, before core_check. */
#ifndef FABRT_NATIVE_H
#define FABRT_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <fabrt/fabrt.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For a type that only this module can make instances of. */
#define SEALED_TYPE                                                                                \
	(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* The last step of a tp_dealloc. */
static inline void object_free(void *object)
{
	PyTypeObject *type = Py_TYPE((PyObject *)object);
	((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
	Py_DECREF(type);
}

/* Takes a reference, and returns the pointer without its type. */
static inline void *retain(void *object)
{
	return Py_XNewRef((PyObject *)object);
}

static inline void release(void *object)
{
	Py_XDECREF((PyObject *)object);
}

#endif
