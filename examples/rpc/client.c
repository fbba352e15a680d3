/* Puts, gets and deletes many keys, checking every reply. Many calls are in flight at once, and
 * each reply submits the next: fabrt packs what one turn of the loop submits into one frame.
 *
 *     FABRT_SECRET=... rpc-client server:7400 */
#include "../support.h"
#include "protocol.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
	KEYS = 100000,
	IN_FLIGHT = 64,
};

/* As a request lays them out. */
struct pair {
	char key[24];
	char value[32];
};

/* One method, called for every key. */
struct pass {
	const char *name;
	uint32_t method;
	uint32_t expected_code;
	size_t submitted;
	size_t answered;
};

/* The server's peer_data, which comes back with every result. */
struct client {
	fabrt_t *rt;
	fabrt_peer_t server;
	struct pass pass;
	struct pair pairs[KEYS];
};

static void on_reply(void *pair, const fabrt_result_t *reply);

static void submit_more(struct client *client)
{
	struct pass *pass = &client->pass;

	while (pass->submitted < KEYS && pass->submitted - pass->answered < IN_FLIGHT) {
		struct pair *pair = &client->pairs[pass->submitted];
		size_t len = pass->method == KV_PUT ? sizeof *pair : sizeof pair->key;
		int rc = fabrt_call(client->rt, client->server, pass->method, pair, len,
				    &(fabrt_op_t){.done = on_reply, .arg = pair});

		/* The queue is full of our own calls, so a reply will bring us back here. */
		if (rc == -EAGAIN && pass->submitted > pass->answered)
			return;
		check(rc);
		pass->submitted++;
	}
}

static void verify(const struct pass *pass, const struct pair *pair, const fabrt_result_t *reply)
{
	if (reply->value != pass->expected_code)
		errx(EXIT_FAILURE, "%s %s: reply code %" PRIu64 ", not %" PRIu32, pass->name,
		     pair->key, reply->value, pass->expected_code);
	if (pass->method != KV_GET || reply->value != KV_OK)
		return;
	if (reply->len != sizeof pair->value || memcmp(reply->data, pair->value, reply->len) != 0)
		errx(EXIT_FAILURE, "%s %s: wrong value", pass->name, pair->key);
}

static void on_reply(void *pair, const fabrt_result_t *reply)
{
	struct client *client = reply->peer_data;

	check_result(reply);
	verify(&client->pass, pair, reply);
	if (++client->pass.answered == KEYS)
		fabrt_stop(reply->rt);
	else
		submit_more(client);
}

static void run_pass(struct client *client, const char *name, uint32_t method, uint32_t code)
{
	double start = seconds_now();

	client->pass = (struct pass){.name = name, .method = method, .expected_code = code};
	submit_more(client);
	check(fabrt_run(client->rt));
	printf("%-12s %9.0f calls/s\n", name, KEYS / (seconds_now() - start));
}

static void make_pairs(struct pair *pairs)
{
	uint64_t prefix; /* Keeps clients that run at once out of each other's keys. */

	if (getrandom(&prefix, sizeof prefix, 0) < 0)
		err(EXIT_FAILURE, "getrandom");
	for (unsigned i = 0; i < KEYS; i++) {
		/* Fills the array exactly, so that the value follows the key's NUL. */
		snprintf(pairs[i].key, sizeof pairs[i].key, "%016" PRIx64 "/%06u", prefix, i);
		snprintf(pairs[i].value, sizeof pairs[i].value, "%u of %" PRIx64, i, prefix);
	}
}

int main(int argc, char **argv)
{
	const char *address = address_argument(argc, argv, "Exercises the rpc-server there.");
	static struct client client;

	make_pairs(client.pairs);
	check(fabrt_open(&client.rt, NULL));
	client.server = connect_to(client.rt, address);
	check(fabrt_peer_attach(client.rt, client.server, &client));

	run_pass(&client, "put", KV_PUT, KV_OK);
	run_pass(&client, "get", KV_GET, KV_OK);
	run_pass(&client, "delete", KV_DELETE, KV_OK);
	run_pass(&client, "get deleted", KV_GET, KV_NOT_FOUND);
	printf("verified %d keys\n", KEYS);

	check(fabrt_close(client.rt));
	return EXIT_SUCCESS;
}
