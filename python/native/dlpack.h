/* The consumer's side of DLPack, in its versioned and its earlier form. */
#ifndef FABRT_NATIVE_DLPACK_H
#define FABRT_NATIVE_DLPACK_H

#include "native.h"

/* A tensor that has been taken from its capsule. All zeros is no tensor. */
struct tensor {
	void *managed;
	bool is_versioned;
};

/* Where a stretch of memory is, and what may be done with it. */
struct extent {
	uintptr_t addr;
	size_t len;
	uint32_t kind; /* FABRT_MEM_*, but never FABRT_MEM_AUTO */
	int device;
	bool is_readonly;
};

/* Takes over the tensor of @capsule. On failure, the capsule keeps it. */
bool tensor_take(struct tensor *tensor, PyObject *capsule, struct extent *extent);
/* Runs the producer's deleter. */
void tensor_release(struct tensor *tensor);

#endif
