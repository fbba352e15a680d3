/* The native pieces on one path, from when they are staged until the target can see them. */
#ifndef FABRT_RMA_ROUTE_H
#define FABRT_RMA_ROUTE_H

#include "rma/batch.h"
#include "rma/transfer.h"

struct route {
	struct line line;
	struct post_batch batch;
	struct list staged; /* in its remote's list, while the run is not empty */
	struct list moving; /* staged or posted */
	size_t bytes, posts;
	struct list unproved; /* writes that have completed, and wait for an echo */
	size_t unproved_count;
	size_t until_probe; /* completions to wait for, so that one probe serves many; or 0 */
};

static inline struct route *route_of(struct path *path)
{
	return container_of(path, struct route, line.path);
}

/* @route is zeroed. */
void route_init(struct route *route);

/* Whether it takes a piece of @len bytes now. Its path is up. */
bool route_has_room(const struct route *route, size_t len, bool batches);
/* The piece's move is filled in, but for its post. */
void route_stage(struct route *route, struct piece *piece);
/* Posts what is staged on each of the peer's routes. */
void routes_post(struct remote *remote);

/* These serve the hooks of src/peer and src/am. */
void route_take_echo(struct path *path);
void route_link_closed(struct route *route);
void route_give_back(struct path *path);

#endif
