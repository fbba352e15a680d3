#include "cables.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define IP(...) run_command((const char *[]){"ip", __VA_ARGS__, NULL})

struct side {
	int namespace;
	const char *hosts[2];
};

struct interface {
	bool is_running;
	uint64_t bytes_sent;
};

struct sockets {
	uint64_t undelivered;
	unsigned controls;
};

static const char *const names[] = {"cable0", "cable1"};
static struct side local = {.hosts = {"192.0.2.1", "198.51.100.1"}};
static struct side remote = {.hosts = {"192.0.2.2", "198.51.100.2"}};

static int run_command(const char *const *argv)
{
	pid_t pid = process_spawn(argv, NULL, 0);
	int status = 0;

	assert_equal(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)), pid);
	return status;
}

static int new_namespace(void)
{
	int fd;

	enter_private_network();
	fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	cr_assert_geq(fd, 0);
	return fd;
}

static void enter(const struct side *side)
{
	assert_ok(setns(side->namespace, CLONE_NEWNET));
}

static struct interface interface_of(unsigned cable)
{
	struct interface found = {0};
	struct ifaddrs *all;

	assert_ok(getifaddrs(&all));
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const struct rtnl_link_stats *stats = each->ifa_data;

		if (stats && strcmp(each->ifa_name, names[cable]) == 0)
			found = (struct interface){each->ifa_flags & IFF_RUNNING, stats->tx_bytes};
	}
	freeifaddrs(all);
	return found;
}

static void bring_up(const struct side *side, unsigned cable)
{
	enter(side);
	assert_equal(
		IP("address", "add", text_new("%s/24", side->hosts[cable]), "dev", names[cable]),
		0);
	assert_equal(IP("link", "set", names[cable], "up"), 0);
}

/* libfabric may list only the interfaces that run. */
static void await_running(const struct side *side, unsigned cable)
{
	enter(side);
	turn_until(interface_of(cable).is_running);
}

static const char *remote_namespace_path(void)
{
	return text_new("/proc/%d/fd/%d", getpid(), remote.namespace);
}

/* As on two real hosts, the two ends have different interface numbers. */
static void add_veth_pair(unsigned cable)
{
	if (IP("link", "add", names[cable], "index", text_new("%u", 100 + cable), "type", "veth",
	       "peer", "name", names[cable], "netns", remote_namespace_path()) != 0)
		cr_skip_test("cannot make a veth pair with iproute2");
}

static void stop_relay(void *relay)
{
	program_kill(relay);
}

static void start_relay(unsigned cable, const struct cable_shape *shape)
{
	struct program *relay = buffer_new(sizeof(*relay));

	if (access("/dev/net/tun", R_OK | W_OK) < 0)
		cr_skip_test("cannot use /dev/net/tun: %s", strerror(errno));
	program_start(relay, "'%s' %s %s %u %" PRIu64, RELAY_PROGRAM, names[cable],
		      remote_namespace_path(), shape->round_trip_ms * 1000, shape->bits_per_second);
	program_await_line(relay);
	defer(stop_relay, relay);
}

static void lay_cable(unsigned cable, const struct cable_shape *shape)
{
	if (shape)
		start_relay(cable, shape);
	else
		add_veth_pair(cable);
	bring_up(&local, cable);
	bring_up(&remote, cable);
	await_running(&remote, cable);
	await_running(&local, cable);
}

static void set_cable(unsigned cable, const char *state)
{
	enter(&remote);
	assert_equal(IP("link", "set", names[cable], state), 0);
	enter(&local);
}

void cable_pull(unsigned cable)
{
	set_cable(cable, "down");
}

void cable_restore(unsigned cable)
{
	set_cable(cable, "up");
}

static bool target_is_reachable(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)pair.target->shared->port),
		.sin_addr.s_addr = inet_addr(remote.hosts[0]),
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool connected = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;

	close(fd);
	return connected;
}

/* A cable that has just come up may lose a packet, and TCP retransmits too late for a short
 * timeout. So wait for a plain connect to succeed first. */
fabrt_peer_t connect_over_cable(void)
{
	turn_until(target_is_reachable());
	return connect_now(pair.rt, pair.target->address);
}

static void lay_cables(unsigned cables, const struct cable_shape *shape)
{
	remote.namespace = new_namespace();
	local.namespace = new_namespace();
	for (unsigned cable = 0; cable < cables && cable < LENGTH(names); cable++)
		lay_cable(cable, shape);
}

void cables_lay(unsigned cables)
{
	lay_cables(cables, NULL);
}

static void configure(const struct side *side, const char *script)
{
	const char *whole = text_new("SIDE=%d; %s", side == &local ? 1 : 2, script);

	enter(side);
	assert_equal(run_command((const char *[]){"sh", "-ec", whole, NULL}), 0);
}

void cables_configure(const char *local_script, const char *remote_script)
{
	configure(&remote, remote_script);
	configure(&local, local_script);
}

static void start_sides(const char *host, const char *settings, const char *target_settings)
{
	struct target *target;

	enter(&remote);
	target = target_spawn(text_new("%s:0", host),
			      text_new(DISTANT_SECRET " %s", target_settings));
	enter(&local);
	pair_form(runtime_open(text_new(DISTANT_SECRET " %s", settings)), target);
}

void pair_open_at(const char *host, const char *settings, const char *target_settings)
{
	start_sides(host, settings, target_settings);
	pair.peer = connect_now(pair.rt, pair.target->address);
}

static void open_over_cables(unsigned cables, const struct cable_shape *shape, const char *settings)
{
	lay_cables(cables, shape);
	start_sides(remote.hosts[0], settings, settings);
	pair.peer = connect_over_cable();
}

void pair_open_distant(unsigned cables, const char *settings)
{
	open_over_cables(cables, NULL, settings);
}

void pair_open_shaped(unsigned cables, struct cable_shape shape, const char *settings)
{
	open_over_cables(cables, &shape, settings);
}

uint64_t cable_bytes_sent(unsigned cable)
{
	return interface_of(cable).bytes_sent;
}

/* A line is "N: host:port host:port state unsent:unread ...", in hexadecimal after N. */
static void count_socket(struct sockets *sockets, const struct side *side, char *line)
{
	enum {
		LOCAL_PORT = 2,
		REMOTE_PORT = 4,
		STATE,
		UNSENT,
		FIELDS
	};
	uint64_t port = (uint64_t)pair.target->shared->port;
	uint64_t fields[FIELDS];

	for (size_t i = 0; i < FIELDS; i++)
		fields[i] = strtoull(line + strspn(line, " :"), &line, 16);
	sockets->undelivered += fields[UNSENT];
	sockets->controls += fields[STATE] == TCP_ESTABLISHED &&
			     fields[side == &remote ? LOCAL_PORT : REMOTE_PORT] == port;
}

static struct sockets sockets_of(const struct side *side)
{
	struct sockets sockets = {0};
	char line[256];
	FILE *table;

	enter(side);
	table = fopen("/proc/thread-self/net/tcp", "re");
	enter(&local);
	if (!table)
		fail_at(SOURCE_LINE(table), "%s", strerror(errno));
	while (fgets(line, sizeof(line), table))
		count_socket(&sockets, side, line);
	fclose(table);
	return sockets;
}

uint64_t bytes_undelivered(void)
{
	return sockets_of(&local).undelivered;
}

bool has_control_connection(void)
{
	return sockets_of(&local).controls + sockets_of(&remote).controls > 0;
}
