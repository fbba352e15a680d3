/* Raises libfabrt's failures as the exceptions of fabrt._errors. */
#ifndef FABRT_NATIVE_ERRORS_H
#define FABRT_NATIVE_ERRORS_H

#include "native.h"

bool errors_init(void);

/* Each of these returns NULL. */
PyObject *raise_failure(int status, const char *detail, bool in_doubt);
/* For a function of libfabrt that has just failed on this thread. */
PyObject *raise_refusal(int status);
/* For a reply whose code is not 0. */
PyObject *raise_reply(uint32_t code, PyObject *data);

PyObject *none_or_refusal(int status);

#endif
