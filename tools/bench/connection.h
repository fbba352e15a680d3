/* A client's connection to its server: the set-up, the memory at both ends, and the first failure.
 *
 * A function that returns false has printed the error. After that, only call connection_close. */
#ifndef BENCH_CONNECTION_H
#define BENCH_CONNECTION_H

#include "../cli.h"
#include "loop.h"
#include "memory.h"
#include "options.h"

struct connection {
	struct plan plan;
	struct loop loop;
	fabrt_peer_t peer;
	struct memory memory;
	fabrt_key_t *keys; /* Of the server's regions, which have the same layout as ours. */
	bool failed;

	/* The connect or control request that is in progress. */
	bool replied;
	void *reply;
	size_t reply_len;
};

struct server_stats {
	uint64_t operations; /* Messages, notifications or atomic additions. */
	uint64_t clock_ns;
	uint64_t cpu_ns;
};

/* Call connection_close whatever this returns. */
bool connection_open(struct connection *connection, const struct plan *plan,
		     const struct options *options, const char *address);

/* Runs the outstanding callbacks, so their arguments must still be valid. */
void connection_close(struct connection *connection);

/* Prints the first failure only, because it tends to cause the others. Ends connection_wait. */
bool connection_fail(struct connection *connection, const char *format, ...) PRINTF_LIKE(2);

/* Runs the loop until a callback has set @p done and called loop_stop, or has failed. */
bool connection_wait(struct connection *connection, const bool *done);

/* Fills the memory at both ends, which also faults it in. Equal seeds give equal bytes. */
bool connection_fill(struct connection *connection, uint64_t local_seed, uint64_t remote_seed);

/* Fails unless both ends hold the same data. */
bool connection_compare(struct connection *connection);

/* Asks for the server's clocks and counts. Fails if the server has seen a wrong operation. */
bool connection_get_stats(struct connection *connection, struct server_stats *stats);

/* Fails unless @p result is a METHOD_ECHO reply that holds @p word. */
bool connection_check_echo(struct connection *connection, const fabrt_result_t *result,
			   uint64_t word);

#endif
