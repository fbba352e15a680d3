#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#define THINNEST_STRIPE (64 * KIB)

struct strict_nic *local_nic, *remote_nic;

uint64_t total_at(const struct strict_nic *nics, size_t offset)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < STRICT_MAX_NICS; i++)
		sum += *(const _Atomic uint64_t *)((const char *)&nics[i] + offset);
	return sum;
}

void use_profile(const char *name)
{
	assert_ok(setenv("STRICT_PROFILE", name, 1));
}

const char *profile(void)
{
	const char *name = getenv("STRICT_PROFILE");

	return name ? name : "efa";
}

bool profile_is(const char *name)
{
	return strcmp(profile(), name) == 0;
}

void set_knob(const char *name, unsigned value)
{
	assert_ok(setenv(name, text_new("%u", value), 1));
}

void use_roomy_queues(void)
{
	set_knob("STRICT_QUEUE", 512);
	set_knob("STRICT_EAGAIN", 0);
}

static void unmap_board(void *board)
{
	strict_board_unmap(board);
}

struct strict_nic *nics_new(unsigned count)
{
	const char *path = temporary_file("");
	struct strict_board *board = strict_board_map(path);

	if (!board)
		fail_at(SOURCE_LINE(board), "%s", strerror(errno));
	defer(unmap_board, board);
	assert_ok(setenv("STRICT_PROFILE", profile(), 0));
	assert_ok(setenv("STRICT_BOARD", path, 1));
	assert_ok(setenv("FI_PROVIDER_PATH", STRICT_PATH, 1));
	assert_ok(unsetenv("FABRT_PROVIDER")); /* The variable would override the settings. */
	set_knob("STRICT_NICS", count);
	return board->nics;
}

const char *on_profile(const char *settings)
{
	return text_new("provider=%s %s", profile(), settings);
}

static struct target *spawn(unsigned nics, const char *settings)
{
	remote_nic = nics_new(nics);
	return target_spawn("127.0.0.1:0", on_profile(settings));
}

void rig_prepare(unsigned local_nics, const char *settings, unsigned remote_nics,
		 const char *target_settings)
{
	struct target *target = spawn(remote_nics, target_settings);

	local_nic = nics_new(local_nics);
	pair_form(runtime_open(on_profile(settings)), target);
}

void rig_open(unsigned local_nics, unsigned remote_nics, const char *settings)
{
	rig_prepare(local_nics, settings, remote_nics, settings);
	pair.peer = connect_now(pair.rt, pair.target->address);
}

void rig_add_target(unsigned remote_nics, const char *settings)
{
	pair_form(pair.rt, spawn(remote_nics, settings));
	pair.peer = connect_now(pair.rt, pair.target->address);
}

static void count_rail(void *count, const char *name, uint64_t value)
{
	(void)value;
	*(unsigned *)count += strstr(name, "rail.") == name && strstr(name, ".posts");
}

unsigned count_rails(fabrt_t *rt)
{
	unsigned count = 0;

	assert_ok(fabrt_stats(rt, count_rail, &count));
	return count;
}

uint64_t rail_counter(unsigned rail, const char *name)
{
	char whole[64];

	snprintf(whole, sizeof(whole), "rail.%u.%s", rail, name);
	return counter(pair.rt, whole);
}

uint8_t *registered_pattern(size_t len, uint64_t seed)
{
	uint8_t *pattern = pattern_new(len, seed);

	register_local(pattern, len, ALL_RIGHTS);
	return pattern;
}

static bool stripes_on(unsigned rail, const uint8_t *zeros, size_t len)
{
	if (rail_counter(rail, "tx_bytes") >= THINNEST_STRIPE)
		return true;
	assert_ok(write_now(zeros, len, pair.key, 0));
	return false;
}

void warm_up(void)
{
	unsigned rails = count_rails(pair.rt);
	size_t len = 2 * THINNEST_STRIPE * rails;
	const uint8_t *zeros = buffer_new(len);

	for (unsigned rail = 0; rail < rails; rail++)
		turn_until(stripes_on(rail, zeros, len));
}

void assert_moves_data(void)
{
	const uint8_t *sent = pattern_new(LARGE, next_moment());
	uint8_t *fetched = buffer_new(LARGE);

	assert_ok(write_now(sent, LARGE, pair.key, 0));
	assert_bytes(pair.target_memory, sent, LARGE);
	assert_ok(read_now(fetched, LARGE, pair.key, 0));
	assert_bytes(fetched, sent, LARGE);
}
