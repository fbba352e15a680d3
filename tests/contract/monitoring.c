/* What a program can learn of its peers: their names, their list, their counters, and the log. */
#include "../rails/log.h"
#include "harness.h"

/* Frames have headers, and some carry only an ack, a probe or a report. */
#define OVERHEAD(len) ((len) / 8 + 64 * KIB)

struct side {
	fabrt_t *rt;
	fabrt_peer_t peer;
};

static struct side server, client;
static const char *address;

static void open_both(const char *server_settings, const char *client_settings)
{
	server.rt = runtime_open(server_settings);
	address = text_new("127.0.0.1:%d", fabrt_listen(server.rt, "127.0.0.1:0"));
	pair.rt = client.rt = runtime_open(client_settings);
	pair.peer = client.peer = connect_now(client.rt, address);
	server.peer = await_item(events_of(server.rt), FABRT_EVENT_PEER_UP, 0)->peer;
}

/* ---- Names ---- */

static void copy_connection(void *copy, const fabrt_connection_t *connection)
{
	*(fabrt_connection_t *)copy = (fabrt_connection_t){.name = text_new("%s", connection->name),
							   .runtime_id = connection->runtime_id,
							   .outgoing = connection->outgoing};
}

static fabrt_connection_t describe(fabrt_t *rt, fabrt_peer_t peer)
{
	fabrt_connection_t copy;

	assert_ok(fabrt_peer_describe(rt, peer, copy_connection, &copy));
	return copy;
}

Scenario(names, each_side_sees_the_name_and_id_of_the_other)
{
	const char *longest = text_new("%063d", 7);

	open_both("name='Decode 3' secret=known", text_new("name=%s secret=known", longest));
	fabrt_connection_t of_server = describe(client.rt, client.peer);
	fabrt_connection_t of_client = describe(server.rt, server.peer);
	cr_assert_str_eq(of_server.name, "Decode 3");
	cr_assert_str_eq(of_client.name, longest);
	assert_equal(of_server.outgoing, 1);
	assert_equal(of_client.outgoing, 0);
	cr_assert(of_server.runtime_id && of_client.runtime_id);
	cr_assert_neq(of_server.runtime_id, of_client.runtime_id);

	in_case("a second connection");
	assert_equal(describe(client.rt, connect_now(client.rt, address)).runtime_id,
		     of_server.runtime_id);

	in_case("another runtime, without a name");
	open_both("name=''", NULL);
	cr_assert_neq(describe(client.rt, client.peer).runtime_id, of_server.runtime_id);
	cr_assert_str_eq(describe(client.rt, client.peer).name, "");
	cr_assert_str_eq(describe(server.rt, server.peer).name, "");
}

Scenario(names, one_of_64_bytes_is_invalid)
{
	fabrt_t *rt;

	assert_status(fabrt_open(&rt, text_new("name=%064d", 7)), -EINVAL);
	cr_assert(strstr(fabrt_error(), "63"), "%s", fabrt_error());
}

/* ---- The list of peers ---- */

static unsigned visits;

/* Each peer's data is its own handle. */
static void visit(void *rt, fabrt_peer_t peer, void *peer_data)
{
	assert_equal(((fabrt_peer_t *)peer_data)->id, peer.id);
	visits++;
	if (rt)
		assert_ok(fabrt_disconnect(rt, peer));
}

static unsigned count_peers(fabrt_t *rt, bool disconnects)
{
	visits = 0;
	assert_ok(fabrt_peers(rt, visit, disconnects ? rt : NULL));
	return visits;
}

Scenario(listing, has_the_peers_that_are_up_and_may_disconnect_them)
{
	static fabrt_peer_t peers[3];
	struct outcome *waiting = outcome_with(FABRT_WAIT_FOR_READY);
	fabrt_peer_t absent;

	pair_prepare(NULL, NULL);
	assert_status(fabrt_peers(pair.rt, NULL, NULL), -EINVAL);
	assert_status(fabrt_peers(NULL, visit, NULL), -EINVAL);
	assert_ok(fabrt_connect(pair.rt, text_new("127.0.0.1:%d", refusing_port()), &absent,
				&waiting->op));
	for (size_t i = 0; i < LENGTH(peers); i++) {
		assert_equal(count_peers(pair.rt, false), i);
		peers[i] = connect_now(pair.rt, pair.target->address);
		assert_ok(fabrt_peer_attach(pair.rt, peers[i], &peers[i]));
	}
	assert_ok(fabrt_disconnect(pair.rt, peers[1]));
	assert_equal(count_peers(pair.rt, true), 2);
	assert_equal(count_peers(pair.rt, false), 0);
}

