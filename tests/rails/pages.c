#include "pages.h"

#include "rig.h"

fabrt_segment_t *pages_new(size_t count)
{
	uint8_t *source = registered_pattern(count * PAGE, next_moment());
	fabrt_segment_t *pages = buffer_new(count * sizeof(*pages));

	for (size_t i = 0; i < count; i++)
		pages[i] = (fabrt_segment_t){.addr = source + i * PAGE,
					     .len = PAGE,
					     .key = pair.key,
					     .offset = 2 * i * PAGE};
	return pages;
}

void assert_pages_landed(const fabrt_segment_t *pages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_bytes(pair.target_memory + pages[i].offset, pages[i].addr, pages[i].len);
}
