/* Includes everything that a scenario of the local rail needs. Each scenario chooses its own
 * providers. */
#ifndef TESTS_LOCAL_H
#define TESTS_LOCAL_H

#include "fault.h"
#include "impostor.h"
#include "local_end.h"

/* A side sleeps whenever it can, and no probe hides a lost wake-up. */
#define NO_RESCUE "peer_timeout_ms=3600000 spin_us=0"

static inline void open_local_pair(const char *settings)
{
	use_provider("local");
	pair_open_with(settings, settings);
}

static inline struct impostor *new_impostor(void)
{
	return impostor_linked(pair.target->shared->port, "");
}

#endif
