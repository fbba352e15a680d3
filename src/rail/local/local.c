#include "rail/local/exposures.h"
#include "rail/local/inflow.h"
#include "rail/local/links.h"
#include "rail/local/outflow.h"
#include "rail/local/progress.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "wire/frame.h"

static const struct rail_caps caps = {
	.max_frame = FRAME_LARGE,
	.receives = 1,
	.max_frame_requests = 64,
	.max_piece = 256 * KIB,
	/* A move is copied twice, and what is in a frame four times. */
	.min_native = 2 * KIB,
	.max_bytes_in_flight = MIB,
	.max_posts_in_flight = LOCAL_MAX_READS,
	.delivery = CONFIRMED_BY_COMPLETION,
};

static int listen_for_links(struct rail *rail, uint16_t port)
{
	(void)port;
	return door_open(&local_of(rail)->door);
}

static void close_rail(struct rail *rail)
{
	struct local *local = local_of(rail);
	local_progress_stop(local);
	door_close(&local->door);
	table_destroy(&local->owed_reads);
	heap_free(local);
}

static const struct rail_ops ops = {
	.close = close_rail,
	.listen = listen_for_links,
	.register_host = local_expose,
	.deregister = local_conceal,
	.new_link = local_link_new,
	.start = local_link_start,
	.close_link = local_link_close,
	.receive = inflow_receive,
	.send = outflow_send,
	.post_rma = outflow_move,
};

/* A sandbox may forbid it. Known now, that costs a peer no second handshake. */
static int try_sharing(void)
{
	struct ring ring = {0};
	int fd = ring_create(&ring);
	fd_close(fd);
	ring_unmap(&ring);
	return fd < 0 ? fd : 0;
}

static int open_rail(const struct transport *kind, struct loop *loop, unsigned nic,
		     const union ip *host, struct rail **rail)
{
	(void)kind;
	(void)nic;
	(void)host;
	int rc = try_sharing();
	if (rc < 0)
		return rc;
	struct local *local = heap_alloc_zeroed(sizeof *local);
	if (!local)
		return fail(-ENOMEM, "no memory for a rail");
	local->rail.ops = &ops;
	local->rail.caps = &caps;
	local->loop = loop;
	table_init(&local->owed_reads, sizeof(struct owed_read));
	door_init(&local->door, &local->rail, loop);
	local_progress_start(local);
	*rail = &local->rail;
	return 0;
}

static void forget(struct transport *kind)
{
	(void)kind;
}

bool local_discover(struct transport *kind)
{
	*kind = (struct transport){
		.offer.provider = LOCAL_PROVIDER,
		.nics = 1,
		.is_local = true,
		.open = open_rail,
		.forget = forget,
	};
	return true;
}
