/* Unauthenticated connections, on the control port and on the rail's port. The port of a local rail
 * is its Unix socket. */
#include <netinet/in.h>

#include "endpoint.h"
#include "fault.h"
#include "impostor.h"
#include "local_end.h"

#define SECRET "secret=sesame"

enum {
	/* Far more connections than a runtime keeps, so that a runtime that kept them all would
	 * fail the test. */
	FLOOD = 500,
	EXTRA_CONNECTIONS = 200,
	/* Limits on fds, a little above the library's own bounds. */
	MAX_ON_CONTROL_PORT = 300,
	MAX_ON_RAIL_PORT = 150,
};

/* Writes the bytes that an unauthenticated connection sends, and returns their length. */
typedef size_t payload_fn(uint8_t *to, uint64_t seed);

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

/* As long as a valid request. A local rail's request has no length field, so there the junk is
 * longer. */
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

struct flood {
	struct entrance at;
	const struct local_end
		*fd_source; /* The end whose fds the connections to a Unix socket pass. */
	size_t count;
	int fds[FLOOD + EXTRA_CONNECTIONS];
	/* The target's fd count before the connections came, and its peak since. */
	size_t fds_before, fds_at_peak;
};

static void flood_close(void *arg)
{
	struct flood *flood = arg;

	while (flood->count > 0)
		close(flood->fds[--flood->count]);
}

/* Returns the rail's listening address. The pair connects before any unauthenticated connection. */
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

/* For a scenario that goes on to connect to the rail. */
static struct entrance open_guarded_rail(const char *target_timeout)
{
	need_rail_sockets();
	return open_guarded_pair(target_timeout);
}

static struct entrance control_port(void)
{
	return entrance_at_port(pair.target->shared->port);
}

static struct flood *flood_new(struct entrance at)
{
	struct flood *flood = buffer_new(sizeof(*flood));

	flood->at = at;
	if (at.any.sa_family == AF_UNIX)
		flood->fd_source = local_end_new();
	flood->fds_before = flood->fds_at_peak = open_fds(pair.target->pid);
	defer(flood_close, flood);
	return flood;
}

static void count_target_fds(struct flood *flood)
{
	flood->fds_at_peak = max_u64(flood->fds_at_peak, open_fds(pair.target->pid));
}

/* At a Unix socket, some connections pass a valid ring and wake fd, and some pass too few fds or
 * too many. */
static void send_payload(const struct flood *flood, int fd, payload_fn *payload)
{
	static const size_t fd_counts[] = {2, 0, 1, 0, 2, 0, 3};
	uint8_t words[MAX_HANDSHAKE_SIZE];
	size_t len = payload(words, flood->count);

	if (!flood->fd_source) {
		tcp_send(fd, words, len);
	} else if (payload != nothing) {
		const struct local_side *side = &flood->fd_source->own;

		send_with_fds(fd, words, len, (int[]){side->memfd, side->wake_fd, side->wake_fd},
			      fd_counts[flood->count % LENGTH(fd_counts)]);
	}
}

static void flood_add(struct flood *flood, payload_fn *payload, size_t count)
{
	for (; count > 0 && flood->count < LENGTH(flood->fds); count--) {
		int fd = entrance_connect(&flood->at);

		send_payload(flood, fd, payload);
		flood->fds[flood->count++] = fd;
	}
	count_target_fds(flood);
}

/* More unauthenticated connections arrive between the steps of the client's handshake. */
static void assert_a_real_client_gets_in(struct flood *flood, payload_fn *payload)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	assert_ok(fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
	while (connected->calls == 0) {
		flood_add(flood, payload, 10);
		turn_before(SOURCE_LINE(connected), deadline_ms, 1);
	}
	assert_ends(connected, 0);
	assert_carries_data(peer, pair.key);
	assert_ok(fabrt_disconnect(pair.rt, peer));
}

static void assert_no_trace_is_left(const struct flood *flood, size_t max_fds)
{
	assert_at_most(flood->fds_at_peak - flood->fds_before, max_fds);
	turn_until(open_fds(pair.target->pid) == flood->fds_before);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
}

