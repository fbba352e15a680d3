/* The board: shared memory through which a test controls and observes the strict provider, from any
 * process.
 *
 * The board is the file that STRICT_BOARD names when a fabric is opened. Processes that name the
 * same file share its switches and counters. Give each process its own file to tell them apart. */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	STRICT_MAX_NICS = 32,
};

struct strict_nic {
	/* Switches. */
	atomic_bool silent;	     /* sends and receives nothing, until cleared */
	atomic_bool failing;	     /* posts from or to this NIC end in FI_EIO, without effect */
	atomic_bool unopenable;	     /* fi_getinfo lists the NIC, but fi_domain fails */
	atomic_uint delay_us;	     /* each transmit post occupies the NIC for this long */
	atomic_uint pin_ms;	     /* each MR with a remote right takes this long to make */
	atomic_int pin_error;	     /* a positive errno, with which making such an MR fails */
	atomic_uint own_packets;     /* transmit slots that efa's own protocol has taken */
	atomic_int refuse_with;	     /* a positive errno; 0 means FI_EAGAIN */
	atomic_uint refuse_write_in; /* counts down: 1 refuses the next write, 0 none */

	/* Counters, of the transmit posts that were accepted. "Flagged" means FI_MORE. */
	_Atomic uint64_t posts;
	_Atomic uint64_t writes;
	_Atomic uint64_t reads;
	_Atomic uint64_t flagged_writes;
	_Atomic uint64_t flagged_reads;
	_Atomic uint64_t bit_60_writes;
	_Atomic uint64_t bytes;
	_Atomic uint64_t doorbells;
	/* The most posts under one doorbell, including the unflagged one. */
	_Atomic uint64_t max_batch;
	_Atomic uint64_t held; /* posts that wait for a doorbell now */

	_Atomic uint64_t refused;     /* transmit posts that were not accepted, for any reason */
	_Atomic uint64_t refused_rma; /* RMA that arrived for a closed key or from a removed peer */

	_Atomic uint64_t receives; /* that were posted, less those that a send has used */

	_Atomic uint64_t cq_reads;
	_Atomic uint64_t cq_bytes;    /* of the memory that the open CQs have pinned */
	_Atomic uint64_t queue_slots; /* in both queues of the endpoint that was opened last */

	_Atomic uint64_t regions; /* MRs that are open now */
	_Atomic uint64_t rma_mrs; /* MRs that were made for RMA */
	_Atomic uint64_t dmabufs; /* MRs that were made with FI_MR_DMABUF */
};

struct strict_board {
	struct strict_nic nics[STRICT_MAX_NICS]; /* in the order of fi_getinfo */
};

/** Maps the board in @p path, which is created, all zeros, if need be. Returns NULL on failure. */
static inline struct strict_board *strict_board_map(const char *path)
{
	void *board = MAP_FAILED;
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;
	if (ftruncate(fd, sizeof(struct strict_board)) == 0)
		board = mmap(NULL, sizeof(struct strict_board), PROT_READ | PROT_WRITE, MAP_SHARED,
			     fd, 0);
	close(fd);
	return board == MAP_FAILED ? NULL : board;
}

static inline void strict_board_unmap(struct strict_board *board)
{
	munmap(board, sizeof *board);
}
