/* The buffers in which frames are packed, sent, received and read. */
#ifndef FABRT_AM_FRAMES_H
#define FABRT_AM_FRAMES_H

#include <stdalign.h>

#include "peer/path.h"
#include "runtime/pool.h"

struct frame {
	struct post post;
	struct list node;
	struct frames *frames;
	struct path *path; /* on which it was last posted; NULL once that link has closed */
	uint64_t arrived_at;
	uint32_t size;
	uint32_t len;	   /* packed, or received */
	uint32_t cursor;   /* read so far */
	uint32_t requests; /* packed */
	bool is_large;
	bool is_kept; /* until it is acknowledged, in case it has to be sent again */
	alignas(8) uint8_t bytes[];
};

/* What a runtime's channels share. */
struct frames {
	struct pool small, large;
	uint64_t sent, received, resent;
};

void frames_init(struct frames *frames);
void frames_destroy(struct frames *frames);

/* With room for @size bytes, a header among them. NULL if memory is short. */
static inline struct frame *frame_new(struct frames *frames, size_t size)
{
	bool is_large = size > FRAME_SMALL;
	struct frame *frame = pool_get(is_large ? &frames->large : &frames->small);
	if (!frame)
		return NULL;
	list_init(&frame->node);
	frame->frames = frames;
	frame->size = (uint32_t)size;
	frame->len = FRAME_HEADER_SIZE;
	frame->requests = 0;
	frame->is_large = is_large;
	frame->is_kept = false;
	return frame;
}

/* Takes it out of its list and, unless it is kept, frees it. */
static inline void frame_release(struct frame *frame)
{
	list_remove(&frame->node);
	if (!frame->is_kept)
		pool_put(frame->is_large ? &frame->frames->large : &frame->frames->small, frame);
}

void frames_release(struct list *list);

#endif
