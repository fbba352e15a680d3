/* Which rail two runtimes settle on, and what they do if they cannot share memory after all. */
#include <arpa/inet.h>
#include <fabrt/info.h>
#include <ifaddrs.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "cables.h"
#include "local.h"
#include "seccomp.h"

/* A fall-back that waited for this timeout would exceed WAIT_TIMEOUT_MS. */
#define SETTINGS DISTANT_SECRET " " LONG_TIMEOUT
#define OWN_ADDRESS "192.0.2.1"

static void copy_provider(void *name, const fabrt_connection_t *connection)
{
	*(const char **)name = text_new("%s", connection->provider);
}

static void assert_is_reached_by(fabrt_peer_t peer, const char *provider)
{
	const char *name = "";

	assert_ok(fabrt_peer_describe(pair.rt, peer, copy_provider, &name));
	cr_assert_str_eq(name, provider);
}

static uint64_t loopback_bytes(void)
{
	struct ifaddrs *all;
	uint64_t bytes = 0;

	assert_ok(getifaddrs(&all));
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const struct rtnl_link_stats *stats = each->ifa_data;

		if (stats && each->ifa_flags & IFF_LOOPBACK)
			bytes += stats->tx_bytes;
	}
	freeifaddrs(all);
	return bytes;
}

static void prepare_pair(const char *provider, const char *target_provider, const char *host)
{
	struct target *target;

	use_provider(target_provider);
	target = target_spawn(text_new("%s:0", host), SETTINGS);
	use_provider(provider);
	pair_form(runtime_open(SETTINGS), target);
}

static void assert_auto_bypasses_the_network(const char *host)
{
	prepare_pair("auto", "auto", host);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_carries_data(pair.peer, pair.key);
	assert_is_reached_by(pair.peer, "local");
	assert_at_least(loopback_bytes(), 1); /* The handshake. */
	assert_at_most(loopback_bytes(), 16 * KIB);
}

Scenario(choice, auto_shares_memory_over_ipv4_loopback)
{
	enter_private_network();
	assert_auto_bypasses_the_network("127.0.0.1");
}

Scenario(choice, auto_shares_memory_over_ipv6_loopback)
{
	struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
	int fd;

	enter_private_network();
	fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(keep_fd(fd), (struct sockaddr *)&address, sizeof(address)) < 0)
		cr_skip_test("this host has no IPv6");
	assert_auto_bypasses_the_network("[::1]");
}

Scenario(choice, auto_shares_memory_over_the_hosts_own_address)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {inet_addr(OWN_ADDRESS)}};
	struct ifreq alias = {.ifr_name = "lo:1"};

	enter_private_network();
	memcpy(&alias.ifr_addr, &address, sizeof(address));
	assert_ok(
		ioctl(keep_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)), SIOCSIFADDR, &alias));
	assert_auto_bypasses_the_network(OWN_ADDRESS);
}

static void assert_settle_on(const char *common, const char *provider, const char *target_provider)
{
	in_case("%s dials %s", provider, target_provider);
	prepare_pair(provider, target_provider, "127.0.0.1");
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_carries_data(pair.peer, pair.key);
	assert_is_reached_by(pair.peer, common);
}

Scenario(choice, auto_and_tcp_settle_on_tcp)
{
	assert_settle_on("tcp", "auto", "tcp");
	assert_settle_on("tcp", "tcp", "auto");
}

Scenario(choice, auto_and_local_settle_on_local)
{
	assert_settle_on("local", "auto", "local");
	assert_settle_on("local", "local", "auto");
}

/* The dialler may neither trace the listener, nor open its files. */
Scenario(choice, auto_shares_memory_with_another_user)
{
	const uid_t nobody = 65534, self = geteuid();

	prepare_pair("auto", "auto", "127.0.0.1");
	if (self == nobody || seteuid(nobody) < 0)
		cr_skip_test("cannot become another user");
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_carries_data(pair.peer, pair.key);
	assert_is_reached_by(pair.peer, "local");
	assert_ok(seteuid(self));
}

static void assert_connect_fails(const char *address, int status, const char *hint)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	assert_ok(fabrt_connect(pair.rt, address, &peer, &connected->op));
	assert_ends(connected, status);
	cr_assert(strstr(connected->result.detail, hint), "'%s' is not in the detail: %s", hint,
		  connected->result.detail);
}

Scenario(choice, local_and_tcp_have_nothing_in_common)
{
	prepare_pair("local", "tcp", "127.0.0.1");
	assert_connect_fails(pair.target->address, -ENODEV, "no provider in common");
	prepare_pair("tcp", "local", "127.0.0.1");
	assert_connect_fails(pair.target->address, -ENODEV, "no provider in common");
}

