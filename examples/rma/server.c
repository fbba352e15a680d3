/* Lends memory to clients. They read and write it with no handler here: the server only has to
 * keep turning its loop.
 *
 *     FABRT_SECRET=... rma-server 0.0.0.0:7401 */
#include "../support.h"
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <stdlib.h>

enum {
	MAX_LOANS = 64,
};

/* Its client's peer_data. */
struct loan {
	fabrt_mem_t mem;
	unsigned char bytes[LOAN_BYTES];
};

static unsigned loans;

/* One client's trouble must not end the service, so this does not use check(). */
static void reply(const fabrt_message_t *call, uint32_t code, const void *data, size_t len)
{
	if (call->request.id && fabrt_reply(call->rt, call->request, code, data, len) < 0) {
		warnx("dropping a client: %s", fabrt_error());
		fabrt_disconnect(call->rt, call->peer);
	}
}

static struct loan *loan_open(fabrt_t *rt, fabrt_peer_t client)
{
	/* Zeroed, so that a client cannot read what another left behind. */
	struct loan *loan = loans < MAX_LOANS ? calloc(1, sizeof *loan) : NULL;

	if (!loan)
		return NULL;
	fabrt_region_t region = {
		.addr = loan->bytes,
		.len = sizeof loan->bytes,
		.access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE,
	};
	if (fabrt_register(rt, &region, &loan->mem) < 0) {
		warnx("%s", fabrt_error());
		free(loan);
		return NULL;
	}
	fabrt_peer_attach(rt, client, loan);
	loans++;
	return loan;
}

static void loan_free(void *loan, const fabrt_result_t *result)
{
	(void)result;
	free(loan);
	loans--;
}

static void on_borrow(void *arg, const fabrt_message_t *call)
{
	struct loan *loan = call->peer_data ? call->peer_data : loan_open(call->rt, call->peer);
	fabrt_key_t key;

	(void)arg;
	if (loan && fabrt_key(call->rt, loan->mem, &key) == 0)
		reply(call, LOAN_OK, &key, sizeof key);
	else
		reply(call, LOAN_UNAVAILABLE, NULL, 0);
}

static void on_checksum(void *arg, const fabrt_message_t *call)
{
	const struct loan *loan = call->peer_data;

	(void)arg;
	if (loan) {
		uint64_t sum = htole64(loan_checksum(loan->bytes));
		reply(call, LOAN_OK, &sum, sizeof sum);
	} else {
		reply(call, LOAN_UNAVAILABLE, NULL, 0);
	}
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct loan *loan = result->peer_data;

	(void)arg;
	if (event != FABRT_EVENT_PEER_DOWN || !loan)
		return;
	/* The client may have passed its key on, so the memory is ours again only in the callback.
	 * A runtime that is closing may refuse, but by then nobody reaches the memory. */
	if (fabrt_deregister(result->rt, loan->mem, &(fabrt_op_t){.done = loan_free, .arg = loan}) <
	    0)
		loan_free(loan, result);
}

int main(int argc, char **argv)
{
	const char *address = address_argument(argc, argv, "Lends memory to clients there.");
	fabrt_t *rt;

	check(fabrt_open(&rt, NULL));
	check(fabrt_serve(rt, LOAN_BORROW, on_borrow, NULL));
	check(fabrt_serve(rt, LOAN_CHECKSUM, on_checksum, NULL));
	check(fabrt_on_event(rt, on_event, NULL));
	serve_until_stopped(rt, address);
	check(fabrt_close(rt));
	return EXIT_SUCCESS;
}
