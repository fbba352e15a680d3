/* Reaching a peer: if the control connection works, the peer works. With LONG_TIMEOUT, a connect
 * that waited for any part of the peer timeout would fail the scenario. */
#include <fcntl.h>
#include <stdio.h>

#include "cables.h"
#include "fault.h"
#include "impostor.h"
#include "wire/bytes.h"
#include "wire/control.h"

#define RAIL_PORT "7001"

enum {
	MAX_PENDING = 256, /* as docs/security.md states */
};

struct description {
	const char *provider, *fallback;
};

static void save_description(void *arg, const fabrt_connection_t *connection)
{
	*(struct description *)arg = (struct description){text_new("%s", connection->provider),
							  text_new("%s", connection->fallback)};
}

/* `fallback` is a part of the expected text, or NULL if there must be none. */
static void assert_uses(fabrt_peer_t peer, const char *provider, const char *fallback)
{
	struct description got = {"", ""};

	assert_ok(fabrt_peer_describe(pair.rt, peer, save_description, &got));
	cr_assert_str_eq(got.provider, provider, "%s: %s", got.provider, got.fallback);
	cr_assert(fallback ? strstr(got.fallback, fallback) != NULL : !got.fallback[0], "'%s'",
		  got.fallback);
	assert_carries_data(peer, pair.key);
}

static struct outcome *start_connect(const char *address)
{
	struct outcome *connected = outcome_new();

	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, &connected->op));
	return connected;
}

static void assert_connect_fails(const char *address, int status, const char *text)
{
	struct outcome *connected = start_connect(address);

	assert_ends(connected, status);
	cr_assert(strstr(connected->result.detail, text), "%s", connected->result.detail);
}

/* ---- Falling back to the socket rail ---- */

static void open_pair_and_block_the_rail(const char *provider, const char *verdict)
{
	use_provider(provider);
	pair_open_distant(1, LONG_TIMEOUT " rail_port=" RAIL_PORT);
	assert_uses(pair.peer, "tcp", NULL);
	add_firewall_rule(text_new("tcp dport " RAIL_PORT " %s", verdict));
}

Scenario(fallback, follows_a_refused_rail_port)
{
	open_pair_and_block_the_rail("auto", "reject with tcp reset");
	assert_uses(connect_over_cable(), "socket", "tcp: the listener's rail cannot be reached");
}

Scenario(fallback, follows_a_silent_rail_port)
{
	open_pair_and_block_the_rail("auto", "drop");
	assert_uses(connect_over_cable(), "socket", "tcp: the listener's rail does not answer");
}

Scenario(fallback, is_not_for_a_named_provider)
{
	open_pair_and_block_the_rail("tcp", "reject with tcp reset");
	assert_connect_fails(pair.target->address, -ECONNRESET, "the link to its rail failed");
}

/* The target stops while the link's first packet is on the cable, for longer than a silent rail is
 * waited for. */
Scenario(fallback, is_not_caused_by_a_long_round_trip_or_a_busy_listener)
{
	struct outcome *connected;
	size_t sockets;

	use_provider("auto");
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 100}, LONG_TIMEOUT);
	sockets = count_fds("socket:");
	connected = start_connect(pair.target->address);
	turn_until(count_fds("socket:") >= sockets + 2);
	target_stop(pair.target);
	turn_for_ms(1800);
	target_resume(pair.target);
	assert_ends(connected, 0);
	assert_uses(pair.peer, "tcp", NULL);
}

Scenario(fallback, serves_a_process_whose_fi_provider_hides_every_provider)
{
	use_provider("auto");
	setenv("FI_PROVIDER", "shm", 1);
	pair_open_distant(1, "");
	assert_uses(pair.peer, "socket", "FI_PROVIDER=shm");
}

/* Passes one handshake message on. A `suffix` other than 0 follows in the same segment. */
static void forward_message(int from, int to, uint8_t suffix)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE + 1];
	struct handshake message;
	size_t len = 0;

	do
		tcp_receive(from, bytes + len++, 1);
	while (handshake_decode(bytes, len, &message) == 0);
	bytes[len] = suffix;
	tcp_send(to, bytes, len + (suffix != 0));
}

static void forward_handshake(int proxy, uint8_t after_welcome)
{
	int dialler = keep_fd(tcp_accept(proxy));
	int listener = keep_fd(tcp_connect(pair.target->shared->port));

	forward_message(dialler, listener, 0);
	forward_message(listener, dialler, 0);
	forward_message(dialler, listener, 0);
	forward_message(listener, dialler, after_welcome);
}