/* No timeout closes any of these connections. */
static void assert_withstands(struct entrance at, payload_fn *payload, size_t max_fds)
{
	struct flood *flood = flood_new(at);

	flood_add(flood, payload, FLOOD);
	assert_echoes(pair.rt, pair.peer);
	assert_a_real_client_gets_in(flood, payload);
	count_target_fds(flood);
	flood_close(flood);
	assert_no_trace_is_left(flood, max_fds);
}

static void assert_control_port_withstands(payload_fn *payload)
{
	open_guarded_pair(LONG_TIMEOUT);
	assert_withstands(control_port(), payload, MAX_ON_CONTROL_PORT);
}

static void assert_rail_port_withstands(payload_fn *payload)
{
	assert_withstands(open_guarded_rail(LONG_TIMEOUT), payload, MAX_ON_RAIL_PORT);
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
	struct entrance rail = open_guarded_rail(LONG_TIMEOUT);
	/* A connectionless endpoint accepts the connection whatever its data, and the rail never
	 * sees it. */
	bool keeps_all = rails_are_connectionless() && strcmp(endpoint_provider(), "tcp") == 0;

	assert_withstands(rail, a_request_with_a_forged_token,
			  MAX_ON_RAIL_PORT + (keeps_all ? FLOOD + EXTRA_CONNECTIONS : 0));
}

static bool all_are_hung_up_on(struct flood *flood)
{
	count_target_fds(flood);
	for (size_t i = 0; i < flood->count; i++) {
		if (!is_hung_up(flood->fds[i]))
			return false;
	}
	return true;
}

/* The kernel defers silent connections at first, so only this scenario sees their final cost. */
static void assert_outlasts(struct entrance at, payload_fn *const payloads[3], size_t max_fds)
{
	struct flood *flood = flood_new(at);

	flood_add(flood, payloads[0], FLOOD - 100);
	flood_add(flood, payloads[1], 50);
	flood_add(flood, payloads[2], 50);
	assert_does_not_spin(pair.target->pid);
	turn_until(all_are_hung_up_on(flood));
	assert_a_real_client_gets_in(flood, noise);
	assert_no_trace_is_left(flood, max_fds);
}

Scenario(control_port, those_who_linger_are_hung_up_on)
{
	open_guarded_pair(SHORT_TIMEOUT);
	assert_outlasts(control_port(), (payload_fn *[]){nothing, part_of_a_hello, a_hello},
			MAX_ON_CONTROL_PORT);
}

Scenario(rail_port, those_who_linger_are_hung_up_on)
{
	assert_outlasts(
		open_guarded_rail(SHORT_TIMEOUT),
		(payload_fn *[]){nothing, part_of_a_request_header, a_request_without_its_data},
		MAX_ON_RAIL_PORT);
}

/* If the provider waits for missing data, each connection blocks the loop for a kernel tick. Enough
 * such connections make a real client time out in the queue behind them. */
static void assert_nobody_is_held_up_by(payload_fn *payload)
{
	struct flood *flood = flood_new(open_guarded_rail(LONG_TIMEOUT));
	uint64_t start_ms;

	target_stop(pair.target);
	flood_add(flood, payload, LENGTH(flood->fds));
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
	struct outcome *attempts[FLOOD];
	struct flood *flood;
	fabrt_t *intruder;

	open_guarded_pair(LONG_TIMEOUT);
	flood = flood_new(control_port());
	intruder = runtime_open("secret=guess " LONG_TIMEOUT);
	for (size_t i = 0; i < LENGTH(attempts); i++) {
		fabrt_peer_t peer;

		attempts[i] = outcome_new();
		assert_ok(fabrt_connect(intruder, pair.target->address, &peer, &attempts[i]->op));
	}
	assert_a_real_client_gets_in(flood, noise);
	for (size_t i = 0; i < LENGTH(attempts); i++)
		assert_ends(attempts[i], -EACCES);
	assert_no_trace_is_left(flood, MAX_ON_CONTROL_PORT);
}