/* All is submitted before the handshake has begun. */
static void assert_falls_back(const char *address, const fabrt_key_t *key)
{
	uint8_t *sent = pattern_new(LARGE, 1), *fetched = buffer_new(LARGE);
	struct outcome *read = outcome_with(FABRT_FENCE);
	struct outcome *wrote, *calls[100];

	assert_ok(fabrt_connect(pair.rt, address, &pair.peer, NULL));
	wrote = start_write(sent, LARGE, key, 0);
	for (size_t i = 0; i < LENGTH(calls); i++)
		calls[i] = start_call(METHOD_ECHO, sent + i, KIB);
	assert_ok(fabrt_read(pair.rt, pair.peer, fetched, LARGE, key, 0, &read->op));

	assert_ends(wrote, 0);
	for (size_t i = 0; i < LENGTH(calls); i++) {
		assert_ends(calls[i], 0);
		assert_bytes(calls[i]->result.data, sent + i, KIB);
	}
	assert_ends(read, 0);
	assert_bytes(fetched, sent, LARGE);
	assert_is_reached_by(pair.peer, "tcp");
	assert_equal(journal_count(pair.events, FABRT_EVENT_PEER_DOWN), 0);
}

static void assert_falls_back_with_the_target(void)
{
	size_t ups = journal_count(pair.target_journal, FABRT_EVENT_PEER_UP);

	assert_falls_back(pair.target->address, pair.key);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), ups + 1);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

static void forbid_own_memfds(void)
{
	if (!forbid_system_call(SYS_memfd_create))
		cr_skip_test("cannot install a seccomp filter: %s", strerror(errno));
}

static void forbid_memfds_in_the_target(void)
{
	struct outcome *asked;

	pair.peer = connect_now(pair.rt, pair.target->address);
	asked = start_call(METHOD_FORBID, &(int){SYS_memfd_create}, sizeof(int));
	assert_ends(asked, 0);
	if (asked->result.value != 0)
		cr_skip_test("cannot install a seccomp filter");
}

Scenario(fall_back, where_the_dialler_may_not_make_a_memfd)
{
	prepare_pair("auto", "auto", "127.0.0.1");
	forbid_own_memfds();
	assert_falls_back_with_the_target();
}

Scenario(fall_back, where_the_listener_may_not_make_a_memfd)
{
	prepare_pair("auto", "auto", "127.0.0.1");
	forbid_memfds_in_the_target();
	assert_falls_back_with_the_target();
}

/* Passing the limit raises SIGXFSZ. */
static void assert_falls_back_with_tiny_files_in(pid_t pid)
{
	struct rlimit before;

	assert_ok(prlimit(pid, RLIMIT_FSIZE, NULL, &before));
	assert_ok(prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){4 * KIB, before.rlim_max}, NULL));
	assert_falls_back_with_the_target();
	assert_ok(prlimit(pid, RLIMIT_FSIZE, &before, NULL));
}

Scenario(fall_back, where_the_diallers_files_must_be_tiny)
{
	prepare_pair("auto", "auto", "127.0.0.1");
	assert_falls_back_with_tiny_files_in(getpid());
}

Scenario(fall_back, where_the_listeners_files_must_be_tiny)
{
	prepare_pair("auto", "auto", "127.0.0.1");
	assert_falls_back_with_tiny_files_in(pair.target->pid);
}

Scenario(fall_back, across_a_cable)
{
	use_provider("auto");
	pair_open_distant(1, LONG_TIMEOUT);
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0);
	assert_falls_back_with_the_target();
	assert_at_least(cable_bytes_sent(0), LARGE);
}

/* Starts a server whose port is on this namespace's loopback, and whose rail is in another
 * namespace. A server in a container looks like that through a forwarded port. Returns the
 * address. */
static const char *serve_as_if_forwarded(fabrt_key_t *key)
{
	fabrt_t *server;

	use_provider("auto");
	enter_private_network();
	pair.rt = server = runtime_open(SETTINGS);
	*key = register_local(buffer_new(LARGE), LARGE, ALL_RIGHTS).key;
	/* The first peer opens the rail. */
	assert_is_reached_by(
		connect_now(server, loopback_address(fabrt_listen(server, "127.0.0.1:0"))),
		"local");
	enter_private_network();
	return loopback_address(fabrt_listen(server, "127.0.0.1:0"));
}

Scenario(fall_back, where_a_port_on_loopback_leads_to_another_namespace)
{
	fabrt_key_t key;
	const char *address = serve_as_if_forwarded(&key);

	pair.rt = runtime_open(SETTINGS);
	pair.events = events_of(pair.rt);
	assert_falls_back(address, &key);
}

Scenario(only_local, says_why_it_cannot_cross_a_cable)
{
	use_provider("auto");
	pair_open_distant(1, LONG_TIMEOUT);
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0);
	use_provider("local");
	pair.rt = runtime_open(SETTINGS);
	assert_connect_fails(pair.target->address, -ECONNREFUSED, "network namespace");
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 1);
}

Scenario(only_local, says_that_it_may_not_make_a_memfd)
{
	prepare_pair("local", "local", "127.0.0.1");
	forbid_own_memfds();
	assert_connect_fails(pair.target->address, -EPERM, "memfd");
}

Scenario(only_local, fails_at_once_where_the_listener_may_not_make_a_memfd)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	prepare_pair("local", "local", "127.0.0.1");
	forbid_memfds_in_the_target();
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
	assert_ends(connected, -ECONNRESET);
	assert_carries_data(pair.peer, pair.key);
}
