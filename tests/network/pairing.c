/* Which rails link when the two hosts' NICs and addresses differ, and which rails a runtime keeps.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "cables.h"
#include "harness.h"

#define BOTH "nics=cable0+cable1"
#define BOTH_REVERSED "nics=cable1+cable0"
#define SHORT_TIMEOUT " peer_timeout_ms=2000"
/* A host drops a packet that arrives on another cable than the one that leads to its source. */
#define SEPARATE_NETWORKS "echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter"

enum {
	STRIPED = 2 * MIB,
	MANY_ADDRESSES = 300,
};

static void on_both_sides(const char *script)
{
	cables_configure(script, script);
}

static void note_links(void *count, const fabrt_connection_t *connection)
{
	*(size_t *)count = connection->link_count;
}

static size_t count_links(void)
{
	size_t count = 0;

	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, note_links, &count));
	return count;
}

static void assert_no_rail_events(void)
{
	assert_equal(journal_count(pair.events, FABRT_EVENT_RAIL_DOWN), 0);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_RAIL_DOWN), 0);
}

/* Each side writes to the other. */
static void assert_transfers(void)
{
	const uint8_t *sent = pattern_new(STRIPED, next_moment());
	uint8_t *returned = buffer_new(STRIPED);
	struct transfer back = {.key = register_local(returned, STRIPED, ALL_RIGHTS).key,
				.len = STRIPED};

	assert_ok(write_now(sent, STRIPED, pair.key, 0));
	command(METHOD_WRITE_BACK, &back, sizeof(back));
	assert_bytes(returned, sent, STRIPED);
}

static void assert_cables_carry(unsigned cables)
{
	turn_until(count_links() >= cables);
	assert_transfers();
	for (unsigned cable = 0; cable < cables; cable++)
		assert_at_least(cable_bytes_sent(cable), STRIPED / 8);
	assert_equal(count_links(), cables);
	assert_no_rail_events();
}

Scenario(pairing, nics_in_opposite_orders_link_by_subnet_and_fail_over)
{
	cables_lay(2);
	on_both_sides(SEPARATE_NETWORKS);
	pair_open_at("192.0.2.2", BOTH SHORT_TIMEOUT, BOTH_REVERSED SHORT_TIMEOUT);
	assert_cables_carry(2);
	cable_pull(1);
	assert_transfers();
	assert_equal(await_item(pair.events, FABRT_EVENT_RAIL_DOWN, 0)->value, 1);
	assert_equal(await_item(pair.target_journal, FABRT_EVENT_RAIL_DOWN, 0)->value, 0);
}

/* No two addresses share a subnet, as on a routed network. */
static void use_host_routes(void)
{
	on_both_sides("for n in 0 1; do ip address flush dev cable$n; "
		      "ip address add 203.0.113.$SIDE$n/32 dev cable$n; "
		      "ip route add 203.0.113.$((3 - SIDE))$n dev cable$n; done");
	on_both_sides(SEPARATE_NETWORKS);
	/* Otherwise the pairs by index delay ARP for longer than SHORT_TIMEOUT gives a link. */
	on_both_sides("echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce");
}

Scenario(pairing, routed_nics_in_opposite_orders_are_found_by_trying)
{
	cables_lay(2);
	use_host_routes();
	pair_open_at("203.0.113.20", BOTH SHORT_TIMEOUT, BOTH_REVERSED SHORT_TIMEOUT);
	assert_cables_carry(2);
	turn_for_ms(1200); /* The attempts on the pairs by index time out. */
	assert_cables_carry(2);
}

Scenario(pairing, a_nic_that_reaches_nothing_causes_no_event)
{
	cables_lay(2);
	cables_configure("", "ip address flush dev cable1");
	pair_open_at("192.0.2.2", BOTH_REVERSED SHORT_TIMEOUT, "nics=cable0" SHORT_TIMEOUT);
	turn_for_ms(1200);
	assert_cables_carry(1);
}

Scenario(pairing, a_nic_uses_the_further_address_that_suits_the_peer)
{
	cables_lay(2);
	cables_configure("ip address flush dev cable1; ip address add 10.1.0.1/24 dev cable1; "
			 "ip address add 10.3.0.1/24 dev cable1",
			 "ip address add 10.3.0.2/24 dev cable1");
	pair_open_at("192.0.2.2", BOTH, BOTH);
	assert_cables_carry(2);
}

