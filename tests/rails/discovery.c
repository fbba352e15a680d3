/* Which providers and NICs a runtime finds, and which of them two peers agree on. */
#include <sys/resource.h>

#include "rails.h"

static void assert_open_fails(const char *settings, int status, const char *part)
{
	fabrt_t *rt;

	in_case("%s", settings);
	assert_status(fabrt_open(&rt, settings), status);
	assert_says(fabrt_error(), part);
}

static void assert_nothing_in_common(void)
{
	struct outcome *connected = outcome_new();

	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	assert_ends(connected, -ENODEV);
	assert_says(connected->result.detail, "no provider in common");
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 0);
}

/* With no room for a ring, two sides on one host choose as if they were on two. */
static void connect_from_afar(void)
{
	struct rlimit usual;

	assert_ok(getrlimit(RLIMIT_FSIZE, &usual));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 * KIB, usual.rlim_max}));
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_ok(setrlimit(RLIMIT_FSIZE, &usual));
}

static void open_with(const char *settings, const char *target_settings)
{
	in_case("%s dials %s", settings, target_settings);
	rig_prepare(2, settings, 2, target_settings);
	connect_from_afar();
}

/* The provider lists each NIC twice, and under efa twice more for its other fabric. */
Scenario(discovery, each_efa_nic_is_one_rail)
{
	use_profile("efa");
	nics_new(3);
	assert_equal(count_rails(runtime_open("provider=efa")), 3);
	assert_equal(count_rails(runtime_open("provider=efa-direct")), 3);
	assert_equal(count_rails(runtime_open("provider=efa rails=2")), 2);
	assert_equal(count_rails(runtime_open("provider=efa rails=5")), 5);
}

Scenario(discovery, a_nic_that_does_not_open_is_passed_over_unless_counted_on)
{
	use_profile("efa");
	nics_new(3)[1].unopenable = true;
	assert_equal(count_rails(runtime_open("provider=efa")), 2);
	assert_open_fails("provider=efa rails=3", -ENODEV, "open a domain");
}

/* Once for each family of addresses. */
Scenario(discovery, each_verbs_nic_is_one_rail)
{
	use_profile("verbs");
	nics_new(3);
	assert_equal(count_rails(runtime_open("provider=verbs")), 3);
}

static void write_on(unsigned rail)
{
	uint8_t *source = pattern_new(PAGE, rail);

	register_local_on(source, PAGE, LIST(rail));
	assert_ok(write_now(source, PAGE, pair.key, 0));
	assert_bytes(pair.target_memory, source, PAGE);
}

Scenario(discovery, nics_are_named_by_device_or_domain_in_the_order_of_the_rails)
{
	use_profile("efa");
	rig_prepare(4, "nics=rdmap3+rdmap1-rdm", 2, "");
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_equal(count_rails(pair.rt), 2);
	write_on(0);
	assert_equal(local_nic[3].writes, 1);
	write_on(1);
	assert_equal(local_nic[1].writes, 1);
	assert_equal(local_nic[0].posts + local_nic[2].posts, 0);

	assert_open_fails("provider=efa nics=rdmap0+rdmap4", -ENODEV, "'rdmap4'");
	assert_open_fails("provider=efa nics=rdmap", -ENODEV, "rdmap0-rdm+rdmap1-rdm+");
	assert_open_fails("provider=efa nics=rdmap1+rdmap1-rdm", -EINVAL, "twice");
	assert_open_fails("provider=efa nics=rdmap1+", -EINVAL, "joined by +");
}

/* Only efa-direct limits a write, to 256 KiB. */
static void assert_a_mib_takes(unsigned writes, const char *settings, const char *target_settings)
{
	open_with(text_new("rails=1 %s", settings), text_new("rails=1 %s", target_settings));
	assert_ok(write_now(pattern_new(MIB, 1), MIB, pair.key, 0));
	assert_equal(total(local_nic, writes), writes);
	runtime_close(pair.rt);
}

