/* The type Registration: a region or a window. The runtime holds each open region, and the region
 * holds its Memory, until libfabrt has let go of that memory. */
#ifndef FABRT_NATIVE_REGISTRATION_H
#define FABRT_NATIVE_REGISTRATION_H

#include "core.h"
#include "memory.h"

extern PyTypeObject *registration_type;
extern PyType_Spec registration_spec;

/* Methods of Core. */
PyObject *core_register(PyObject *self, PyObject *args);
PyObject *core_alloc(PyObject *self, PyObject *args);

/* Finds how libfabrt knows @memory. Fails for device memory that is not registered, which libfabrt
 * would take for host memory. Runs no Python code. */
int registrations_locate(struct core *core, struct memory *memory, fabrt_mem_t *mem, void **addr);

/* Returns the memory of all regions, after fabrt_close. */
void registrations_release(struct core *core);

#endif
