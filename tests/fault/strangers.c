/* Connections from those who do not know the secret, on the control port and on the rail's.
 * The port of a local rail is its Unix socket. */
#include <netinet/in.h>

#include "endpoint.h"
#include "fault.h"
#include "impostor.h"
#include "local_end.h"

#define SECRET "secret=sesame"

enum {
	/* Well past what a runtime keeps, so that one that kept them all would show. */
	CROWD = 500,
	LATECOMERS = 200,
	/* Of fds, a little above the library's own bounds. */
	MOST_ON_CONTROL_PORT = 300,
	MOST_ON_RAIL_PORT = 150,
};

/* What a stranger says as it connects. Gives the length. */
typedef size_t speech_fn(uint8_t *to, uint64_t seed);

static size_t nothing(uint8_t *to, uint64_t seed)
{
	(void)to;
	(void)seed;
	return 0;
}

static size_t noise(uint8_t *to, uint64_t seed)
{
	size_t len = 1 + random_next(&seed) % MAX_HANDSHAKE_SIZE;

	pattern_fill(to, len, seed);
	return len;
}

static size_t a_hello(uint8_t *to, uint64_t seed)
{
	(void)seed;
	return encode_hello(to, WIRE_VERSION_OLDEST, WIRE_VERSION_NEWEST);
}

static size_t part_of_a_hello(uint8_t *to, uint64_t seed)
{
	return 1 + seed % (a_hello(to, seed) - 1);
}

/* How the tcp provider starts a connection: 32 bytes, of which the first four are a version, a type
 * and the big-endian length of the data that follows. On a local rail the data is all. */
static size_t request_header(uint8_t *to, uint16_t data_len)
{
	static const uint8_t request[32] = {3, 0};
	uint16_t announced = htons(data_len);

	if (rails_are_local())
		return 0;
	memcpy(to, request, sizeof(request));
	memcpy(to + 2, &announced, sizeof(announced));
	return sizeof(request);
}

static size_t part_of_a_request_header(uint8_t *to, uint64_t seed)
{
	pattern_fill(to, LINK_TOKEN_SIZE, seed);
	return 1 +
	       seed % ((rails_are_local() ? LINK_TOKEN_SIZE : request_header(to, LINK_TOKEN_SIZE)) -
		       1);
}

static size_t a_request_without_its_data(uint8_t *to, uint64_t seed)
{
	return request_header(to, seed % 8 ? LINK_TOKEN_SIZE : UINT16_MAX);
}

/* As long as a true request; or on a local rail, which has no way to promise, longer. */
static size_t a_request_that_promises_more(uint8_t *to, uint64_t seed)
{
	size_t len = request_header(to, 4 * LINK_TOKEN_SIZE);
	size_t data_len = rails_are_local() ? 4 * LINK_TOKEN_SIZE : LINK_TOKEN_SIZE;

	pattern_fill(to + len, data_len, seed);
	return len + data_len;
}

static size_t a_request_with_a_forged_token(uint8_t *to, uint64_t seed)
{
	size_t token_len = seed % 2 ? LINK_TOKEN_SIZE : seed % LINK_TOKEN_SIZE;
	size_t len = request_header(to, (uint16_t)token_len);

	pattern_fill(to + len, token_len, seed);
	return len + token_len;
}

struct crowd {
	struct entrance at;
	const struct local_end *props; /* Whose fds those at a Unix socket show. */
	size_t count;
	int fds[CROWD + LATECOMERS];
	/* The target's, before the crowd came and at most since. */
	size_t fds_at_rest, fds_at_peak;
};

static void disperse(void *arg)
{
	struct crowd *crowd = arg;

	while (crowd->count > 0)
		close(crowd->fds[--crowd->count]);
}

/* Gives the rail's entrance. The pair's own peer is there before any stranger. */
static struct entrance open_guarded_pair(const char *target_timeout)
{
	int rail_port = reserve_port();
	struct entrance rail;

	need_fds(2048);
	pair_open_with(SECRET " " LONG_TIMEOUT,
		       text_new(SECRET " rail_port=%d %s", rail_port, target_timeout));
	rail = find_rail(pair.target->shared->port, "sesame", rail_port);
	await_every_link();
	return rail;
}