Scenario(pairing, hosts_link_in_the_one_family_that_both_have)
{
	cables_lay(2);
	cables_configure("ip address flush dev cable1; ip address add fd00::1/64 dev cable1 nodad",
			 "ip address add fd00::2/64 dev cable1 nodad");
	pair_open_at("192.0.2.2", BOTH, BOTH);
	assert_cables_carry(2);
}

/* The two sides number the interface differently. */
static void assert_links_by_link_local_address(const char *settings)
{
	cables_lay(1);
	on_both_sides(
		"ip address flush dev cable0; ip address add fe80::$SIDE/64 dev cable0 nodad");
	pair_open_at("[fe80::2%cable0]", settings, settings);
	assert_cables_carry(1);
}

Scenario(pairing, link_local_addresses_link)
{
	assert_links_by_link_local_address("");
}

Scenario(pairing, link_local_addresses_link_with_nics)
{
	assert_links_by_link_local_address("nics=cable0");
}

static bool warns_of_subnet(void)
{
	int log = memfd_create("log", MFD_CLOEXEC), saved = dup(STDERR_FILENO);
	char text[1024] = "";

	dup2(log, STDERR_FILENO);
	runtime_close(runtime_open(BOTH " log=warn"));
	dup2(saved, STDERR_FILENO);
	assert_at_least(pread(log, text, sizeof(text) - 1, 0), 0);
	close(saved);
	close(log);
	return strstr(text, "on one subnet") != NULL;
}

Scenario(pairing, two_nics_on_one_subnet_draw_a_warning_unless_routed_apart)
{
	cables_lay(2);
	cr_assert_not(warns_of_subnet());
	cables_configure("ip address flush dev cable1; ip address add 192.0.2.3/24 dev cable1", "");
	cr_assert(warns_of_subnet());
	cables_configure("ip rule add from 192.0.2.3 table 7; "
			 "ip route add 192.0.2.0/24 dev cable1 table 7",
			 "");
	cr_assert_not(warns_of_subnet());
}

/* ---- Rails for local addresses ---- */

static void count_rail(void *count, const char *name, uint64_t value)
{
	(void)value;
	*(unsigned *)count += strstr(name, "rail.") == name && strstr(name, ".posts");
}

static unsigned count_rails(fabrt_t *rt)
{
	unsigned count = 0;

	assert_ok(fabrt_stats(rt, count_rail, &count));
	return count;
}

static const char *loopback_address(unsigned n, int port)
{
	return text_new("127.0.%u.%u:%d", n / 200, 1 + n % 200, port);
}

Scenario(local_addresses, peers_of_a_wildcard_listener_share_one_rail)
{
	enter_private_network();
	fabrt_t *server = runtime_open(DISTANT_SECRET), *client = runtime_open(DISTANT_SECRET);
	int port = fabrt_listen(server, "0.0.0.0:0");

	for (unsigned n = 0; n < MANY_ADDRESSES; n++)
		connect_now(client, loopback_address(n, port));
	assert_equal(count_rails(server), 1);
}

Scenario(local_addresses, rails_that_no_peer_uses_close_with_their_mrs)
{
	const unsigned addresses = 12;
	uint8_t *memory = buffer_new(MIB);

	enter_private_network();
	fabrt_t *server = pair.rt = runtime_open(""), *client = runtime_open("");
	fabrt_key_t key = register_local(memory, MIB, ALL_RIGHTS).key;

	pair.rt = client;
	for (unsigned n = 0; n < 2 * addresses; n++) {
		const uint8_t *sent = pattern_new(MIB, n);
		int port = fabrt_listen(server, loopback_address(n % addresses, 0));

		pair.peer = connect_now(client, loopback_address(n % addresses, port));
		assert_ok(write_now(sent, MIB, &key, 0));
		assert_bytes(memory, sent, MIB);
		assert_ok(fabrt_disconnect(client, pair.peer));
		await_item(events_of(server), FABRT_EVENT_PEER_DOWN, n);
	}
	turn_until(count_rails(server) == 4);
	assert_equal(counter(client, "ops.native"), 2 * addresses);
	assert_at_least(counter(server, text_new("rail.%u.posts", 2 * addresses - 1)), 1);
}
