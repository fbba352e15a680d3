/* Listening, and finding the other side. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

static const char *address_of(fabrt_t *rt, fabrt_peer_t peer)
{
	char *text = buffer_new(128);

	assert_ok(fabrt_peer_address(rt, peer, text, 128));
	return text;
}

static int connect_status(fabrt_t *rt, const char *address)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	assert_ok(fabrt_connect(rt, address, &peer, &connected->op));
	return await(connected);
}

/* A rail is set up apart from the control connection, so a large write proves more than a call. */
static fabrt_peer_t assert_reaches(fabrt_t *rt, const struct target *target, const char *address)
{
	fabrt_peer_t peer = connect_now(rt, address);
	struct outcome *wrote = outcome_new();
	uint8_t *data = pattern_new(LARGE, peer.id);

	in_case("%s", address);
	assert_echoes(rt, peer);
	assert_ok(fabrt_write(rt, peer, data, LARGE, &target->shared->key, 0, &wrote->op));
	assert_ends(wrote, 0);
	assert_bytes(target->shared->memory, data, LARGE);
	return peer;
}

Scenario(addresses, ipv4_works_with_or_without_a_scheme)
{
	const char *address;
	char text[64];

	pair_prepare(NULL, NULL);
	address = pair.target->address;
	pair.peer = assert_reaches(pair.rt, pair.target, address);
	assert_reaches(pair.rt, pair.target, text_new("tcp://%s", address));

	assert_ok(fabrt_peer_address(pair.rt, pair.peer, text, strlen(address) + 1));
	cr_assert_str_eq(text, address);
	assert_status(fabrt_peer_address(pair.rt, pair.peer, text, strlen(address)), -ENOSPC);
}

Scenario(addresses, every_spelling_reaches_the_same_listener)
{
	static const struct {
		const char *before_port, *after_port;
	} spellings[] = {
		{"tcp://127.0.0.1:", "/"},     {"127.0.0.1:", "/"},
		{" TCP://127.0.0.1:0", "/\n"}, {"127.1:", ""},
		{"127.000.000.001:", ""},      {"0x7f.0.0.1:", ""},
	};

	pair_prepare(NULL, NULL);
	for (size_t i = 0; i < LENGTH(spellings); i++) {
		const char *address = text_new("%s%d%s", spellings[i].before_port,
					       pair.target->shared->port, spellings[i].after_port);

		in_case("%s", address);
		assert_echoes(pair.rt, connect_now(pair.rt, address));
	}
}

static void require_ipv6_loopback(void)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
	int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		cr_skip_test("this host has no ::1");
	close(fd);
}

Scenario(addresses, ipv6_works_beside_ipv4)
{
	struct target *target;

	require_ipv6_loopback();
	target = target_spawn("[::1]:0", NULL);
	pair_open();
	target_await_ready(target);
	cr_assert_str_eq(address_of(pair.rt, assert_reaches(pair.rt, target, target->address)),
			 target->address);
	assert_reaches(pair.rt, pair.target, pair.target->address);
}

Scenario(addresses, a_name_works_on_both_sides)
{
	struct target *target = target_spawn("localhost:0", NULL);
	fabrt_t *rt = runtime_open(NULL);

	target_await_ready(target);
	assert_reaches(rt, target, target->address);
}

/* If `answering`, answers a waiting DNS query with "no such name". Returns whether a query was
 * waiting. */
static bool name_server_turn(int fd, bool answering)
{
	struct sockaddr_in client;
	socklen_t client_len = sizeof(client);
	uint8_t packet[512];
	ssize_t len = recvfrom(fd, packet, sizeof(packet),
			       MSG_DONTWAIT | (answering ? 0 : MSG_PEEK), &client, &client_len);

	if (len < 4)
		return false;
	packet[2] |= 0x80; /* A response, */
	packet[3] = 0x83;  /* from a recursive server: NXDOMAIN. */
	if (answering)
		assert_equal(sendto(fd, packet, (size_t)len, 0, &client, client_len), len);
	return true;
}

Scenario(addresses, a_slow_look_up_does_not_hold_up_the_loop)
{
	struct outcome *connected, *sent;
	int dns_port = 53;
	int name_server;
	fabrt_peer_t peer;

	enter_private_network();
	replace_file_privately("/etc/nsswitch.conf", "hosts: dns\n");
	replace_file_privately("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30\n");
	name_server = loopback_socket(SOCK_DGRAM, &dns_port);
	pair_open();

	connected = outcome_new();
	sent = outcome_new();
	assert_ok(fabrt_connect(pair.rt, "nowhere.invalid:1", &peer, &connected->op));
	assert_ok(fabrt_send(pair.rt, peer, METHOD_NOTE, NULL, 0, &sent->op));
	turn_until(name_server_turn(name_server, false));
	assert_echoes(pair.rt, pair.peer);
	assert_equal(connected->calls, 0);

	turn_until(!name_server_turn(name_server, true) && connected->calls > 0);
	assert_ends(connected, -EHOSTUNREACH);
	assert_ends(sent, -EHOSTUNREACH);
	cr_assert(strstr(connected->result.detail, "nowhere.invalid"));
}

