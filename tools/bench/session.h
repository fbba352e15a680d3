/* A client's connection to its server: set-up, the memory at both ends, and the first failure. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "../cli.h"
#include "plan.h"

#include <fabrt/fabrt.h>

struct session {
	struct plan plan;
	fabrt_t *rt;
	fabrt_peer_t peer;
	fabrt_key_t key; /* Of the server's memory, which is laid out as ours is. */
	unsigned char *memory;
	fabrt_mem_t region;
	bool failed;

	/* The one request to the server that is in progress. */
	bool replied;
	void *reply;
	size_t reply_len;
};

struct tally {
	uint64_t operations; /* Those that the server can count; see session_tally. */
	uint64_t clock_ns;
	uint64_t cpu_ns;
};

/* Every function here that returns false has complained. After that, only close the session. */

/* Needs session_close whatever it returns. */
bool session_open(struct session *session, const struct plan *plan, const char *settings,
		  const char *address);

/* Runs the callbacks that are outstanding, so what they use must still be there. */
void session_close(struct session *session);

/* Reports the first failure, which tends to cause the others, and ends session_wait. */
bool session_fail(struct session *session, const char *format, ...) PRINTF_LIKE(2);

/* Turns the loop until a callback has set @p done and called fabrt_stop, or has failed. */
bool session_wait(struct session *session, const bool *done);

/* Fills, and so touches, the memory at both ends. Equal seeds give equal bytes. */
bool session_fill(struct session *session, uint64_t our_seed, uint64_t their_seed);

/* Fails unless the two ends' memory is the same, byte for byte. */
bool session_compare(struct session *session);

/* Asks the server for its clocks and for the messages, notifications or additions that it has
 * seen. Fails if it found any of those wrong. */
bool session_tally(struct session *session, struct tally *tally);

#endif