static struct entrance control_port(void)
{
	return entrance_at_port(pair.target->shared->port);
}

static struct crowd *crowd_new(struct entrance at)
{
	struct crowd *crowd = buffer_new(sizeof(*crowd));

	crowd->at = at;
	if (at.any.sa_family == AF_UNIX)
		crowd->props = local_end_new();
	crowd->fds_at_rest = crowd->fds_at_peak = open_fds(pair.target->pid);
	defer(disperse, crowd);
	return crowd;
}

static void count_target_fds(struct crowd *crowd)
{
	crowd->fds_at_peak = max_u64(crowd->fds_at_peak, open_fds(pair.target->pid));
}

/* At a Unix socket some show a good ring and bell, and some too few fds or too many. */
static void speak(const struct crowd *crowd, int fd, speech_fn *speech)
{
	static const size_t fd_counts[] = {2, 0, 1, 0, 2, 0, 3};
	uint8_t words[MAX_HANDSHAKE_SIZE];
	size_t len = speech(words, crowd->count);

	if (!crowd->props) {
		tcp_send(fd, words, len);
	} else if (speech != nothing) {
		const struct local_side *side = &crowd->props->own;

		send_with_fds(fd, words, len, (int[]){side->memfd, side->bell, side->bell},
			      fd_counts[crowd->count % LENGTH(fd_counts)]);
	}
}

static void crowd_add(struct crowd *crowd, speech_fn *speech, size_t count)
{
	for (; count > 0 && crowd->count < LENGTH(crowd->fds); count--) {
		int fd = entrance_connect(&crowd->at);

		speak(crowd, fd, speech);
		crowd->fds[crowd->count++] = fd;
	}
	count_target_fds(crowd);
}

