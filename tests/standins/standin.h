/* How a test controls and observes the stand-ins for libcuda.so.1, libSynapse.so and
 * libhl-thunk.so.
 *
 * A program runs on the stand-ins without this header. Their device addresses fault on CPU access,
 * a copy happens only in a late poll, and a call that breaks a driver's rule aborts the process.
 * If STANDIN_NO_GPU is in the environment, cuInit fails as on a host that has only the driver. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define STANDIN_CUDA_0_PCI "0000:1A:00.0"
#define STANDIN_CUDA_1_PCI "0000:9B:00.0"
#define STANDIN_GAUDI_PCI "0000:4d:00.0"

/* Settings, fault switches and counters. All zeros describes a healthy machine with Gaudi2, and
 * with GPUs whose RDMA writes need cuFlushGPUDirectRDMAWrites. */
struct standin_board {
	/* The machine. Set these before allocating. */
	bool cuda_lacks_rdma;	    /* attribute 116 */
	bool cuda_lacks_flush;	    /* attribute 117 */
	int cuda_write_ordering;    /* attribute 118 */
	bool cuda_lacks_dmabuf;	    /* attribute 124 */
	bool cuda_lacks_bar_export; /* flag 1 of an export */
	bool cuda_is_coherent;	    /* attribute 100, as on Grace */
	bool cuda_allocates_vmm;    /* VMM memory has no context, and no settable attributes */
	uint64_t cuda_mapping_size; /* unless 0, VMM memory consists of mappings of this size */
	bool gaudi_is_first_generation;
	bool gaudi_hides_hbm_base; /* offset 64 of the device's description */

	/* Switches. A countdown ("_in") triggers on the call that finds it at 1. The application's
	 * own calls do not count. */
	atomic_bool holds_copies;	/* no poll ends a copy, except... */
	_Atomic uint64_t bytes_to_pass; /* ...copies of this many bytes in total */
	atomic_bool may_unpin_in_loop;	/* although unpinning can wait for the device */
	atomic_uint fail_call_in;	/* calls that release something never fail */
	atomic_uint refuse_copy_in;	/* the call that starts the copy fails */
	atomic_uint fail_copy_in;	/* the copy starts, moves nothing, and fails in a poll */

	/* Counters. The first four leave out the application's calls and copies. */
	_Atomic uint64_t calls;
	_Atomic uint64_t copies_started, copies_ended, bytes_copied;
	_Atomic uint64_t flushes;
	_Atomic uint64_t exports;
	_Atomic uint64_t logged_errors; /* by SynapseAI, which logs even that a stream is busy */
};

/* The board may be in memory that another process shares. NULL selects a private board again. */
void standin_use_board(struct standin_board *chosen);

/* Whose code the calling thread runs. */
enum standin_role {
	STANDIN_APPLICATION, /* the default: may make any call */
	STANDIN_LIBRARY,     /* may not set up, acquire or tear down what the application owns */
	STANDIN_LOOP,	     /* as STANDIN_LIBRARY, and may not wait for the device */
};

/* Returns the previous role. The code in that role must have popped each context that it pushed. */
enum standin_role standin_act_as(enum standin_role next);

/* Aborts if a stream, event, pin, context or exported fd is left. Also runs at exit. */
void standin_check_nothing_left(void);
/* Counts the resources that standin_check_nothing_left would report. */
unsigned standin_count_left(void);
