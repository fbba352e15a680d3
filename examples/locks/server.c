/* Counters and locks. No handler runs when a client counts, locks or unlocks: the server only hands
 * out keys, and frees the lock of a client that has died or fallen silent.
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

/* Its client's peer_data. */
struct session {
	LIST_ENTRY(session) link;
	fabrt_peer_t peer;
	uint32_t owner;
	struct named_entry *named;
	fabrt_mem_t mem;
};

static struct service service;
static struct named_entry entries[MAX_ENTRIES];
static size_t entry_count;
static LIST_HEAD(, session) sessions;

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
	const struct session *session;

	LIST_FOREACH (session, &sessions, link)
		if (session->owner == owner)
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

/* Each client has a region of its own over the entry, so that it alone can be shut out. A window
 * would not do: on some NICs only the end of a whole region stops a peer that has been dropped. */
static void open_session(struct caller caller, struct named_entry *named, uint32_t lease_ms)
{
	struct session *session = malloc(sizeof *session);
	fabrt_region_t region = {
		.addr = &named->entry,
		.len = sizeof named->entry,
		.access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC,
	};

	if (!session) {
		refuse(caller, OUT_OF_MEMORY);
		return;
	}
	*session = (struct session){.peer = caller.peer, .owner = next_owner(), .named = named};
	if (fabrt_register(caller.rt, &region, &session->mem) < 0) {
		refuse(caller, "%s", fabrt_error());
		free(session);
		return;
	}
	LIST_INSERT_HEAD(&sessions, session, link);
	service_begin_job(&service);
	fabrt_peer_attach(caller.rt, caller.peer, session);
	/* Nothing here waits on a holder, so nothing else would notice that it has stopped. */
	fabrt_peer_watch(caller.rt, caller.peer, lease_ms);

	struct open_reply reply = {.owner = htole32(session->owner)};
	check(fabrt_key(caller.rt, session->mem, &reply.key));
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
		open_session(caller, named, le32toh(request->lease_ms));
	else
		refuse(caller, "it has no room for a new name; use one of its %d", MAX_ENTRIES);
}

/* Only now can no late write of the old holder land on the next one's record. */
static void on_shut_out(void *arg, const fabrt_result_t *result)
{
	struct session *session = arg;
	_Atomic uint64_t *lock = &session->named->entry.lock;
	uint64_t word = atomic_load(lock);

	(void)result;
	if (lock_owner(word) == session->owner) {
		atomic_store(lock, lock_word(lock_version(word), 0));
		printf("freed the lock of %s, which client %" PRIu32 " held\n",
		       session->named->name, session->owner);
	}
	LIST_REMOVE(session, link);
	free(session);
	service_end_job(&service);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct session *session = result->peer_data;

	(void)arg;
	if (event == FABRT_EVENT_PEER_DOWN && session)
		check(fabrt_deregister(result->rt, session->mem,
				       &(fabrt_op_t){.done = on_shut_out, .arg = session}));
}

/* The server cannot see a round begin or end, so it asks each client to leave between two. */
static void ask_clients_to_leave(void)
{
	const struct session *session;

	LIST_FOREACH (session, &sessions, link)
		fabrt_send(service.rt, session->peer, LOCKS_CLOSING, NULL, 0, NULL);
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
