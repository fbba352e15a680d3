/* Where in a peer's memory an operation points, rightly or by a mistake that must be refused. */
#ifndef SIM_MODEL_AIM_H
#define SIM_MODEL_AIM_H

#include "model/area.h"

struct aim {
	struct area *area;
	fabrt_key_t key;
	uint64_t offset;
	bool has_bad_key, has_bad_range;
	struct slice slice; /* never lent after a mistake */
};

/* The slice has been initialised, and may be shortened. False if the twin's host has no room. */
bool aim_choose(struct aim *aim, struct side *side, uint32_t right);

bool aim_explains(const struct aim *aim, const struct side *side, int status);
bool aim_must_fail(const struct aim *aim, const struct side *side);

#endif
