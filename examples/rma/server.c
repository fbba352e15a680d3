/* Gives each client a buffer. Clients read and write their buffers without running any handler
 * here; the server only has to keep its loop running.
 *
 *     FABRT_SECRET=... rma-server 0.0.0.0:7401 */
#include "../support.h"
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <stdlib.h>

enum {
	MAX_BUFFERS = 64,
};

/* The peer_data of one client. */
struct buffer {
	fabrt_mem_t mem;
	unsigned char bytes[BUFFER_BYTES];
};

static unsigned buffer_count;

/* This does not use check(), because one client's failure must not end the server. */
static void reply(const fabrt_message_t *call, uint32_t code, const void *data, size_t len)
{
	if (call->request.id && fabrt_reply(call->rt, call->request, code, data, len) < 0) {
		warnx("dropping a client: %s", fabrt_error());
		fabrt_disconnect(call->rt, call->peer);
	}
}

static struct buffer *buffer_open(fabrt_t *rt, fabrt_peer_t client)
{
	/* Zeroed, so that a client cannot read what another left behind. */
	struct buffer *buffer = buffer_count < MAX_BUFFERS ? calloc(1, sizeof *buffer) : NULL;

	if (!buffer)
		return NULL;
	fabrt_region_t region = {
		.addr = buffer->bytes,
		.len = sizeof buffer->bytes,
		.access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE,
	};
	if (fabrt_register(rt, &region, &buffer->mem) < 0) {
		warnx("%s", fabrt_error());
		free(buffer);
		return NULL;
	}
	fabrt_peer_attach(rt, client, buffer);
	buffer_count++;
	return buffer;
}

static void buffer_free(void *buffer, const fabrt_result_t *result)
{
	(void)result;
	free(buffer);
	buffer_count--;
}

static void on_get_key(void *arg, const fabrt_message_t *call)
{
	struct buffer *buffer =
		call->peer_data ? call->peer_data : buffer_open(call->rt, call->peer);
	fabrt_key_t key;

	(void)arg;
	if (buffer && fabrt_key(call->rt, buffer->mem, &key) == 0)
		reply(call, BUFFER_OK, &key, sizeof key);
	else
		reply(call, BUFFER_UNAVAILABLE, NULL, 0);
}

static void on_checksum(void *arg, const fabrt_message_t *call)
{
	const struct buffer *buffer = call->peer_data;

	(void)arg;
	if (buffer) {
		uint64_t sum = htole64(buffer_checksum(buffer->bytes));
		reply(call, BUFFER_OK, &sum, sizeof sum);
	} else {
		reply(call, BUFFER_UNAVAILABLE, NULL, 0);
	}
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct buffer *buffer = result->peer_data;

	(void)arg;
	if (event != FABRT_EVENT_PEER_DOWN || !buffer)
		return;
	/* The client may have passed its key to another peer, so the buffer can only be freed in
	 * the callback. A closing runtime may refuse fabrt_deregister, but by then no peer can
	 * reach the buffer. */
	if (fabrt_deregister(result->rt, buffer->mem,
			     &(fabrt_op_t){.done = buffer_free, .arg = buffer}) < 0)
		buffer_free(buffer, result);
}

int main(int argc, char **argv)
{
	const char *address =
		address_argument(argc, argv, "Listens there, and gives each client a buffer.");
	fabrt_t *rt;

	check(fabrt_open(&rt, NULL));
	check(fabrt_serve(rt, BUFFER_GET_KEY, on_get_key, NULL));
	check(fabrt_serve(rt, BUFFER_CHECKSUM, on_checksum, NULL));
	check(fabrt_on_event(rt, on_event, NULL));
	serve_until_stopped(rt, address);
	check(fabrt_close(rt));
	return EXIT_SUCCESS;
}
