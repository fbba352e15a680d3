#include "rail/fabric/av.h"

#include <pthread.h>
#include <sodium.h>

#include "runtime/error.h"
#include "runtime/heap.h"

/* ---- Rails of this process that share mappings ---- */

static struct {
	pthread_mutex_t lock;
	struct list avs;
	unsigned fork_generation;
} process = {PTHREAD_MUTEX_INITIALIZER, {&process.avs, &process.avs}, 0};

static struct av *av_at(struct list *node)
{
	return container_of(node, struct av, in_process);
}

void av_join_process(struct av *av)
{
	pthread_mutex_lock(&process.lock);
	if (process.fork_generation != fork_generation)
		list_init(&process.avs);
	process.fork_generation = fork_generation;
	list_append(&process.avs, &av->in_process);
	pthread_mutex_unlock(&process.lock);
}

/* The names of one process's rails differ only after their last colon. */
static bool is_in_this_process(const struct av *av, const struct rail_name *name)
{
	const struct rail_name *own = &av->fabric->rail.name;
	const uint8_t *colon = memrchr(own->bytes, ':', own->len);
	return colon && memcmp(own->bytes, name->bytes, (size_t)(colon - own->bytes) + 1) == 0;
}

/* Returns false if the rail with @name has closed. */
static bool share_with(struct av *av, const struct rail_name *name)
{
	bool found = false;
	pthread_mutex_lock(&process.lock);
	list_each (node, &process.avs) {
		struct av *other = av_at(node);
		if (!other->is_closed && strcmp((const char *)other->fabric->rail.name.bytes,
						(const char *)name->bytes) == 0)
			found = av->is_shared = other->is_shared = true;
	}
	pthread_mutex_unlock(&process.lock);
	return found;
}

void av_leave_process(struct av *av, void (*destroy)(struct fabric *fabric))
{
	struct list unneeded;
	list_init(&unneeded);
	bool shared_rail_is_open = false;
	pthread_mutex_lock(&process.lock);
	av->is_closed = true;
	list_each (node, &process.avs)
		shared_rail_is_open |= av_at(node)->is_shared && !av_at(node)->is_closed;
	list_each (node, &process.avs)
		if (av_at(node)->is_closed && !(av_at(node)->is_shared && shared_rail_is_open))
			list_move(&unneeded, node);
	pthread_mutex_unlock(&process.lock);
	for (struct list *node; (node = list_pop(&unneeded));)
		destroy(av_at(node)->fabric);
}

/* ---- Addresses ---- */

/* Names come only from authenticated peers, so no attacker can search for a collision. */
static uint64_t hash_of(const struct rail_name *name)
{
	uint64_t hash[2];
	crypto_generichash((unsigned char *)hash, sizeof hash, name->bytes, name->len, NULL, 0);
	return hash[0];
}

static int insert(struct av *av, const struct rail_name *name, struct av_address **inserted)
{
	if (av->fabric->provider->shares_mappings && is_in_this_process(av, name) &&
	    !share_with(av, name))
		return fail(-ECONNRESET, "the peer's rail has closed");
	struct av_address *address = heap_alloc_zeroed(sizeof *address);
	if (!address)
		return fail(-ENOMEM, "no memory for a rail's address");
	struct sockaddr_storage aligned = {0};
	memcpy(&aligned, name->bytes, name->len);
	int rc = fi_av_insert(av->fid, &aligned, 1, &address->addr, 0, NULL);
	if (rc == 1) {
		list_init(&address->unused);
		av->count++;
		*inserted = address;
		return 0;
	}
	heap_free(address);
	return rc < 0 ? fabric_fail(rc, "insert the address of the peer's rail")
		      : fail(-EHOSTUNREACH,
			     "libfabric cannot reach the peer's rail, or has too many peers");
}

/* Removes unused addresses until at most @max_count addresses are left. */
static void trim(struct av *av, unsigned max_count)
{
	struct list *node;
	while (av->count > max_count && (node = list_pop(&av->unused))) {
		struct av_address *address = container_of(node, struct av_address, unused);
		if (av->fabric->shared_ep)
			fi_av_remove(av->fid, &address->addr, 1, 0);
		ranges_remove(&av->by_name, &address->by_name);
		av->count--;
		heap_free(address);
	}
}

int av_acquire(struct av *av, const struct rail_name *name, struct av_address **address)
{
	uint64_t hash = hash_of(name);
	struct range *found = ranges_find(&av->by_name, hash, hash);
	*address = found ? container_of(found, struct av_address, by_name) : NULL;
	if (!*address) {
		int rc = insert(av, name, address);
		if (!*address)
			return rc;
		ranges_add(&av->by_name, &(*address)->by_name, hash, hash);
	}
	list_remove(&(*address)->unused);
	(*address)->users++;
	trim(av, av->fabric->provider->addresses_kept);
	return 0;
}

void av_release(struct av *av, struct av_address *address)
{
	if (--address->users > 0)
		return;
	list_append(&av->unused, &address->unused);
	trim(av, av->fabric->provider->addresses_kept);
}

int av_open(struct av *av, struct fabric *fabric)
{
	*av = (struct av){.fabric = fabric};
	list_init(&av->unused);
	int rc = fi_av_open(fabric->domain, &(struct fi_av_attr){0}, &av->fid, NULL);
	if (rc == 0)
		return 0;
	av->fid = NULL;
	return fabric_fail(rc, "open an address vector");
}

void av_close(struct av *av)
{
	trim(av, 0);
	CLOSE_IF_OPEN(av->fid);
}
