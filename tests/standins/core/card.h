/* The one Gaudi that a process can acquire, which SynapseAI and hl-thunk both see. */
#pragma once

#include "memory.h"

struct card {
	bool is_acquired;
	int fd;
	struct arena hbm;
};

struct card *gaudi_card(void);