Scenario(discovery, efa_and_efa_direct_are_kept_apart)
{
	use_profile("efa");
	assert_a_mib_takes(1, "provider=efa", "provider=efa");
	assert_a_mib_takes(4, "provider=efa-direct", "provider=efa-direct");
	assert_a_mib_takes(1, "provider=auto", "provider=efa");
	rig_prepare(1, "provider=efa", 1, "provider=efa-direct");
	assert_nothing_in_common();
}

static void assert_uses_nics(bool uses_nics, const char *settings, const char *target_settings)
{
	open_with(settings, target_settings);
	assert_moves_data();
	assert_equal(total(local_nic, writes) > 0, uses_nics);
	assert_equal(total(local_nic, posts) + total(remote_nic, posts) > 0, uses_nics);
	runtime_close(pair.rt);
}

Scenario(discovery, auto_takes_the_best_provider_that_both_have)
{
	use_profile("cxi");
	assert_uses_nics(true, "provider=auto", "provider=auto");
	assert_uses_nics(false, "provider=auto", "provider=tcp");
	assert_uses_nics(false, "provider=tcp", "provider=auto");
}

static void assert_falls_back_to_tcp(const char *profile_name)
{
	use_profile(profile_name);
	rig_prepare(2, "provider=auto", 2, "provider=auto");
	remote_nic[0].silent = remote_nic[1].silent = true;
	connect_from_afar();
	traffic_run(traffic_new());
	assert_equal(total(local_nic, writes) + total(remote_nic, writes), 0);
	assert_equal(count_rails(pair.rt), 3);
	assert_at_least(rail_counter(2, "tx_bytes"), MIB);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 1);
	assert_uneventful();
}

static void assert_has_passed_verbs_and_tcp(void *arg, const fabrt_connection_t *connection)
{
	(void)arg;
	cr_assert_str_eq(connection->provider, "socket");
	cr_assert(strstr(connection->fallback, "verbs: ") && strstr(connection->fallback, "tcp: "),
		  "%s", connection->fallback);
}

/* A connect that waited for any part of this peer timeout would fail the scenario. */
Scenario(discovery, auto_falls_back_to_the_socket_rail_when_verbs_and_tcp_are_silent)
{
	const char *settings = "provider=auto peer_timeout_ms=120000 rail_port=7001";

	enter_private_network();
	add_firewall_rule("tcp dport 7001-7064 drop");
	use_profile("verbs");
	rig_prepare(2, settings, 2, settings);
	remote_nic[0].silent = remote_nic[1].silent = true;
	connect_from_afar();
	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, assert_has_passed_verbs_and_tcp, NULL));
	assert_moves_data();
}

Scenario(discovery, auto_falls_back_to_tcp_when_no_efa_link_comes_up)
{
	assert_falls_back_to_tcp("efa");
}

Scenario(discovery, auto_falls_back_to_tcp_when_no_verbs_link_comes_up)
{
	assert_falls_back_to_tcp("verbs");
}

Scenario(discovery, no_provider_or_endpoint_in_common_is_a_clear_error)
{
	use_profile("efa");
	rig_prepare(1, "provider=efa", 1, "provider=tcp");
	assert_nothing_in_common();
	rig_prepare(1, "provider=tcp endpoint=msg", 1, "provider=tcp endpoint=rdm");
	assert_nothing_in_common();
	assert_open_fails("provider=efa endpoint=msg", -ENODEV, "endpoint");
	assert_open_fails("provider=nonesuch", -ENODEV, "nonesuch");
}

/* No peer is in doubt either, because no peer has imported an rkey. */
static void assert_emulates_all(void)
{
	rig_open(2, 2, "");
	traffic_run(traffic_new());
	assert_equal(counter(pair.rt, "ops.native"), 0);
	assert_equal(total(local_nic, writes) + total(local_nic, reads) + total(remote_nic, writes),
		     0);
	assert_at_least(total(local_nic, bytes), MIB);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_equal(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->in_doubt, false);
}

Scenario(discovery, an_unknown_provider_carries_only_frames)
{
	use_profile("plain");
	assert_emulates_all();
}

Scenario(discovery, efa_that_would_emulate_rma_carries_only_frames)
{
	use_profile("efa");
	set_knob("STRICT_EMULATED_RMA", 1);
	assert_emulates_all();
}
