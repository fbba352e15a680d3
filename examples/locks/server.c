/* Serves counters and locks. No handler runs when a client counts, locks or unlocks. The server
 * only hands out keys, and releases the lock of a client that has died or stopped responding.
 *
 *     FABRT_SECRET=... locks-server 0.0.0.0:7402 */
#include "../arguments.h"
#include "../service.h"
#include "../support.h"
#include "protocol.h"

#include <endian.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_ENTRIES = 4096,
};

struct named_entry {
	char name[LOCKS_NAME_MAX];
	struct entry entry;
};

/* The peer_data of one client. */
struct client {
	LIST_ENTRY(client) link;
	fabrt_peer_t peer;
	uint32_t owner;
	struct named_entry *named;
	fabrt_mem_t mem;
};

static struct service service;
static struct named_entry entries[MAX_ENTRIES];
static size_t entry_count;
static LIST_HEAD(, client) clients;

static struct named_entry *find_or_add_entry(const char *name)
{
	for (size_t i = 0; i < entry_count; i++)
		if (!strcmp(entries[i].name, name))
			return &entries[i];
	if (entry_count == MAX_ENTRIES)
		return NULL;
	snprintf(entries[entry_count].name, LOCKS_NAME_MAX, "%s", name);
	return &entries[entry_count++];
}

static bool owner_is_taken(uint32_t owner)
{
	const struct client *client;

	LIST_FOREACH (client, &clients, link)
		if (client->owner == owner)
			return true;
	return owner == 0;
}

static uint32_t next_owner(void)
{
	static uint32_t last;

	while (owner_is_taken(++last))
		continue;
	return last;
}

/* Each client gets its own region over the entry, so that one client's access can be revoked alone.
 * A window is not enough: on some NICs, only deregistering a whole region stops a dropped peer from
 * writing. */
static void add_client(struct caller caller, struct named_entry *named, uint32_t lease_ms)
{
	struct client *client = malloc(sizeof *client);
	fabrt_region_t region = {
		.addr = &named->entry,
		.len = sizeof named->entry,
		.access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC,
	};

	if (!client) {
		refuse(caller, OUT_OF_MEMORY);
		return;
	}
	*client = (struct client){.peer = caller.peer, .owner = next_owner(), .named = named};
	if (fabrt_register(caller.rt, &region, &client->mem) < 0) {
		refuse(caller, "%s", fabrt_error());
		free(client);
		return;
	}
	LIST_INSERT_HEAD(&clients, client, link);
	service_begin_job(&service);
	fabrt_peer_attach(caller.rt, caller.peer, client);
	/* The server has no operation outstanding on a lock holder, so without this call fabrt
	 * would not notice that the holder has stopped. */
	fabrt_peer_watch(caller.rt, caller.peer, lease_ms);

	struct open_reply reply = {.owner = htole32(client->owner)};
	check(fabrt_key(caller.rt, client->mem, &reply.key));
	answer(caller, &reply, sizeof reply);
}

static void on_open(void *arg, const fabrt_message_t *call)
{
	const struct open_request *request = call->data;
	struct caller caller = caller_of(call);

	(void)arg;
	if (call->len != sizeof *request || !memchr(request->name, '\0', LOCKS_NAME_MAX) ||
	    request->lease_ms == 0 || call->peer_data) {
		refuse(caller, "a connection opens one entry, with a name and a lease");
		return;
	}
	if (service.draining) {
		refuse(caller, SHUTTING_DOWN);
		return;
	}
	struct named_entry *named = find_or_add_entry(request->name);
	if (named)
		add_client(caller, named, le32toh(request->lease_ms));
	else
		refuse(caller, "it has no room for a new name; use one of its %d", MAX_ENTRIES);
}

/* The lock can be released now, because no late write of the old holder can arrive any more. */
static void on_deregistered(void *arg, const fabrt_result_t *result)
{
	struct client *client = arg;
	_Atomic uint64_t *lock = &client->named->entry.lock;
	uint64_t word = atomic_load(lock);

	(void)result;
	if (lock_owner(word) == client->owner) {
		atomic_store(lock, lock_word(lock_version(word), 0));
		printf("freed the lock of %s, which client %" PRIu32 " held\n", client->named->name,
		       client->owner);
	}
	LIST_REMOVE(client, link);
	free(client);
	service_end_job(&service);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct client *client = result->peer_data;

	(void)arg;
	if (event == FABRT_EVENT_PEER_DOWN && client)
		check(fabrt_deregister(result->rt, client->mem,
				       &(fabrt_op_t){.done = on_deregistered, .arg = client}));
}

/* The server cannot see an update begin or end, so it asks the clients to leave between updates. */
static void ask_clients_to_leave(void)
{
	const struct client *client;

	LIST_FOREACH (client, &clients, link)
		fabrt_send(service.rt, client->peer, LOCKS_CLOSING, NULL, 0, NULL);
}

int main(int argc, char **argv)
{
	const struct setting settings[] = {service_drain_setting(&service), {0}};
	const struct usage usage = {"HOST:PORT", "Serves counters and locks there.", settings};
	const char *address = parse_arguments(argc, argv, &usage)[0];

	check(fabrt_open(&service.rt, NULL));
	check(fabrt_serve(service.rt, LOCKS_OPEN, on_open, NULL));
	check(fabrt_on_event(service.rt, on_event, NULL));
	service.on_draining = ask_clients_to_leave;
	service_run(&service, address);
	check(fabrt_close(service.rt));
	return EXIT_SUCCESS;
}
