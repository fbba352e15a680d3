/* Several rails on real tcp, over loopback. */
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rails.h"

enum {
	MAX_FDS = 1024,
	PAGES = 4096,
};

static uint64_t bytes_sent_on(int fd)
{
	struct tcp_info info = {0};

	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
	return info.tcpi_bytes_acked;
}

/* Finds a rail's socket: the one socket of this process that carries a write on that rail alone. */
static int socket_of_rail(unsigned rail)
{
	const size_t at = TARGET_MEMORY - LARGE;
	const fabrt_key_t *key = &target_register_on(at, LARGE, LIST(rail))->key;
	uint64_t *before = buffer_new(MAX_FDS * sizeof(*before));
	uint8_t *source = buffer_new(LARGE);

	register_local_on(source, LARGE, LIST(rail));
	for (int fd = 0; fd < MAX_FDS; fd++)
		before[fd] = bytes_sent_on(fd);
	assert_ok(write_now(source, LARGE, key, 0));
	for (int fd = 0; fd < MAX_FDS; fd++) {
		if (bytes_sent_on(fd) >= before[fd] + LARGE)
			return fd;
	}
	fail_at(SOURCE_LINE(rail), "no socket has carried the write");
}

static void assert_survives_a_break(struct traffic *traffic, unsigned rail)
{
	int fd = socket_of_rail(rail);
	uint64_t start_ms;

	in_case("rail %u", rail);
	traffic_start(traffic);
	turn(0);
	assert_ok(shutdown(fd, SHUT_RDWR));
	start_ms = now_ms();
	traffic_finish(traffic);
	cr_log_info("tcp: the round took %u ms", (unsigned)(now_ms() - start_ms));
	await_rail_down(rail);
	assert_rejoins(traffic, rail);
	assert_equal(count_outages(rail), 1);
}

Scenario(tcp, work_leaves_a_link_that_breaks_and_returns)
{
	struct traffic *traffic;

	pair_open_with("rails=3", "rails=3");
	warm_up();
	traffic = traffic_new();
	for (unsigned rail = 0; rail < 3; rail++) {
		assert_equal(count_outages(rail), 0);
		assert_survives_a_break(traffic, rail);
	}
}

Scenario(tcp, a_killed_peer_is_no_rails_failure)
{
	pair_open_with("rails=2", "rails=2");
	assert_death_is_no_rails_failure();
}

Scenario(tcp, a_stopped_peer_is_no_rails_failure)
{
	pair_open_with("rails=2", "rails=2");
	assert_stop_is_no_rails_failure();
}

Scenario(tcp, unequal_counts_of_rails_carry_traffic_both_ways)
{
	static const char *const settings[] = {"rails=3", "rails=2"};

	for (size_t i = 0; i < 2; i++) {
		in_case("%s dials", settings[i]);
		pair_open_with(settings[i], settings[1 - i]);
		warm_up();
		traffic_run(traffic_new());
		assert_uneventful();
		runtime_close(pair.rt);
	}
}

Scenario(tcp, pages_in_frames_are_spread)
{
	const fabrt_segment_t *pages;
	uint64_t before[2];

	pair_open_with("rails=2", "rails=2");
	warm_up();
	pages = pages_new(PAGES);
	for (unsigned rail = 0; rail < 2; rail++)
		before[rail] = rail_counter(rail, "tx_bytes");
	assert_ok(writev_now(pages, PAGES));
	assert_pages_landed(pages, PAGES);
	assert_equal(counter(pair.rt, "ops.emulated"), 1);
	for (unsigned rail = 0; rail < 2; rail++) {
		uint64_t percent =
			(rail_counter(rail, "tx_bytes") - before[rail]) * 100 / (PAGES * PAGE);

		cr_log_info("rail %u has carried %u%% of the pages", rail, (unsigned)percent);
		assert_at_least(percent, 10);
	}
}

static void reply_slowly(void *arg, const fabrt_message_t *call)
{
	(void)arg;
	usleep(700 * 1000);
	fabrt_reply(call->rt, call->request, 0, NULL, 0);
}

static void *run_server(void *rt)
{
	fabrt_run(rt);
	return NULL;
}

/* Between two handlers the runtime answers a keepalive. During each handler, all of its links are
 * silent. */
Scenario(tcp, a_backlog_for_a_slow_handler_is_no_rails_failure)
{
	const char *settings = "rails=2 peer_timeout_ms=2500";
	struct outcome *calls[8];
	fabrt_t *server;
	pthread_t thread;
	int port;

	assert_ok(fabrt_open(&server, settings));
	assert_ok(fabrt_serve(server, METHOD_ECHO, reply_slowly, NULL));
	port = fabrt_listen(server, "127.0.0.1:0");
	assert_ok(pthread_create(&thread, NULL, run_server, server));
	pair.rt = runtime_open(settings);
	pair.peer = connect_now(pair.rt, text_new("127.0.0.1:%d", port));
	for (size_t i = 0; i < LENGTH(calls); i++)
		calls[i] = start_call(METHOD_ECHO, NULL, 0);
	for (size_t i = 0; i < LENGTH(calls); i++)
		assert_ends(calls[i], 0);
	assert_equal(count_rail_events(events_of(pair.rt)), 0);
	fabrt_stop(server);
	assert_ok(pthread_join(thread, NULL));
	assert_ok(fabrt_close(server));
}
