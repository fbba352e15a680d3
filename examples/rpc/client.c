/* Puts, gets and deletes many keys, and checks every reply. Many calls are in flight at once, and
 * each reply's callback submits the next call. fabrt packs the calls that are submitted in one turn
 * of the loop into one frame.
 *
 *     FABRT_SECRET=... rpc-client server:7400 */
#include "../support.h"
#include "protocol.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
	KEYS = 100000,
	IN_FLIGHT = 64,
	MAX_CONNECTIONS = 256,
};

/* The layout of a KV_PUT request. */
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

/* Each connection's peer_data, which comes back with every result. */
struct client {
	fabrt_t *rt;
	fabrt_peer_t connections[MAX_CONNECTIONS];
	unsigned connection_count;
	unsigned passes_done;
	struct pass pass;
	struct pair pairs[KEYS];
};

static void on_reply(void *pair, const fabrt_result_t *reply);

/* Consecutive keys use the same connection, so that they share a frame. Each pass shifts the keys
 * to the next connection, which another of the server's threads may be serving. */
static fabrt_peer_t next_connection(const struct client *client)
{
	size_t turn = client->pass.submitted / IN_FLIGHT + client->passes_done;

	return client->connections[turn % client->connection_count];
}

static void submit_more(struct client *client)
{
	struct pass *pass = &client->pass;

	while (pass->submitted < KEYS && pass->submitted - pass->answered < IN_FLIGHT) {
		struct pair *pair = &client->pairs[pass->submitted];
		size_t len = pass->method == KV_PUT ? sizeof *pair : sizeof pair->key;
		int rc = fabrt_call(client->rt, next_connection(client), pass->method, pair, len,
				    &(fabrt_op_t){.done = on_reply, .arg = pair});

		/* The queue is full of our own calls, so a reply will call this function again. */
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
	client->passes_done++;
	printf("%-12s %9.0f calls/s\n", name, KEYS / (seconds_now() - start));
}

static void make_pairs(struct pair *pairs)
{
	uint64_t prefix; /* Keeps the keys of concurrent clients distinct. */

	if (getrandom(&prefix, sizeof prefix, 0) < 0)
		err(EXIT_FAILURE, "getrandom");
	for (unsigned i = 0; i < KEYS; i++) {
		/* Fills the array exactly, so that the value follows the key's NUL. */
		snprintf(pairs[i].key, sizeof pairs[i].key, "%016" PRIx64 "/%06u", prefix, i);
		snprintf(pairs[i].value, sizeof pairs[i].value, "%u of %" PRIx64, i, prefix);
	}
}

/* The name is the server's `name` setting. */
static void print_connection(void *arg, const fabrt_connection_t *connection)
{
	(void)arg;
	printf("connected to '%s' over %s\n", connection->name, connection->provider);
}

static void add_connection(struct client *client, const char *address)
{
	fabrt_peer_t server = connect_to(client->rt, address);

	check(fabrt_peer_describe(client->rt, server, print_connection, NULL));
	check(fabrt_peer_attach(client->rt, server, client));
	client->connections[client->connection_count++] = server;
}

static _Noreturn void exit_with_usage(int status)
{
	fputs("Usage: rpc-client [--connections N] HOST:PORT\n"
	      "Puts, gets and deletes keys at the rpc-server there, and checks every reply.\n"
	      "  --connections N  Spread the calls over N connections (default: 1).\n"
	      "Beyond loopback, set the same FABRT_SECRET for the server and its clients.\n",
	      status == EXIT_SUCCESS ? stdout : stderr);
	exit(status);
}

/* Returns the address. */
static const char *parse_arguments(int argc, char **argv, unsigned *connections)
{
	static const struct option known[] = {
		{"connections", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};

	*connections = 1;
	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option != 'c')
			exit_with_usage(option == 'h' ? EXIT_SUCCESS : 2);
		*connections = option_between("--connections", optarg, 1, MAX_CONNECTIONS);
	}
	if (optind != argc - 1)
		exit_with_usage(2);
	return argv[optind];
}

int main(int argc, char **argv)
{
	static struct client client;
	unsigned connections;
	const char *address = parse_arguments(argc, argv, &connections);

	make_pairs(client.pairs);
	check(fabrt_open(&client.rt, NULL));
	do
		add_connection(&client, address);
	while (client.connection_count < connections);

	run_pass(&client, "put", KV_PUT, KV_OK);
	run_pass(&client, "get", KV_GET, KV_OK);
	run_pass(&client, "delete", KV_DELETE, KV_OK);
	run_pass(&client, "get deleted", KV_GET, KV_NOT_FOUND);
	printf("verified %d keys\n", KEYS);

	check(fabrt_close(client.rt));
	return EXIT_SUCCESS;
}
