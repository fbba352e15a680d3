/* Increments a counter with a remote add, and updates a record under a lock that it acquires with a
 * remote compare-and-swap.
 *
 *     FABRT_SECRET=... locks-client server:7402 update jobs --times 1000 */
#include "../arguments.h"
#include "../service.h"
#include "../support.h"
#include "../waiting.h"
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MIN_BACKOFF_US = 16,
	MAX_BACKOFF_US = 4096,
};

struct client {
	fabrt_t *rt;
	fabrt_peer_t server;
	fabrt_key_t key;
	uint32_t owner;
	uint32_t version; /* The latest version that this client has seen in the lock word. */
	bool server_is_closing;
	bool has_reported_wait;
	uint64_t times, lease_ms, step;
};

static uint64_t atomic(struct client *client, size_t offset, fabrt_atomic_t what, uint32_t flags)
{
	struct future applied;

	what.width = 8;
	into(&applied)->flags = flags;
	submitted(
		fabrt_atomic(client->rt, client->server, &what, &client->key, offset, &applied.op));
	return await(client->rt, &applied);
}

static uint64_t add_to_counter(struct client *client, uint64_t amount)
{
	fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .operand = amount};

	return atomic(client, offsetof(struct entry, counter), add, 0) + amount;
}

/* Returns the lock word's old value. The swap has happened if that value is @p from. */
static uint64_t swap_lock(struct client *client, uint64_t from, uint64_t to, uint32_t flags)
{
	fabrt_atomic_t swap = {.kind = FABRT_ATOMIC_CSWAP, .expected = from, .operand = to};

	return atomic(client, offsetof(struct entry, lock), swap, flags);
}

static void exit_if_server_is_closing(const struct client *client)
{
	if (client->server_is_closing)
		errx(EXIT_FAILURE, "the server says: " SHUTTING_DOWN);
}

static void lock(struct client *client)
{
	for (uint64_t backoff = MIN_BACKOFF_US;;) {
		uint64_t unlocked = lock_word(client->version, 0);

		exit_if_server_is_closing(client);
		uint64_t found =
			swap_lock(client, unlocked, lock_word(client->version, client->owner), 0);
		if (found == unlocked)
			return;
		client->version = lock_version(found);
		if (lock_owner(found) == 0)
			continue;
		if (backoff == MAX_BACKOFF_US && !client->has_reported_wait) {
			printf("waiting for client %" PRIu32 "\n", lock_owner(found));
			client->has_reported_wait = true;
		}
		await_time(client->rt, backoff);
		if (backoff < MAX_BACKOFF_US)
			backoff *= 2;
	}
}

/* FABRT_FENCE delays the unlock until every earlier write has arrived, and cancels the unlock if a
 * write has failed. So the next holder cannot see a new version before its record. */
static void unlock(struct client *client, uint32_t next_version)
{
	uint64_t held = lock_word(client->version, client->owner);

	if (swap_lock(client, held, lock_word(next_version, 0), FABRT_FENCE) != held)
		errx(EXIT_FAILURE, "another client has broken the lock; nothing was committed");
	client->version = next_version;
}

static size_t record_offset(uint32_t version)
{
	return offsetof(struct entry, records) + version % 2 * sizeof(struct record);
}

static struct record read_record(struct client *client)
{
	struct record record;
	struct future arrived;

	submitted(fabrt_read(client->rt, client->server, &record, sizeof record, &client->key,
			     record_offset(client->version), into(&arrived)));
	await(client->rt, &arrived);
	return record;
}

static void pause_if_stepping(struct client *client, const char *state)
{
	if (!client->step)
		return;
	printf("%s; press Enter\n", state);
	await_enter(client->rt);
}

/* The write needs no callback: the fenced unlock ends after the write, and fails if the write
 * does. */
static uint64_t update_once(struct client *client)
{
	lock(client);
	uint64_t total = le64toh(read_record(client).total) + 1;
	struct record record = {.total = htole64(total), .last_owner = htole64(client->owner)};

	pause_if_stepping(client, "holding the lock");
	submitted(fabrt_write(client->rt, client->server, &record, sizeof record, &client->key,
			      record_offset(client->version + 1), NULL));
	pause_if_stepping(client, "writing the record");
	unlock(client, client->version + 1);
	return total;
}

static void update(struct client *client)
{
	uint64_t total = 0;

	for (uint64_t i = 0; i < client->times; i++)
		total = update_once(client);
	printf("total %" PRIu64 "\n", total);
}

static void count(struct client *client)
{
	uint64_t counter = 0;

	for (uint64_t i = 0; i < client->times; i++) {
		exit_if_server_is_closing(client);
		counter = add_to_counter(client, 1);
	}
	printf("counter %" PRIu64 "\n", counter);
}

static void show(struct client *client)
{
	lock(client);
	struct record record = read_record(client);
	unlock(client, client->version);
	printf("counter %" PRIu64 ", total %" PRIu64 ", last updated by client %" PRIu64 "\n",
	       add_to_counter(client, 0), le64toh(record.total), le64toh(record.last_owner));
}

static void on_closing(void *arg, const fabrt_message_t *message)
{
	struct client *client = arg;

	(void)message;
	client->server_is_closing = true;
}

static void open_entry(struct client *client, const char *name)
{
	struct open_request request = {.lease_ms = htole32((uint32_t)client->lease_ms)};
	struct open_reply reply;
	struct future opened;

	snprintf(request.name, sizeof request.name, "%s", name);
	submitted(fabrt_call(client->rt, client->server, LOCKS_OPEN, &request, sizeof request,
			     reply_into(&opened, &reply, sizeof reply)));
	await(client->rt, &opened);
	client->key = reply.key;
	client->owner = le32toh(reply.owner);
}

typedef void command_fn(struct client *client);

static command_fn *find_command(const char *name)
{
	if (!strcmp(name, "count"))
		return count;
	if (!strcmp(name, "update"))
		return update;
	if (!strcmp(name, "show"))
		return show;
	usage_error("there is no command '%s'", name);
}

int main(int argc, char **argv)
{
	static struct client client = {.times = 1, .lease_ms = 10000};
	const struct setting settings[] = {
		{"--times", "Count or update this often", &client.times, 1, INT64_MAX},
		{"--lease-ms", "Lose the lock if silent this long", &client.lease_ms, 10, 3600000},
		{"--step", "Wait for Enter at each step of an update", &client.step, 0, 0},
		{0},
	};
	const struct usage usage = {
		"HOST:PORT count|update|show NAME",
		"count adds one to NAME's counter; update takes its lock and adds one to its "
		"total.",
		settings,
	};
	char **operands = parse_arguments(argc, argv, &usage);
	command_fn *command = find_command(operands[1]);

	if (strlen(operands[2]) >= LOCKS_NAME_MAX)
		usage_error("a name has at most %d bytes", LOCKS_NAME_MAX - 1);
	setlinebuf(stdout);
	check(fabrt_open(&client.rt, NULL));
	check(fabrt_serve(client.rt, LOCKS_CLOSING, on_closing, &client));
	client.server = await_server(client.rt, operands[0], "locks-server");
	open_entry(&client, operands[2]);
	command(&client);
	check(fabrt_close(client.rt));
	return EXIT_SUCCESS;
}
