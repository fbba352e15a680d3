/* Gets the key of a buffer on the server, writes the buffer, has the server checksum it, and reads
 * it back. The transfers have no callbacks: one flush waits for all of them and reports any
 * failure.
 *
 *     FABRT_SECRET=... rma-client server:7401 */
#include "../support.h"
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	ROUNDS = 16,
};

struct client {
	fabrt_t *rt;
	fabrt_peer_t server;
	fabrt_key_t key;
	unsigned char sent[BUFFER_BYTES];
	unsigned char received[BUFFER_BYTES];
};

struct answer {
	void *to;
	size_t len;
};

static void on_answer(void *arg, const fabrt_result_t *reply)
{
	const struct answer *answer = arg;

	check_result(reply);
	if (reply->value != BUFFER_OK || reply->len != answer->len)
		errx(EXIT_FAILURE, "the server has no buffer for this client");
	memcpy(answer->to, reply->data, reply->len);
	fabrt_stop(reply->rt);
}

/* Makes a blocking call: runs the loop until the callback stops it. */
static void ask(struct client *client, uint32_t method, void *to, size_t len)
{
	struct answer answer = {to, len};

	check(fabrt_call(client->rt, client->server, method, NULL, 0,
			 &(fabrt_op_t){.done = on_answer, .arg = &answer}));
	check(fabrt_run(client->rt));
}

static void on_flushed(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	check_result(result);
	fabrt_stop(result->rt);
}

static void flush(struct client *client)
{
	check(fabrt_flush(client->rt, client->server, &(fabrt_op_t){.done = on_flushed}));
	check(fabrt_run(client->rt));
}

static int write_block(struct client *client, size_t at, size_t len)
{
	return fabrt_write(client->rt, client->server, client->sent + at, len, &client->key, at,
			   NULL);
}

static int read_block(struct client *client, size_t at, size_t len)
{
	return fabrt_read(client->rt, client->server, client->received + at, len, &client->key, at,
			  NULL);
}

/* Transfers the whole buffer, block by block, ROUNDS times. Returns megabytes per second. */
static double transfer(struct client *client, int (*submit_block)(struct client *, size_t, size_t),
		       size_t block)
{
	double start = seconds_now();

	for (int round = 0; round < ROUNDS; round++) {
		for (size_t at = 0; at < BUFFER_BYTES; at += block) {
			int rc;

			while ((rc = submit_block(client, at, block)) == -EAGAIN)
				flush(client);
			check(rc);
		}
		flush(client);
	}
	return ROUNDS * BUFFER_BYTES / 1e6 / (seconds_now() - start);
}

static void exercise(struct client *client, size_t block)
{
	uint64_t server_sum = 0;

	/* The data differs for each block size, so data from an earlier pass cannot look
	 * correct. */
	for (size_t i = 0; i < BUFFER_BYTES; i++)
		client->sent[i] = (unsigned char)((i + block) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
	memset(client->received, 0, BUFFER_BYTES);

	double write_rate = transfer(client, write_block, block);
	ask(client, BUFFER_CHECKSUM, &server_sum, sizeof server_sum);
	if (le64toh(server_sum) != buffer_checksum(client->sent))
		errx(EXIT_FAILURE, "the server does not see what was written");

	double read_rate = transfer(client, read_block, block);
	if (memcmp(client->received, client->sent, BUFFER_BYTES) != 0)
		errx(EXIT_FAILURE, "what was read is not what was written");

	printf("%4zu KiB blocks: write %6.0f MB/s, read %6.0f MB/s\n", block >> 10, write_rate,
	       read_rate);
}

int main(int argc, char **argv)
{
	const char *address = address_argument(argc, argv, "Exercises the rma-server there.");
	static struct client client;

	check(fabrt_open(&client.rt, NULL));
	client.server = connect_to(client.rt, address);
	ask(&client, BUFFER_GET_KEY, &client.key, sizeof client.key);

	exercise(&client, 4 << 10);
	exercise(&client, 1 << 20);
	printf("verified %zu MiB\n", BUFFER_BYTES >> 20);

	check(fabrt_close(client.rt));
	return EXIT_SUCCESS;
}
