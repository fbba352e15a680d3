/* Two rails on real tcp, each on a veth cable of its own. The first has the control connection. */
#include "cables.h"

#include "rails.h"

#define BULK (256 * MIB)
/* The kernel's keepalive counts in whole seconds, and gives up no sooner under a shorter timeout.
 */
#define TWO_CABLES "nics=cable0+cable1 peer_timeout_ms=6000"

/* For a condition that costs milliseconds to check. */
#define poll_until(condition) turn_until((turn_for_ms(50), (condition)))

/* A local buffer, and a file that the target has registered. */
struct bulk {
	uint8_t *local, *remote;
	const fabrt_key_t *key;
};

static void unmap_bulk(void *memory)
{
	munmap(memory, BULK);
}

static struct bulk bulk_new(void)
{
	int fd = memfd_create("bulk", MFD_CLOEXEC);
	const char *path = text_new("/proc/%d/fd/%d", getpid(), fd);
	struct bulk bulk = {.local = buffer_new(BULK)};
	const struct registration *region;

	assert_ok(ftruncate(fd, BULK));
	bulk.remote = mmap(NULL, BULK, PROT_READ, MAP_SHARED, fd, 0);
	cr_assert_neq(bulk.remote, MAP_FAILED);
	defer(unmap_bulk, bulk.remote);
	region = command(METHOD_REGISTER_FILE, path, strlen(path) + 1);
	bulk.key = &region->key;
	close(fd);
	return bulk;
}

static void renew(struct bulk bulk)
{
	pattern_fill(bulk.local, BULK, next_moment());
}

static bool has_landed(struct bulk bulk, size_t at)
{
	return memcmp(bulk.remote + at, bulk.local + at, PAGE) == 0;
}

static void open_over_two_cables(void)
{
	pair_open_distant(2, TWO_CABLES);
	warm_up();
}

static void assert_both_cables_carry(struct bulk bulk)
{
	uint64_t before[] = {cable_bytes_sent(0), cable_bytes_sent(1)};

	renew(bulk);
	assert_ok(write_now(bulk.local, BULK, bulk.key, 0));
	assert_bytes(bulk.remote, bulk.local, BULK);
	for (unsigned cable = 0; cable < 2; cable++) {
		uint64_t percent = (cable_bytes_sent(cable) - before[cable]) * 100 / BULK;

		cr_log_info("cable %u has carried %u%%", cable, (unsigned)percent);
		assert_at_least(percent, 30);
	}
}

/* The write gets no further than a few MiB while this side does not turn. */
static void assert_write_survives_a_pull(struct bulk bulk, unsigned cable)
{
	struct outcome *wrote;
	uint64_t start_ms;

	renew(bulk);
	wrote = start_write(bulk.local, BULK, bulk.key, 0);
	turn_until(has_landed(bulk, BULK / 8));
	cr_assert_not(has_landed(bulk, BULK - PAGE));
	cable_pull(cable);
	start_ms = now_ms();
	await_rail_down(cable);
	cr_log_info("cable %u is down after %u ms", cable, (unsigned)(now_ms() - start_ms));
	assert_ends(wrote, 0);
	assert_bytes(bulk.remote, bulk.local, BULK);
}

/* The kernel keeps sending for a closed socket, so wait for that to end first. */
static void assert_stuck_bytes_never_land(struct bulk bulk, unsigned cable)
{
	uint64_t start_ms;

	renew(bulk);
	assert_ok(write_now(bulk.local, BULK, bulk.key, 0));
	cable_restore(cable);
	start_ms = now_ms();
	await_rail_up(cable);
	cr_log_info("cable %u is up after %u ms", cable, (unsigned)(now_ms() - start_ms));
	poll_until(bytes_undelivered() == 0);
	assert_echoes(pair.rt, pair.peer);
	assert_bytes(bulk.remote, bulk.local, BULK);
}

/* One scenario, since so much fresh memory costs more than the writes do. */
Scenario(cables, share_a_large_write_and_either_may_be_pulled_under_it)
{
	struct bulk bulk;

	open_over_two_cables();
	bulk = bulk_new();
	assert_both_cables_carry(bulk);
	assert_uneventful();
	for (unsigned cable = 0; cable < 2; cable++) {
		in_case("cable %u", cable);
		assert_equal(count_outages(cable), 0);
		assert_write_survives_a_pull(bulk, cable);
		assert_stuck_bytes_never_land(bulk, cable);
	}
	assert_both_cables_carry(bulk);
	assert_equal(count_outages(0) + count_outages(1), 2);
	assert_rail_events_alternate();
}

Scenario(cables, a_peer_outlives_its_control_connection)
{
	struct traffic *traffic;

	open_over_two_cables();
	traffic = traffic_new();
	cr_assert(has_control_connection());
	traffic_start(traffic);
	turn(0);
	cable_pull(0);
	traffic_finish(traffic);
	traffic_run(traffic);
	await_rail_down(0);
	poll_until(!has_control_connection());
	traffic_run(traffic);
	cable_restore(0);
	assert_rejoins(traffic, 0);
	assert_equal(count_outages(1), 0);

	in_case("only the links can show its end");
	target_kill(pair.target);
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
}

Scenario(cables, a_peer_that_has_lost_both_is_dropped_on_both_sides)
{
	uint8_t *local = buffer_new(TARGET_MEMORY);
	struct transfer back = {.len = TARGET_MEMORY};
	struct outcome *asked;

	open_over_two_cables();
	back.key = register_local(local, TARGET_MEMORY, ALL_RIGHTS).key;
	pair.target_memory[0] = 1;
	asked = start_call(METHOD_WRITE_BACK, &back, sizeof(back));
	turn_until(local[0] == 1);
	target_stop(pair.target);
	cable_pull(0);
	cable_pull(1);
	target_resume(pair.target);
	assert_ends(asked, -EHOSTDOWN);
	assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->status, -EHOSTDOWN);
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      -EHOSTDOWN);
	assert_equal(count_rail_events(pair.events), 0);
}