Scenario(fallback, follows_a_shortage_that_arrives_with_the_welcome)
{
	int port, proxy = tcp_listen(&port);
	struct outcome *connected;

	use_provider("auto");
	pair_prepare(LONG_TIMEOUT, LONG_TIMEOUT);
	connected = start_connect(loopback_address(port));
	forward_handshake(proxy, control_shortage_encode(-ENOMEM));
	forward_handshake(proxy, 0);
	assert_ends(connected, 0);
	assert_uses(pair.peer, "tcp", "local: the listener is out of memory");
}

/* ---- The socket rail ---- */

Scenario(socket_rail, drops_a_peer_that_sends_a_false_token_or_frame_length)
{
	const uint32_t lengths[] = {0, FRAME_LARGE + 1, UINT32_MAX};
	uint8_t bytes[CONTROL_TOKEN_SIZE];

	use_provider("socket");
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	for (size_t i = 0; i <= LENGTH(lengths); i++) {
		struct impostor *impostor = impostor_welcomed(pair.target->shared->port, "");
		bool is_forged = i == LENGTH(lengths);

		in_case("case %zu", i);
		impostor->token.proof[0] ^= is_forged;
		bytes[0] = CONTROL_TOKEN;
		link_token_encode(bytes + 1, &impostor->token);
		tcp_send(impostor->control, bytes, CONTROL_TOKEN_SIZE);
		if (!is_forged) {
			tcp_receive(impostor->control, bytes, CONTROL_TOKEN_SIZE);
			put_u32(bytes, lengths[i]);
			tcp_send(impostor->control, bytes, CONTROL_FRAME_PREFIX_SIZE);
			assert_status(
				await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, i)->status,
				-EPROTO);
		}
		turn_until(is_hung_up(impostor->control));
	}
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 1 + LENGTH(lengths));
	assert_echoes(pair.rt, pair.peer);
}

/* The answer overflows a tiny receive buffer, and its end stays in the target's kernel for longer
 * than the target's peer timeout. */
Scenario(socket_rail, keeps_a_peer_that_is_not_reading_its_answers)
{
	const size_t len = 12 * KIB;
	struct outcome *read;

	enter_private_network();
	cr_assert_gt(dprintf(keep_fd(open("/proc/sys/net/ipv4/tcp_rmem", O_WRONLY | O_CLOEXEC)),
			     "4096 4096 4096"),
		     0);
	use_provider("socket");
	pair_open_with(LONG_TIMEOUT, SHORT_TIMEOUT);
	read = start_read(buffer_new(len), len, pair.key, 0);
	turn(0);
	usleep(2 * SHORT_TIMEOUT_MS * 1000);
	assert_ends(read, 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

/* The target waits for nothing, and TCP sends no keepalive while its answer is unacknowledged. */
Scenario(socket_rail, drops_a_peer_that_is_cut_off_while_it_is_being_answered)
{
	uint8_t *to = buffer_new(MIB);
	struct outcome *read;

	use_provider("socket");
	pair_open_shaped(1, (struct cable_shape){.bits_per_second = 4 * MBIT}, SHORT_TIMEOUT);
	pair.target_memory[0] = 1;
	read = start_read(to, MIB, pair.key, 0);
	turn_until(to[0] == 1);
	cable_pull(0);
	assert_ends(read, -EHOSTDOWN);
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -EHOSTDOWN);
}

/* ---- A name's addresses ---- */

Scenario(names, a_silent_address_does_not_hold_up_the_next)
{
	setenv("RESOLV_MULTI", "on", 1);
	pair_open_distant(1, LONG_TIMEOUT);
	replace_file_privately("/etc/nsswitch.conf", "hosts: files\n");
	replace_file_privately("/etc/hosts", "192.0.2.3 server.test\n192.0.2.2 server.test\n");
	add_firewall_rule("ip daddr 192.0.2.3 drop");
	assert_uses(connect_now(pair.rt, text_new("server.test:%d", pair.target->shared->port)),
		    "tcp", NULL);
}

/* ---- Many handshakes ---- */

Scenario(handshakes, two_thousand_at_a_long_round_trip_all_succeed)
{
	const size_t count = 2000;
	struct tally *connects = tally_new();
	fabrt_t *rt;

	need_fds(3 * count);
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 150}, LONG_TIMEOUT);
	rt = runtime_open_without_journal(DISTANT_SECRET " " LONG_TIMEOUT);
	for (size_t i = 0; i < count; i++)
		assert_ok(fabrt_connect(rt, pair.target->address, NULL, &connects->op));
	turn_until(connects->ended == count);
	assert_ok(connects->last_failure);
	assert_equal(connects->failed, 0);
}

