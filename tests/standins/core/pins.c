#include "pins.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory.h"

static struct pin *pins;

static bool is_mapped(const void *start, size_t len)
{
	size_t into_page = (uintptr_t)start % (size_t)getpagesize();
	return msync((char *)start - into_page, len + into_page, MS_ASYNC) == 0;
}

struct pin *pin_new(const void *driver, const void *start, size_t len)
{
	REQUIRE(is_mapped(start, len) && !block_at((uintptr_t)start),
		"%zu bytes at %p are not host memory", len, start);
	struct pin *pin = standin_allocate(sizeof *pin);
	*pin = (struct pin){pins, driver, (uint8_t *)start, .len = len};
	pins = pin;
	resource_count(RESOURCE_PIN, 1);
	return pin;
}

void pin_free(struct pin *pin)
{
	if (!standin_board()->may_unpin_in_loop)
		require_may_wait();
	REQUIRE(!pin->copies, "a copy still uses this host buffer");
	REQUIRE(is_mapped(pin->start, pin->len), "this buffer was unmapped while it was pinned");
	struct pin **place = &pins;
	while (*place != pin)
		place = &(*place)->next;
	*place = pin->next;
	free(pin);
	resource_count(RESOURCE_PIN, -1);
}

struct pin *pin_overlapping(const void *driver, const void *start, size_t len)
{
	for (struct pin *pin = pins; pin; pin = pin->next)
		if (pin->driver == driver && (uintptr_t)start < (uintptr_t)pin->start + pin->len &&
		    (uintptr_t)pin->start < (uintptr_t)start + len)
			return pin;
	return NULL;
}

struct pin *pin_of_context(const void *context)
{
	struct pin *pin = pins;
	while (pin && pin->context != context)
		pin = pin->next;
	return pin;
}

struct pin *pin_starting(const void *driver, const void *start)
{
	struct pin *pin = pin_overlapping(driver, start, 1);
	REQUIRE(pin && pin->start == start, "no pinned buffer starts at %p", start);
	return pin;
}

struct pin *pin_holding(const void *driver, const void *start, size_t len)
{
	struct pin *pin = pin_overlapping(driver, start, 1);
	REQUIRE(pin && range_holds((uintptr_t)pin->start, pin->len, (uintptr_t)start, len),
		"the %zu bytes at %p are not in one pinned host buffer", len, start);
	return pin;
}
