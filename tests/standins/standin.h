/* How a test steers and observes the stand-ins for libcuda.so.1, libSynapse.so and libhl-thunk.so.
 *
 * A program needs none of this to run on them. Their device addresses fault when touched, their
 * copies happen only in a late poll, and a call that breaks a driver's rule aborts the process. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define STANDIN_CUDA_0_PCI "0000:1A:00.0"
#define STANDIN_CUDA_1_PCI "0000:9B:00.0"
#define STANDIN_GAUDI_PCI "0000:4d:00.0"

/* All zeros is a healthy machine with Gaudi2, and GPUs whose RDMA writes need a flush. */
struct standin_board {
	/* The machine. Set these before allocating. */
	bool cuda_lacks_rdma;	    /* attribute 116 */
	bool cuda_lacks_flush;	    /* attribute 117 */
	int cuda_write_ordering;    /* attribute 118 */
	bool cuda_lacks_dmabuf;	    /* attribute 124 */
	bool cuda_lacks_bar_export; /* flag 1 of an export */
	bool cuda_allocates_vmm; /* such memory has no context, nor attributes of its own to set */
	bool gaudi_is_first_generation;
	bool gaudi_hides_hbm_base; /* offset 64 of the device's description */

	/* Switches. Those that count down strike at 1, and spare the application's calls. */
	atomic_bool holds_copies;	/* no poll finishes one... */
	_Atomic uint64_t bytes_to_pass; /* ...but for this many more bytes */
	atomic_bool may_unpin_in_loop;	/* which can wait for the device */
	atomic_uint fail_call_in;	/* among the calls that release nothing */
	atomic_uint refuse_copy_in;	/* the call that would start it fails */
	atomic_uint fail_copy_in;	/* it starts, moves nothing, and a poll tells */

	/* Counters. The first four leave out the application's calls and copies. */
	_Atomic uint64_t calls;
	_Atomic uint64_t copies_started, copies_ended, bytes_copied;
	_Atomic uint64_t flushes;
	_Atomic uint64_t exports;
};

/* The board may lie in memory that another process shares. NULL goes back to a private one. */
void standin_use_board(struct standin_board *chosen);

/* Whose code the calling thread runs. */
enum standin_role {
	STANDIN_APPLICATION, /* the default: may make any call */
	STANDIN_LIBRARY,     /* may not set up, acquire or tear down what is the application's */
	STANDIN_LOOP,	     /* nor wait for the device */
};

/* Returns the role so far, which must have popped each context that it pushed. */
enum standin_role standin_act_as(enum standin_role next);

/* Aborts if a stream, event, pin, context or exported fd is left. Also runs at exit. */
void standin_check_nothing_left(void);
/* How many of those there are. */
unsigned standin_count_left(void);
