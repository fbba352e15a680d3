#include "vectors.h"

#include <errno.h>

static size_t next_slot(const struct vectors *vectors)
{
	return vectors->submitted * vectors->client->options->segments % vectors->pool.shape.slots;
}

static bool wants_more(const struct vectors *vectors)
{
	return vectors->submitted == 0 || next_slot(vectors) > 0 || now_ns() < vectors->deadline_ns;
}

static void on_done(void *arg, const fabrt_result_t *result);

static bool submit(struct vectors *vectors)
{
	struct client *client = vectors->client;
	const fabrt_segment_t *first = vectors->segments + next_slot(vectors);
	fabrt_op_t op = {.done = on_done, .arg = vectors};
	uint64_t started = now_ns();
	int rc = (client->options->reads ? fabrt_readv : fabrt_writev)(
		client->loop.rt, client->peer, first, client->options->segments, &op);

	/* The next callback tries again. */
	if (rc == -EAGAIN && vectors->ended < vectors->submitted)
		return false;
	must(rc);
	vectors->submit_ns[vectors->submitted++ % TIMED_SUBMITS] = now_ns() - started;
	return true;
}

static void refill(struct vectors *vectors)
{
	while (vectors->submitted - vectors->ended < vectors->client->options->window)
		if (!wants_more(vectors) || !submit(vectors))
			return;
}

static void on_done(void *arg, const fabrt_result_t *result)
{
	struct vectors *vectors = arg;

	must_have_succeeded(result);
	vectors->ended++;
	refill(vectors);
	if (vectors->ended == vectors->submitted)
		loop_stop(&vectors->client->loop);
}

void vectors_open(struct vectors *vectors, struct client *client)
{
	struct pool_shape shape = client->options->pool;
	fabrt_key_t *their_keys = allocate(shape.regions, sizeof *their_keys);

	vectors->client = client;
	client_ask(client, METHOD_OPEN_POOL, their_keys, shape.regions * sizeof *their_keys);
	pool_open(&vectors->pool, client->loop.rt, shape, CLIENT_SEED);
	vectors->segments = pool_scatter(&vectors->pool, their_keys);
}

void vectors_start(struct vectors *vectors)
{
	vectors->submitted = vectors->ended = 0;
	vectors->deadline_ns = UINT64_MAX;
	vectors->started_ns = now_ns();
	refill(vectors);
}

struct vector_figures vectors_finish(struct vectors *vectors, uint64_t after_ns)
{
	struct vector_figures figures;

	vectors->deadline_ns = now_ns() + after_ns;
	loop_run(&vectors->client->loop);
	figures.segments_per_second =
		per_second(vectors->ended * vectors->client->options->segments,
			   now_ns() - vectors->started_ns);

	size_t timed = vectors->ended < TIMED_SUBMITS ? vectors->ended : TIMED_SUBMITS;
	figures.median_submit_ns = percentile(vectors->submit_ns, timed, 50);
	return figures;
}

void vectors_check(struct vectors *vectors)
{
	uint64_t theirs = 0;

	client_ask(vectors->client, METHOD_DIGEST, &theirs, sizeof theirs);
	if (theirs != pool_digest(&vectors->pool))
		die("the vectors left wrong data");
}