/* More strangers come between the steps of its handshake. */
static void assert_a_real_client_gets_in(struct crowd *crowd, speech_fn *speech)
{
	uint64_t deadline_ms = now_ms() + PATIENCE_MS;
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	assert_ok(fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
	while (connected->calls == 0) {
		crowd_add(crowd, speech, 10);
		turn_before(PLACE(connected), deadline_ms, 1);
	}
	assert_ends(connected, 0);
	assert_carries_data(peer, pair.key);
	assert_ok(fabrt_disconnect(pair.rt, peer));
}

static void assert_no_trace_is_left(const struct crowd *crowd, size_t most_fds)
{
	assert_at_most(crowd->fds_at_peak - crowd->fds_at_rest, most_fds);
	turn_until(open_fds(pair.target->pid) == crowd->fds_at_rest);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
}

/* No timeout thins this crowd out. */
static void assert_withstands(struct entrance at, speech_fn *speech, size_t most_fds)
{
	struct crowd *crowd = crowd_new(at);

	crowd_add(crowd, speech, CROWD);
	assert_echoes(pair.rt, pair.peer);
	assert_a_real_client_gets_in(crowd, speech);
	count_target_fds(crowd);
	disperse(crowd);
	assert_no_trace_is_left(crowd, most_fds);
}

static void assert_control_port_withstands(speech_fn *speech)
{
	open_guarded_pair(LONG_TIMEOUT);
	assert_withstands(control_port(), speech, MOST_ON_CONTROL_PORT);
}

static void assert_rail_port_withstands(speech_fn *speech)
{
	assert_withstands(open_guarded_pair(LONG_TIMEOUT), speech, MOST_ON_RAIL_PORT);
}

Scenario(control_port, noise_keeps_no_client_out)
{
	assert_control_port_withstands(noise);
}

Scenario(control_port, silent_connections_keep_no_client_out)
{
	assert_control_port_withstands(nothing);
}

Scenario(control_port, half_spoken_hellos_keep_no_client_out)
{
	assert_control_port_withstands(part_of_a_hello);
}

Scenario(control_port, hellos_without_a_proof_keep_no_client_out)
{
	assert_control_port_withstands(a_hello);
}

Scenario(rail_port, noise_keeps_no_client_out)
{
	assert_rail_port_withstands(noise);
}

Scenario(rail_port, silent_connections_keep_no_client_out)
{
	assert_rail_port_withstands(nothing);
}

Scenario(rail_port, half_spoken_requests_keep_no_client_out)
{
	assert_rail_port_withstands(part_of_a_request_header);
}

Scenario(rail_port, requests_whose_data_never_comes_keep_no_client_out)
{
	assert_rail_port_withstands(a_request_without_its_data);
}

Scenario(rail_port, forged_tokens_keep_no_client_out)
{
	struct entrance rail = open_guarded_pair(LONG_TIMEOUT);
	/* Such an endpoint takes the connection whatever its data, out of the rail's sight. */
	bool keeps_all = rails_are_connectionless() && strcmp(endpoint_provider(), "tcp") == 0;

	assert_withstands(rail, a_request_with_a_forged_token,
			  MOST_ON_RAIL_PORT + (keeps_all ? CROWD + LATECOMERS : 0));
}

static bool all_are_hung_up_on(struct crowd *crowd)
{
	count_target_fds(crowd);
	for (size_t i = 0; i < crowd->count; i++) {
		if (!is_hung_up(crowd->fds[i]))
			return false;
	}
	return true;
}

/* The kernel holds the silent ones back at first, so only this sees what they cost in the end. */
static void assert_outlasts(struct entrance at, speech_fn *const speeches[3], size_t most_fds)
{
	struct crowd *crowd = crowd_new(at);

	crowd_add(crowd, speeches[0], CROWD - 100);
	crowd_add(crowd, speeches[1], 50);
	crowd_add(crowd, speeches[2], 50);
	assert_does_not_spin(pair.target->pid);
	turn_until(all_are_hung_up_on(crowd));
	assert_a_real_client_gets_in(crowd, noise);
	assert_no_trace_is_left(crowd, most_fds);
}

Scenario(control_port, those_who_linger_are_hung_up_on)
{
	open_guarded_pair(SHORT_TIMEOUT);
	assert_outlasts(control_port(), (speech_fn *[]){nothing, part_of_a_hello, a_hello},
			MOST_ON_CONTROL_PORT);
}

Scenario(rail_port, those_who_linger_are_hung_up_on)
{
	assert_outlasts(
		open_guarded_pair(SHORT_TIMEOUT),
		(speech_fn *[]){nothing, part_of_a_request_header, a_request_without_its_data},
		MOST_ON_RAIL_PORT);
}

/* If the provider waits for missing data at all, each holds the loop for a tick of the kernel's
 * clock, and enough of them make a real client time out in the queue behind them. */
static void assert_nobody_is_held_up_by(speech_fn *speech)
{
	struct crowd *crowd = crowd_new(open_guarded_pair(LONG_TIMEOUT));
	uint64_t start_ms;

	target_stop(pair.target);
	crowd_add(crowd, speech, LENGTH(crowd->fds));
	target_resume(pair.target);
	start_ms = now_ms();
	assert_echoes(pair.rt, pair.peer);
	connect_now(pair.rt, pair.target->address);
	assert_at_most(now_ms() - start_ms, 2500);
}

Scenario(rail_port, requests_whose_data_never_comes_hold_up_no_peer_or_client)
{
	assert_nobody_is_held_up_by(a_request_without_its_data);
}

Scenario(rail_port, requests_that_promise_more_data_hold_up_no_peer_or_client)
{
	assert_nobody_is_held_up_by(a_request_that_promises_more);
}

Scenario(control_port, wrong_secrets_keep_no_client_out)
{
	struct outcome *attempts[CROWD];
	struct crowd *crowd;
	fabrt_t *intruder;

	open_guarded_pair(LONG_TIMEOUT);
	crowd = crowd_new(control_port());
	intruder = runtime_open("secret=guess " LONG_TIMEOUT);
	for (size_t i = 0; i < LENGTH(attempts); i++) {
		fabrt_peer_t peer;

		attempts[i] = outcome_new();
		assert_ok(fabrt_connect(intruder, pair.target->address, &peer, &attempts[i]->op));
	}
	assert_a_real_client_gets_in(crowd, noise);
	for (size_t i = 0; i < LENGTH(attempts); i++)
		assert_ends(attempts[i], -EACCES);
	assert_no_trace_is_left(crowd, MOST_ON_CONTROL_PORT);
}