Scenario(addresses, a_malformed_one_is_invalid)
{
	static const char *const malformed[] = {
		"",
		"127.0.0.1",
		"127.0.0.1:",
		"127.0.0.1:65536",
		"127.0.0.1:-1",
		"127.0.0.1:x",
		"127.0.0.1:1x",
		"[::1]",
		"[::1:1",
		"[::1]1",
		"tcp://",
		"udp://127.0.0.1:1",
		"tcp://127.0.0.1:1/path",
		"127.0.0.1:1k",
		"127.0.0.010:1",
		"127.0.0.08:1",
		"0177.0.0.1:1",
		"0x7f.0.0.010:1",
	};
	fabrt_peer_t peer;
	fabrt_t *rt;

	enter_private_network(); /* A bad address that is accepted by mistake must lead nowhere. */
	rt = runtime_open(NULL);
	for (size_t i = 0; i < LENGTH(malformed); i++) {
		in_case("\"%s\"", malformed[i]);
		assert_status(fabrt_connect(rt, malformed[i], &peer, never()), -EINVAL);
		assert_status(fabrt_listen(rt, malformed[i]), -EINVAL);
	}
}

Scenario(addresses, listening_beyond_loopback_takes_a_secret_or_consent)
{
	static const char *const consents[] = {"secret=s", "allow_anyone=1"};

	enter_private_network();
	assert_status(fabrt_listen(runtime_open(NULL), "0.0.0.0:0"), -EACCES);
	cr_assert(strstr(fabrt_error(), "secret"), "%s", fabrt_error());
	for (size_t i = 0; i < LENGTH(consents); i++) {
		fabrt_t *rt = runtime_open(consents[i]);
		int port = fabrt_listen(rt, "0.0.0.0:0");

		cr_assert_gt(port, 0, "%s", fabrt_error());
		assert_echoes(rt, connect_now(rt, text_new("127.0.0.1:%d", port)));
	}
}

Scenario(addresses, unlisten_stops_accepting_and_keeps_the_peers)
{
	fabrt_t *server = runtime_open(NULL);
	fabrt_t *client = runtime_open(NULL);
	int port = fabrt_listen(server, "127.0.0.1:0");
	int other_port = fabrt_listen(server, "127.0.0.1:0");
	const char *address = text_new("127.0.0.1:%d", port);
	fabrt_peer_t peer = connect_now(client, address);
	int placeholder;

	assert_status(fabrt_listen(client, address), -EADDRINUSE);
	assert_status(fabrt_unlisten(client, port), -ENOENT);
	assert_ok(fabrt_unlisten(server, port));
	/* Keeps the port from going to some other process. */
	placeholder = loopback_socket(SOCK_STREAM, &port);
	assert_status(fabrt_unlisten(server, port), -ENOENT);

	assert_status(connect_status(client, address), -ECONNREFUSED);
	assert_echoes(client, peer);
	assert_ok(connect_status(client, text_new("127.0.0.1:%d", other_port)));

	assert_equal(fabrt_listen(server, address), port);
	assert_ok(connect_status(client, address));
	close(placeholder);
}

Scenario(addresses, runtimes_can_share_a_port_with_reuse_port)
{
	fabrt_t *first = runtime_open("reuse_port=1");
	fabrt_t *second = runtime_open("reuse_port=1");
	int port = fabrt_listen(first, "127.0.0.1:0");
	const char *address = text_new("127.0.0.1:%d", port);

	assert_equal(fabrt_listen(second, address), port);
	assert_ok(fabrt_unlisten(first, port));
	assert_echoes(first, connect_now(first, address));
	assert_equal(counter(second, "peers.open"), 1);
}

Scenario(addresses, runtimes_with_one_rail_port_take_neighbouring_ports)
{
	if (!rails_are_tcp())
		cr_skip_test("these rails have no port to check");
	enter_private_network();
	fabrt_t *client = runtime_open(NULL);
	int rail_port = 7000;

	for (int i = 0; i < 2; i++) {
		int port = fabrt_listen(runtime_open("rail_port=7000"), "127.0.0.1:0");

		assert_echoes(client, connect_now(client, text_new("127.0.0.1:%d", port)));
		for (unsigned rail = 0; rail < rail_count(); rail++)
			assert_status(fabrt_listen(client, text_new("127.0.0.1:%d", rail_port++)),
				      -EADDRINUSE);
	}
}

Scenario(addresses, a_runtime_can_connect_to_itself)
{
	uint8_t *data = pattern_new(LARGE, 1);
	uint8_t *registration = buffer_new(LARGE);
	uint8_t *back = buffer_new(LARGE);
	fabrt_key_t key;

	pair.rt = runtime_open(NULL);
	pair.peer = connect_now(pair.rt,
				text_new("127.0.0.1:%d", fabrt_listen(pair.rt, "127.0.0.1:0")));
	key = register_local(registration, LARGE, ALL_RIGHTS).key;
	assert_ok(write_now(data, LARGE, &key, 0));
	assert_ok(read_now(back, LARGE, &key, 0));
	assert_bytes(registration, data, LARGE);
	assert_bytes(back, data, LARGE);

	/* The runtime sees both ends of the connection, as two peers. */
	assert_equal(counter(pair.rt, "peers.open"), 2);
	for (size_t i = 0; i < 2; i++) {
		fabrt_peer_t end = await_item(events_of(pair.rt), FABRT_EVENT_PEER_UP, i)->peer;

		assert_echoes(pair.rt, end);
		cr_assert_eq(strncmp(address_of(pair.rt, end), "127.0.0.1:", 10), 0);
	}
}
