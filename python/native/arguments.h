/* Converters for the format "O&" of PyArg_ParseTuple. No number wraps around. */
#ifndef FABRT_NATIVE_ARGUMENTS_H
#define FABRT_NATIVE_ARGUMENTS_H

#include "native.h"

int convert_u32(PyObject *object, void *number);
int convert_u64(PyObject *object, void *number);
/* Stores a pointer to the fabrt_key_t inside a bytes object. */
int convert_key(PyObject *object, void *key);
/* Converts seconds to milliseconds in a uint32_t, rounded up. None gives 0, for no timeout. */
int convert_timeout(PyObject *object, void *timeout_ms);

#endif