/* ---- Counters ---- */

struct search {
	const char *name;
	uint64_t value;
	unsigned found;
};

static void find_counter(void *arg, const char *name, uint64_t value)
{
	struct search *search = arg;

	if (strcmp(name, search->name) == 0)
		*search = (struct search){search->name, value, search->found + 1};
}

static uint64_t peer_counter(struct side side, const char *name)
{
	struct search search = {.name = name};

	assert_ok(fabrt_peer_stats(side.rt, side.peer, find_counter, &search));
	assert_equal(search.found, 1);
	return search.value;
}

struct bytes {
	uint64_t at[4];
};

/* The counters of the data that goes from @from to @to. */
static struct bytes count_bytes(struct side from, struct side to)
{
	return (struct bytes){{peer_counter(from, "tx_bytes"), counter(from.rt, "rail.*.tx_bytes"),
			       peer_counter(to, "rx_bytes"), counter(to.rt, "rail.*.rx_bytes")}};
}

static void assert_counts_transfers(bool is_write, size_t len, unsigned count,
				    const fabrt_key_t *key)
{
	struct side from = is_write ? client : server, to = is_write ? server : client;
	struct bytes forward = count_bytes(from, to), back = count_bytes(to, from);
	uint8_t *buffer = buffer_new(len);
	uint64_t total = count * len;

	for (unsigned i = 0; i < count; i++)
		assert_ok(is_write ? write_now(buffer, len, key, 0)
				   : read_now(buffer, len, key, 0));
	for (size_t i = 0; i < LENGTH(forward.at); i++) {
		in_case("counter %zu, %u times %zu bytes, is_write %d", i, count, len, is_write);
		turn_until(count_bytes(from, to).at[i] - forward.at[i] >= total);
		assert_at_most(count_bytes(from, to).at[i] - forward.at[i],
			       total + OVERHEAD(total));
		assert_at_most(count_bytes(to, from).at[i] - back.at[i], OVERHEAD(total));
	}
}

Scenario(counters, see_each_byte_of_writes_and_reads_once_on_both_sides)
{
	fabrt_region_t region = {.addr = buffer_new(LARGE), .len = LARGE, .access = ALL_RIGHTS};
	fabrt_mem_t mem;
	fabrt_key_t key;

	inject_no_errors();
	open_both(NULL, NULL);
	assert_ok(fabrt_register(server.rt, &region, &mem));
	assert_ok(fabrt_key(server.rt, mem, &key));
	for (int is_write = 0; is_write < 2; is_write++) {
		assert_counts_transfers(is_write, LARGE, 1, &key);
		assert_counts_transfers(is_write, 300 * KIB, 5, &key);
		assert_counts_transfers(is_write, 4 * KIB, 20, &key);
	}
}

Scenario(counters, of_a_peer_follow_its_operations)
{
	open_both(NULL, NULL);
	struct side idle = {client.rt, connect_now(client.rt, address)};
	assert_ends(start_call(METHOD_ECHO, buffer_new(LARGE), LARGE), 0);
	assert_at_least(peer_counter(client, "tx_bytes"), LARGE);
	assert_at_least(peer_counter(client, "rx_bytes"), LARGE);
	assert_at_most(peer_counter(idle, "tx_bytes"), OVERHEAD(0));
	turn_until(peer_counter(client, "rtt_us") > 0);

	assert_ok(fabrt_peer_pause(server.rt, server.peer));
	struct outcome *unserved = start_call(METHOD_UNSERVED, "four", 4);
	struct outcome *echoed = start_call(METHOD_ECHO, NULL, 0);
	assert_equal(peer_counter(client, "ops.outstanding"), 2);
	assert_equal(peer_counter(client, "bytes.queued"), 4);
	assert_equal(peer_counter(client, "ops.failed"), 0);
	assert_ok(fabrt_peer_resume(server.rt, server.peer));
	assert_ends(unserved, -ENOSYS);
	assert_ends(echoed, 0);
	assert_equal(peer_counter(client, "ops.outstanding"), 0);
	assert_equal(peer_counter(client, "ops.failed"), 1);
	assert_equal(peer_counter(idle, "ops.failed"), 0);
	assert_equal(peer_counter(server, "requests.open"), 0);
	assert_status(fabrt_peer_stats(client.rt, client.peer, NULL, NULL), -EINVAL);
}