/* Returns a connection whose hello the target has answered. */
static int exchange_hellos(const uint8_t *hello, size_t len)
{
	uint8_t answer[MAX_HANDSHAKE_SIZE];
	int fd = keep_fd(tcp_connect(pair.target->shared->port));

	tcp_send(fd, hello, len);
	tcp_receive(fd, answer, len);
	return fd;
}

Scenario(handshakes, a_flood_evicts_a_replayed_hello_but_not_a_real_one)
{
	uint8_t real[MAX_HANDSHAKE_SIZE], forged[MAX_HANDSHAKE_SIZE];
	size_t len = encode_hello(forged, WIRE_VERSION_OLDEST, WIRE_VERSION_NEWEST);
	int port, listener = tcp_listen(&port), first, replayed;
	struct outcome *connected;

	pair_prepare(DISTANT_SECRET " " LONG_TIMEOUT, DISTANT_SECRET " " LONG_TIMEOUT);
	connected = start_connect(loopback_address(port));
	tcp_receive(keep_fd(tcp_accept(listener)), real, len);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_ends(connected, -ECANCELED);

	first = exchange_hellos(real, len);
	replayed = exchange_hellos(real, len);
	turn_for_ms(2 * QUIET_MS); /* so that both are old enough to be evicted, but for a tag */
	for (size_t pending = 2; pending <= MAX_PENDING; pending++)
		exchange_hellos(forged, len);
	turn_until(is_hung_up(replayed));
	cr_assert_not(is_hung_up(first));
}

/* ---- Out of fds ---- */

Scenario(shortage, of_a_listener_that_cannot_accept_is_reported_to_the_dialler)
{
	pair_open_with(LONG_TIMEOUT, SHORT_TIMEOUT);
	fabrt_peer_t first = pair.peer;
	limit_fds(pair.target->pid, 0);
	for (int i = 0; i < 2; i++)
		assert_connect_fails(pair.target->address, -EMFILE, "the listener is out of file");
	lift_limits(pair.target->pid);
	assert_echoes(pair.rt, first); /* so the target has finished turning connections away */
	assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
}

Scenario(shortage, of_a_listener_that_has_no_fd_for_the_link_is_reported_to_the_dialler)
{
	pair_open_with(LONG_TIMEOUT, LONG_TIMEOUT);
	limit_fds(pair.target->pid, 1);
	assert_connect_fails(pair.target->address, -EMFILE, "the listener is out of file");
	lift_limits(pair.target->pid);
}

Scenario(shortage, that_arrives_with_the_welcome_ends_a_connect_without_a_fallback)
{
	int port, proxy = tcp_listen(&port);
	struct outcome *connected;

	pair_prepare(LONG_TIMEOUT, LONG_TIMEOUT);
	connected = start_connect(loopback_address(port));
	forward_handshake(proxy, control_shortage_encode(-EMFILE));
	assert_ends(connected, -EMFILE);
	cr_assert(strstr(connected->result.detail, "the listener is out of file"));
}

Scenario(shortage, of_rails_is_not_called_a_lack_of_memory)
{
	const struct handshake refusal = {.type = HANDSHAKE_REFUSAL, .refusal = -ENOBUFS};
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	int port, listener = tcp_listen(&port);
	struct outcome *connected;

	pair.rt = runtime_open(LONG_TIMEOUT);
	connected = start_connect(loopback_address(port));
	tcp_send(keep_fd(tcp_accept(listener)), bytes, handshake_encode(bytes, &refusal));
	assert_ends(connected, -ENOBUFS);
	cr_assert(strstr(connected->result.detail, "limit of open rails"));
}

Scenario(shortage, of_a_name_lookup_is_not_an_unknown_name)
{
	pair_prepare(NULL, NULL);
	limit_fds(getpid(), 0);
	assert_connect_fails(text_new("localhost:%d", pair.target->shared->port), -EMFILE,
			     "Too many open files");
	lift_limits(getpid());
}
