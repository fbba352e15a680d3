/* The type Memory: contiguous bytes that stay where they are for as long as the object lives.
 *
 * A Memory never changes, and has no method that releases it. So whatever holds a reference to one
 * may pass its address to libfabrt. The garbage collector does not track the type, and therefore
 * never clears an object whose memory is borrowed. */
#ifndef FABRT_NATIVE_MEMORY_H
#define FABRT_NATIVE_MEMORY_H

#include "dlpack.h"

struct memory {
	PyObject ob_base;
	struct extent extent;
	/* The Memory that this one is a part of, or NULL. Only a whole has the fields below. */
	struct memory *whole;
	Py_buffer view;
	struct tensor tensor;
	PyObject *guard;
	bool owns_mapping;
	int dmabuf_fd;
	uint64_t dmabuf_offset;
};

extern PyTypeObject *memory_type;
extern PyType_Spec memory_spec;
extern PyMethodDef memory_functions[];

/* Returns a Memory without any bytes. */
struct memory *memory_new(void);
/* The range must be valid. Runs no Python code. */
PyObject *memory_new_part(struct memory *of, size_t offset, size_t len);

static inline struct memory *memory_whole(struct memory *memory)
{
	return memory->whole ? memory->whole : memory;
}

static inline void *as_pointer(uintptr_t addr)
{
	return (void *)addr; /* NOLINT(performance-no-int-to-ptr) */
}

/* Each of these raises an exception if it returns false. */
bool memory_check_writable(const struct memory *memory);
bool memory_check_range(const struct memory *memory, uint64_t offset, uint64_t len);

#endif