static void count_at_peer_down(void *bytes, fabrt_event_t event, const fabrt_result_t *result)
{
	if (event == FABRT_EVENT_PEER_DOWN)
		*(uint64_t *)bytes = peer_counter(server, "rx_bytes");
	(void)result;
}

Scenario(counters, of_a_peer_last_until_its_down_event)
{
	static uint64_t received;

	open_both(NULL, NULL);
	assert_ok(fabrt_on_event(server.rt, count_at_peer_down, &received));
	assert_ends(start_send(METHOD_ECHO, buffer_new(LARGE), LARGE), 0);
	assert_ok(fabrt_disconnect(client.rt, client.peer));
	await_item(events_of(server.rt), FABRT_EVENT_PEER_DOWN, 0);
	assert_at_least(received, LARGE);
	assert_status(fabrt_peer_stats(server.rt, server.peer, find_counter, NULL), -ENOTCONN);
}

/* ---- The log ---- */

static struct {
	atomic_uint by_level[FABRT_LOG_DEBUG + 1];
	atomic_bool has_refusal;
} lines;

static void keep_line(void *arg, int level, const char *line)
{
	cr_assert_eq(arg, &lines);
	cr_assert(level >= FABRT_LOG_WARN && level <= FABRT_LOG_DEBUG && !strchr(line, '\n'));
	lines.by_level[level]++;
	if (level == FABRT_LOG_WARN && strstr(line, "nobody listens"))
		lines.has_refusal = true;
}

static void log_a_listen_and_a_refusal(fabrt_t *rt)
{
	struct outcome *refused = outcome_new();
	fabrt_peer_t peer;

	cr_assert_gt(fabrt_listen(rt, "127.0.0.1:0"), 0);
	assert_ok(
		fabrt_connect(rt, text_new("127.0.0.1:%d", refusing_port()), &peer, &refused->op));
	assert_ends(refused, -ECONNREFUSED);
}

Scenario(log, of_the_opening_can_go_to_a_function_too)
{
	fabrt_t *rt;

	unsetenv("FABRT_LOG");
	struct capture capture = capture_begin();
	assert_ok(fabrt_open_with_log(&rt, "log=info", keep_line, &lines));
	assert_at_least(lines.by_level[FABRT_LOG_INFO], 1);
	assert_ok(fabrt_close(rt));
	cr_assert_null(strstr(capture_end(capture), "fabrt"));
}

Scenario(log, goes_to_the_function_of_its_runtime_at_the_level_of_the_setting)
{
	unsetenv("FABRT_LOG");
	fabrt_t *silent = runtime_open(NULL), *warning = runtime_open("log=warn");
	fabrt_t *informing = runtime_open("log=info");

	assert_status(fabrt_on_log(NULL, keep_line, &lines), -EINVAL);
	assert_ok(fabrt_on_log(silent, keep_line, &lines));
	assert_ok(fabrt_on_log(warning, keep_line, &lines));
	assert_ok(fabrt_on_log(informing, keep_line, &lines));
	log_a_listen_and_a_refusal(silent);
	assert_equal(lines.by_level[FABRT_LOG_WARN], 0);

	struct capture capture = capture_begin();
	log_a_listen_and_a_refusal(warning);
	cr_assert(lines.has_refusal);
	assert_equal(lines.by_level[FABRT_LOG_INFO], 0);
	log_a_listen_and_a_refusal(informing);
	assert_at_least(lines.by_level[FABRT_LOG_INFO], 1);
	cr_assert_null(strstr(capture_end(capture), "fabrt"));

	in_case("back to stderr");
	lines.has_refusal = false;
	assert_ok(fabrt_on_log(warning, NULL, NULL));
	capture = capture_begin();
	log_a_listen_and_a_refusal(warning);
	assert_says(capture_end(capture), "fabrt warn: dropping peer");
	cr_assert_not(lines.has_refusal);
}
