/* Host memory that a driver has pinned or mapped, and so can copy to and from. */
#pragma once

#include "rules.h"

struct pin {
	struct pin *next;
	const void *driver;
	uint8_t *start;
	size_t len;
	void *context;
	bool is_portable;
	bool is_drivers_own;
	unsigned copies; /* how many use the buffer now */
};

struct pin *pin_new(const void *driver, const void *start, size_t len);
void pin_free(struct pin *pin);
/* Each returns NULL if there is none. */
struct pin *pin_overlapping(const void *driver, const void *start, size_t len);
struct pin *pin_of_context(const void *context);
/* For these two, it is a violation if there is no such pin. */
struct pin *pin_starting(const void *driver, const void *start);
struct pin *pin_holding(const void *driver, const void *start, size_t len);
