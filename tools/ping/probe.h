/* One connection, and the pings on it. */
#ifndef PING_PROBE_H
#define PING_PROBE_H

#include "../latency.h"

#include <stdbool.h>
#include <stddef.h>

/* How far it has come. */
enum stage {
	STAGE_OPENING,
	STAGE_ADDRESSING,
	STAGE_CONNECTING,
	STAGE_PINGING,
};

struct probe {
	/* Given; the rest starts as zero. */
	const char *address, *settings;
	uint64_t count, interval_us;
	uint32_t timeout_ms;
	void (*connected)(const struct probe *probe); /* these two may be NULL */
	void (*answered)(const struct probe *probe, uint64_t ns);

	enum stage stage;
	int status;
	char error[1024];

	/* From STAGE_PINGING: */
	char provider[64], endpoint[16];
	size_t rails_here, rails_there;
	uint64_t connect_ns, least_ns, most_ns;
	struct latency round_trips;

	uint64_t since_ns; /* when what is awaited began */
	bool is_over;
};

/* Ends after count answers, at the first failure, or on SIGINT or SIGTERM. */
void probe_run(struct probe *probe);

#endif
