#include "connection.h"

#include "protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool connection_fail(struct connection *connection, const char *format, ...)
{
	char why[400];
	va_list arguments;

	if (connection->failed)
		return false;
	connection->failed = true;
	va_start(arguments, format);
	vsnprintf(why, sizeof why, format, arguments);
	va_end(arguments);
	loop_stop(&connection->loop);
	return print_error("%s: %s", workload_name(connection->plan.workload), why);
}

static bool succeeded(struct connection *connection, int rc)
{
	return rc >= 0 || connection_fail(connection, "%s", fabrt_error());
}

bool connection_wait(struct connection *connection, const bool *done)
{
	while (!*done && !connection->failed) {
		const char *error = loop_run(&connection->loop);

		if (error)
			connection_fail(connection, "%s", error);
	}
	return !connection->failed;
}

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct connection *connection = arg;

	if (connection->failed)
		return;
	if (result->status == -ENOSYS)
		connection_fail(connection, "the server is not 'fabrt bench --listen'");
	else if (result->status < 0)
		connection_fail(connection, "%s", result->detail);
	else if (result->value == REPLY_REFUSED && result->len > 0)
		connection_fail(connection, "the server says: %.*s", (int)result->len,
				(const char *)result->data);
	else if (result->value != REPLY_OK || result->len != connection->reply_len)
		connection_fail(connection,
				"the server is not this version of 'fabrt bench --listen'");
	else if (result->len > 0)
		memcpy(connection->reply, result->data, result->len);
	connection->replied = true;
	loop_stop(&connection->loop);
}

bool connection_check_echo(struct connection *connection, const fabrt_result_t *result,
			   uint64_t word)
{
	if (result->status == -ENOSYS)
		return connection_fail(connection,
				       "the server is not this version of 'fabrt bench --listen'");
	if (result->status < 0)
		return connection_fail(connection, "%s", result->detail);
	if (result->len != sizeof word || memcmp(result->data, &word, sizeof word) != 0)
		return connection_fail(connection, "call %" PRIu64 " got a wrong reply", word);
	return !connection->failed;
}

static void on_idle_peer_reply(void *arg, const fabrt_result_t *result)
{
	struct connection *connection = arg;

	connection->replied = connection_check_echo(connection, result, 0);
	loop_stop(&connection->loop);
}

static bool call_server(struct connection *connection, uint32_t method, const void *request,
			size_t len, void *reply, size_t reply_len)
{
	fabrt_op_t op = {.done = on_reply, .arg = connection};

	connection->replied = false;
	connection->reply = reply;
	connection->reply_len = reply_len;
	return succeeded(connection, fabrt_call(connection->loop.rt, connection->peer, method,
						request, len, &op)) &&
	       connection_wait(connection, &connection->replied);
}

static void on_connected(void *arg, const fabrt_result_t *result)
{
	struct connection *connection = arg;

	if (result->status == -ECONNREFUSED)
		connection_fail(connection, "%s; is 'fabrt bench --listen' running there?",
				result->detail);
	else if (result->status < 0)
		connection_fail(connection, "%s", result->detail);
	connection->replied = true;
	if (!connection->failed)
		loop_stop(&connection->loop);
}

static bool connect_to_server(struct connection *connection, const char *address)
{
	fabrt_op_t op = {.done = on_connected, .arg = connection};

	connection->replied = false;
	return succeeded(connection,
			 fabrt_connect(connection->loop.rt, address, &connection->peer, &op)) &&
	       connection_wait(connection, &connection->replied);
}

/* Each idle peer makes one call, so that its links are up, and then stays connected. */
static bool add_idle_peers(struct connection *connection, const char *address, uint64_t count)
{
	fabrt_op_t op = {.done = on_idle_peer_reply, .arg = connection};
	const uint64_t word = 0;

	for (uint64_t i = 0; i < count; i++) {
		if (!connect_to_server(connection, address))
			return false;
		connection->replied = false;
		if (!succeeded(connection, fabrt_call(connection->loop.rt, connection->peer,
						      METHOD_ECHO, &word, sizeof word, &op)) ||
		    !connection_wait(connection, &connection->replied))
			return false;
	}
	return true;
}

static bool set_up_server(struct connection *connection)
{
	const struct plan *plan = &connection->plan;
	uint64_t request[SETUP_WORDS_WITH_POOL] = {
		htole64(PROTOCOL_VERSION), htole64(plan->workload), htole64(plan->size),
		htole64(plan->pages),	   htole64(plan->window),   htole64(plan->memory),
		htole64(plan->pool),	   htole64(plan->regions),
	};
	size_t words = plan_uses_pool(plan) ? SETUP_WORDS_WITH_POOL : SETUP_WORDS;

	connection->keys = calloc(plan->regions, sizeof *connection->keys);
	if (!connection->keys)
		return connection_fail(connection, "out of memory");
	return call_server(connection, METHOD_SETUP, request, words * sizeof *request,
			   connection->keys, plan->regions * sizeof *connection->keys);
}

bool connection_open(struct connection *connection, const struct plan *plan,
		     const struct options *options, const char *address)
{
	*connection = (struct connection){.plan = *plan};
	const char *error = loop_open(&connection->loop, options->settings, options->in_epoll);

	if (error)
		return connection_fail(connection, "%s", error);
	if (!memory_create(&connection->memory, &connection->plan, connection->loop.rt, 0))
		return connection_fail(connection, "%s", memory_error());
	return add_idle_peers(connection, address, options->idle_peers) &&
	       connect_to_server(connection, address) && set_up_server(connection);
}

void connection_close(struct connection *connection)
{
	/* Closing cancels the outstanding operations, and those errors must not be printed. */
	connection->failed = true;
	loop_close(&connection->loop);
	memory_free(&connection->memory);
	free(connection->keys);
}

static uint64_t slice_at(const struct connection *connection, uint64_t offset)
{
	uint64_t left = plan_data_bytes(&connection->plan) - offset;

	return left < SLICE_BYTES ? left : SLICE_BYTES;
}

bool connection_fill(struct connection *connection, uint64_t local_seed, uint64_t remote_seed)
{
	for (uint64_t at = 0, len; (len = slice_at(connection, at)) > 0; at += len) {
		uint64_t request[] = {htole64(at), htole64(len), htole64(remote_seed + at)};

		if (!memory_fill(&connection->memory, at, len, local_seed + at))
			return connection_fail(connection, "%s", memory_error());
		if (!call_server(connection, METHOD_FILL, request, sizeof request, NULL, 0))
			return false;
	}
	return true;
}

bool connection_compare(struct connection *connection)
{
	for (uint64_t at = 0, len; (len = slice_at(connection, at)) > 0; at += len) {
		uint64_t request[] = {htole64(at), htole64(len)};
		uint64_t ours;
		uint64_t theirs = 0;

		if (!call_server(connection, METHOD_DIGEST, request, sizeof request, &theirs,
				 sizeof theirs))
			return false;
		if (!memory_digest(&connection->memory, at, len, &ours))
			return connection_fail(connection, "%s", memory_error());
		if (le64toh(theirs) != ours)
			return connection_fail(
				connection,
				"wrong data: the two ends differ within bytes %" PRIu64
				" to %" PRIu64,
				at, at + len - 1);
	}
	return true;
}

bool connection_get_stats(struct connection *connection, struct server_stats *stats)
{
	uint64_t words[3] = {0};

	if (!call_server(connection, METHOD_STATS, NULL, 0, words, sizeof words))
		return false;
	*stats = (struct server_stats){le64toh(words[0]), le64toh(words[1]), le64toh(words[2])};
	return true;
}
