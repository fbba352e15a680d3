/* What the parts of libcuda.so.1 share. */
#pragma once

#include "core/queue.h"

enum {
	SUCCESS = 0,
	INVALID_VALUE = 1,
	OUT_OF_MEMORY = 2,
	NOT_INITIALIZED = 3,
	NO_DEVICE = 100,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	NOT_FOUND = 500,
	NOT_READY = 600,
	ALREADY_REGISTERED = 712,
	LAUNCH_FAILED = 719,
	NOT_SUPPORTED = 801,
	UNKNOWN = 999,
};

enum {
	DEVICES = 2,
};

struct context {
	int device;
	unsigned users; /* 0 if the context does not exist */
	unsigned flags;
	bool syncs_memops;
};

/* Returns the error with which a call fails before it does anything, or SUCCESS. */
int early_error(void);
int early_error_for(int device);

struct arena *device_memory(int device);
/* It is a violation if no context is current. */
struct context *context_current(void);

/* Distinguishes this driver's pins from those of SynapseAI. */
const void *driver_tag(void);
/* The range must be CUDA memory, and its context the current one. */
struct block *current_block(uint64_t address, size_t len);
