#include "am/frames.h"

void frames_init(struct frames *frames)
{
	pool_init(&frames->small, sizeof(struct frame) + FRAME_SMALL);
	pool_init(&frames->large, sizeof(struct frame) + FRAME_LARGE);
}

void frames_destroy(struct frames *frames)
{
	pool_destroy(&frames->small);
	pool_destroy(&frames->large);
}

void frames_release(struct list *list)
{
	list_each (node, list)
		frame_release(container_of(node, struct frame, node));
}
