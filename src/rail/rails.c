#include "rail/rails.h"

#include "runtime/error.h"
#include "runtime/log.h"

/* Each is polled on every turn. */
enum {
	MOST_RAILS = 64
};

int rails_open(struct rails *rails, struct loop *loop, const struct rail_events *events,
	       void *owner)
{
	*rails = (struct rails){.loop = loop, .events = events, .owner = owner};
	list_init(&rails->all);
	return fabric_probe(&loop->settings);
}

void rails_close(struct rails *rails)
{
	struct list *node;
	while ((node = list_pop(&rails->all))) {
		struct rail *rail = container_of(node, struct rail, node);
		rail->ops->close(rail);
	}
}

static int add_rail(struct rails *rails, union ip host, struct rail **added)
{
	if (rails->count == MOST_RAILS)
		return fail(-EBUSY, "this runtime already has rails on %d addresses", MOST_RAILS);
	ip_set_port(&host, 0);
	struct rail *rail;
	int rc = fabric_open(rails->loop, &host, &rail);
	if (rc < 0)
		return rc;
	rail->events = rails->events;
	rail->owner = rails->owner;
	rail->host = host;
	list_append(&rails->all, &rail->node);
	log_line(&rails->loop->settings, LOG_INFO, "rail %u is on %s", rails->count,
		 rail->facts->provider);
	rails->count++;
	*added = rail;
	return 0;
}

int rails_get(struct rails *rails, const union ip *host, struct rail **rail)
{
	list_each (node, &rails->all) {
		*rail = container_of(node, struct rail, node);
		if (ip_same_host(&(*rail)->host, host))
			return 0;
	}
	return add_rail(rails, *host, rail);
}

int rails_get_listening(struct rails *rails, const union ip *host, struct rail **rail)
{
	int rc = rails_get(rails, host, rail);
	if (rc < 0 || (*rail)->port)
		return rc;
	/* Other rails, of this runtime or another, may have the first few. */
	uint64_t first = rails->loop->settings.rail_port;
	uint64_t last = first ? min_u64(first + MOST_RAILS - 1, UINT16_MAX) : 0;
	int port = -EADDRINUSE;
	for (uint64_t wanted = first; wanted <= last && port == -EADDRINUSE; wanted++)
		port = (*rail)->ops->listen(*rail, (uint16_t)wanted);
	if (port < 0)
		return port;
	(*rail)->port = (uint16_t)port;
	return 0;
}
