/* The pair in two network namespaces of their own, and the cable between them pulled. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>

#include "fault.h"

#define NEAR_HOST "192.0.2.1"
#define FAR_HOST "192.0.2.2"
#define SECRET "secret=sesame "

#define IP(...) run_ip((const char *[]){"ip", __VA_ARGS__, NULL})

/* The test runs in the near namespace, and the target in the far one. */
static int near, far;

static int run_ip(const char *const *argv)
{
	return program_await(program_start(argv));
}

static int new_namespace(void)
{
	int fd;

	enter_private_network();
	fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	cr_assert_geq(fd, 0);
	return fd;
}

static void enter(int namespace)
{
	assert_ok(setns(namespace, CLONE_NEWNET));
}

static void bring_up(const char *device, const char *address)
{
	assert_equal(IP("address", "add", address, "dev", device), 0);
	assert_equal(IP("link", "set", device, "up"), 0);
}

static void lay_cable(void)
{
	far = new_namespace();
	near = new_namespace();
	if (IP("link", "add", "near", "type", "veth", "peer", "name", "far", "netns",
	       text_new("/proc/%d/fd/%d", getpid(), far)) != 0)
		cr_skip_test("cannot make a veth pair with iproute2");
	bring_up("near", NEAR_HOST "/24");
	enter(far);
	bring_up("far", FAR_HOST "/24");
	enter(near);
}

/* At the far end, so that this side keeps its route and is told nothing. */
static void set_cable(const char *state)
{
	enter(far);
	assert_equal(IP("link", "set", "far", state), 0);
	enter(near);
}

static bool target_is_reachable(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)pair.target->shared->port),
		.sin_addr.s_addr = inet_addr(FAR_HOST),
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool connected = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;

	close(fd);
	return connected;
}

/* A cable that has just come up may lose a packet, whose retry is too late for SHORT_TIMEOUT. */
static fabrt_peer_t connect_over_cable(void)
{
	turn_until(target_is_reachable());
	return connect_now(pair.rt, pair.target->address);
}

static void open_distant_pair(const char *timeout)
{
	const char *settings = text_new(SECRET "%s", timeout);

	lay_cable();
	enter(far);
	pair.target = target_spawn(FAR_HOST ":0", settings);
	enter(near);
	pair.rt = runtime_open(settings);
	target_await_ready(pair.target);
	pair.events = events_of(pair.rt);
	pair.target_journal = &pair.target->shared->journal;
	pair.target_memory = pair.target->shared->memory;
	pair.key = &pair.target->shared->key;
	pair.peer = connect_over_cable();
}

static struct bulk *cut_midway(enum direction direction)
{
	struct bulk *bulk = bulk_frozen(direction);

	set_cable("down");
	target_resume(pair.target);
	return bulk;
}

static void assert_cut_off_peer_is_dropped(enum direction direction)
{
	struct target *neighbour;
	fabrt_peer_t bystander;
	struct bulk *bulk;

	open_distant_pair(SHORT_TIMEOUT);
	neighbour = target_start("127.0.0.1:0", SECRET);
	bystander = connect_now(pair.rt, neighbour->address);
	bulk = cut_midway(direction);
	assert_carries_data(bystander, &neighbour->shared->key);
	assert_ends(bulk->outcome, -EHOSTDOWN);
	assert_status(await_entry(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	if (!bulk->is_back)
		assert_ends(bulk_deregister(bulk), 0);

	set_cable("up");
	await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_carries_data(connect_over_cable(), pair.key);
	assert_echoes(pair.rt, bystander);
	assert_left_alone(bulk);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_a_write_is_dropped)
{
	assert_cut_off_peer_is_dropped(WE_WRITE);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_a_read_is_dropped)
{
	assert_cut_off_peer_is_dropped(WE_READ);
}

Scenario(network, a_peer_cut_off_in_the_middle_of_its_own_write_is_dropped)
{
	assert_cut_off_peer_is_dropped(TARGET_WRITES);
}

Scenario(network, an_idle_peer_that_is_cut_off_is_dropped_on_both_sides)
{
	open_distant_pair(SHORT_TIMEOUT);
	set_cable("down");
	assert_status(await_entry(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	assert_status(await_entry(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -EHOSTDOWN);
}

Scenario(network, a_short_outage_loses_nothing)
{
	struct bulk *bulk;

	open_distant_pair(LONG_TIMEOUT);
	bulk = cut_midway(TARGET_WRITES);
	turn_for_ms(QUIET_MS);
	assert_equal(bulk->outcome->calls, 0);
	set_cable("up");
	assert_ends(bulk->outcome, 0);
	assert_bytes(bulk->here, bulk->there, BULK);
}
