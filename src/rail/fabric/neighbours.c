#include "rail/fabric/neighbours.h"

#include <pthread.h>
#include <string.h>

#include "rail/fabric/fabric.h"

static struct {
	pthread_mutex_t lock;
	struct list rails;
	unsigned generation;
} neighbours = {PTHREAD_MUTEX_INITIALIZER, {&neighbours.rails, &neighbours.rails}, 0};

static struct fabric *neighbour_at(struct list *node)
{
	return container_of(node, struct fabric, neighbour.node);
}

void neighbours_join(struct fabric *fabric)
{
	if (!fabric->provider->shares_mappings)
		return;
	pthread_mutex_lock(&neighbours.lock);
	if (neighbours.generation != fork_generation)
		list_init(&neighbours.rails);
	neighbours.generation = fork_generation;
	list_append(&neighbours.rails, &fabric->neighbour.node);
	pthread_mutex_unlock(&neighbours.lock);
}

/* The names of one process differ only after their last colon. */
static bool is_of_this_process(const struct fabric *fabric, const struct rail_name *name)
{
	const struct rail_name *own = &fabric->rail.name;
	const uint8_t *colon = memrchr(own->bytes, ':', own->len);
	return colon && memcmp(own->bytes, name->bytes, (size_t)(colon - own->bytes) + 1) == 0;
}

/* False if that rail has closed. */
static bool mark_shared(struct fabric *fabric, const struct rail_name *name)
{
	bool found = false;
	pthread_mutex_lock(&neighbours.lock);
	list_each (node, &neighbours.rails) {
		struct fabric *other = neighbour_at(node);
		if (!other->neighbour.closed &&
		    strcmp((const char *)other->rail.name.bytes, (const char *)name->bytes) == 0)
			found = fabric->neighbour.is_shared = other->neighbour.is_shared = true;
	}
	pthread_mutex_unlock(&neighbours.lock);
	return found;
}

bool neighbours_meet(struct fabric *fabric, const struct rail_name *name)
{
	return !fabric->provider->shares_mappings || !is_of_this_process(fabric, name) ||
	       mark_shared(fabric, name);
}

static void take_unneeded(struct list *unneeded)
{
	bool shared_rail_is_open = false;
	list_each (node, &neighbours.rails)
		shared_rail_is_open |= neighbour_at(node)->neighbour.is_shared &&
				       !neighbour_at(node)->neighbour.closed;
	list_each (node, &neighbours.rails) {
		const struct neighbour *neighbour = &neighbour_at(node)->neighbour;
		if (neighbour->closed && !(neighbour->is_shared && shared_rail_is_open))
			list_move(unneeded, node);
	}
}

void neighbours_leave(struct fabric *fabric, void (*destroy)(struct fabric *fabric))
{
	if (!fabric->provider->shares_mappings || !fabric->ep) {
		destroy(fabric);
		return;
	}
	struct list unneeded, *node;
	list_init(&unneeded);
	pthread_mutex_lock(&neighbours.lock);
	fabric->neighbour.closed = true;
	take_unneeded(&unneeded);
	pthread_mutex_unlock(&neighbours.lock);
	while ((node = list_pop(&unneeded)))
		destroy(neighbour_at(node));
}
