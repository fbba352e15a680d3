/* Send windows. The scenarios count bytes in flight, not speed. Each waits until the window has
 * adapted, however long a busy machine takes for that. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "cables.h"
#include "harness.h"

enum {
	LONG_ROUND_TRIP_MS = 100,
};

/* Operations of one kind, of which each submits the next when it ends. */
static struct {
	int (*submit)(const fabrt_op_t *op);
	uint8_t *data;
	size_t len, ended;
	bool stops;
} stream;

static void submit_next(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	if (stream.stops)
		return;
	assert_ok(result->status);
	stream.ended++;
	assert_ok(stream.submit(&(fabrt_op_t){.done = submit_next}));
}

static void start_stream(int (*submit)(const fabrt_op_t *op), size_t len, size_t outstanding)
{
	stream.submit = submit;
	stream.data = buffer_new(len);
	stream.len = len;
	for (size_t i = 0; i < outstanding / len; i++)
		assert_ok(submit(&(fabrt_op_t){.done = submit_next}));
}

static void stop_stream(void)
{
	stream.stops = true;
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
}

static int submit_write(const fabrt_op_t *op)
{
	return fabrt_write(pair.rt, pair.peer, stream.data, stream.len, pair.key, 0, op);
}

static int submit_read(const fabrt_op_t *op)
{
	return fabrt_read(pair.rt, pair.peer, stream.data, stream.len, pair.key, 0, op);
}

static int submit_send(const fabrt_op_t *op)
{
	return fabrt_send(pair.rt, pair.peer, METHOD_ECHO, stream.data, stream.len, op);
}

/* Operations that end within less than one round trip were all in flight at once. Returns their
 * bytes, or 0 if this process was delayed past the round trip. */
static size_t sample_bytes_in_flight(void)
{
	uint64_t start_ms = now_ms();
	size_t before = stream.ended;

	turn_for_ms(LONG_ROUND_TRIP_MS * 3 / 4);
	return now_ms() - start_ms < LONG_ROUND_TRIP_MS ? (stream.ended - before) * stream.len : 0;
}

/* No window starts above 1 MiB. */
static void assert_window_grows(int (*submit)(const fabrt_op_t *op), size_t len)
{
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = LONG_ROUND_TRIP_MS}, "");
	start_stream(submit, len, 8 * MIB);
	turn_until(sample_bytes_in_flight() > 3 * MIB / 2);
	stop_stream();
}

Scenario(long_cable, the_window_grows_for_native_writes)
{
	assert_window_grows(submit_write, 256 * KIB);
}

Scenario(long_cable, the_window_grows_for_emulated_writes)
{
	assert_window_grows(submit_write, 16 * KIB);
}

Scenario(long_cable, the_window_grows_for_emulated_reads)
{
	assert_window_grows(submit_read, 16 * KIB);
}

Scenario(long_cable, the_window_grows_for_sends)
{
	assert_window_grows(submit_send, 16 * KIB);
}

/* The tcp provider would send the data of further native reads ahead of every reply. */
Scenario(long_cable, reads_move_to_frames_before_they_fill_the_socket)
{
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = LONG_ROUND_TRIP_MS}, "");
	start_stream(submit_read, MIB, 8 * MIB);
	turn_until(stream.ended > 0);
	assert_equal(counter(pair.rt, "ops.emulated"), 0);
	turn_until(counter(pair.rt, "ops.emulated") > 0);
	assert_echoes(pair.rt, pair.peer);
	stop_stream();
}

Scenario(long_cable, an_emulated_read_of_a_truncated_file_fails)
{
	const char *path = temporary_file("");
	const struct registration *region;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	uint8_t *mapping = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	cr_assert_neq(mapping, MAP_FAILED);
	assert_ok(ftruncate(fd, MIB));
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 2}, "rma=emulated");
	region = command(METHOD_REGISTER_FILE, path, strlen(path) + 1);
	assert_ok(read_now(buffer_new(MIB), MIB, &region->key, 0));
	assert_ok(ftruncate(fd, MIB / 2));
	assert_status(read_now(buffer_new(MIB), MIB, &region->key, 0), -EFAULT);
	assert_status(read_now(mapping, MIB, pair.key, 0), -EFAULT);
	assert_echoes(pair.rt, pair.peer);
	munmap(mapping, MIB);
	close(fd);
}

Scenario(long_cable, short_frames_do_not_wait_for_acks)
{
	const uint64_t count = 200;
	uint64_t before;

	pair_open();
	assert_echoes(pair.rt, pair.peer);
	target_stop(pair.target);
	before = counter(pair.rt, "frames.sent");
	for (uint64_t i = 0; i < count; i++) {
		assert_ok(fabrt_send(pair.rt, pair.peer, METHOD_ECHO, NULL, 0, NULL));
		turn_until(counter(pair.rt, "frames.sent") > before + i);
	}
	target_resume(pair.target);
	assert_ok(flush_now());
}

/* Makes several calls, since one could meet a moment at which the window drains. */
static size_t most_bytes_ahead_of_calls(void)
{
	size_t most = 0;

	for (int i = 0; i < 4; i++) {
		size_t before = stream.ended;

		assert_echoes(pair.rt, pair.peer);
		most = MAX(most, stream.ended - before);
	}
	return most * stream.len;
}

/* No window starts below 512 KiB. */
static void assert_window_shrinks(int (*submit)(const fabrt_op_t *op), const char *settings)
{
	pair_open_shaped(1, (struct cable_shape){.round_trip_ms = 2, .bits_per_second = 20 * MBIT},
			 settings);
	start_stream(submit, 32 * KIB, 2 * MIB);
	turn_until(stream.ended > 0);
	turn_until(most_bytes_ahead_of_calls() <= 256 * KIB);
	stop_stream();
}

Scenario(slow_cable, the_window_shrinks_for_native_writes)
{
	assert_window_shrinks(submit_write, "rma=native");
}

Scenario(slow_cable, the_window_shrinks_for_emulated_reads)
{
	assert_window_shrinks(submit_read, "rma=emulated");
}
