/* Where in a peer's memory an operation points, rightly or by a mistake that must be refused. */
#ifndef SIM_MODEL_AIM_H
#define SIM_MODEL_AIM_H

#include "model/area.h"

struct remote_range {
	struct region *region;
	fabrt_key_t key;
	uint64_t offset;
	bool has_bad_key, has_bad_range;
	struct buffer buffer; /* never lent after a mistake */
};

/* The slice has been initialised, and may be shortened. False if the twin's host has no room. */
bool remote_range_choose(struct remote_range *range, struct side *side, uint32_t right);

bool remote_range_explains(const struct remote_range *range, const struct side *side, int status);
bool remote_range_must_fail(const struct remote_range *range, const struct side *side);

#endif
