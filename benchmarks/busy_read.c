/* Measures how long a 64 MiB read takes to land while both applications are busy.
 *
 * With a step interval of 0, both sides keep their loops turning. Otherwise the initiator steps
 * once in each interval and the target never steps, which needs progress=thread in the settings.
 * The busy applications sleep instead of computing, as they do while an accelerator works. */
#include <fabrt/fabrt.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "baseline/harness.h"

#define LENGTH ((size_t)64 << 20)

enum {
	WARMUP_READS = 2,
	TIMED_READS = 6,
	FILLER = 0x5a,
};

static unsigned step_ms;
static const char *settings;
static fabrt_key_t *shared_key; /* in memory that both processes map */

struct landing {
	bool has_ended;
	uint64_t elapsed_ns;
};

static int check(int rc)
{
	if (rc < 0)
		die("%s", fabrt_error());
	return rc;
}

static void serve(void)
{
	fabrt_region_t region = {
		.addr = allocate(1, LENGTH), .len = LENGTH, .access = FABRT_REMOTE_READ};
	fabrt_mem_t mem;
	fabrt_t *rt;

	memset(region.addr, FILLER, LENGTH);
	check(fabrt_open(&rt, settings));
	check(fabrt_register(rt, &region, &mem));
	check(fabrt_key(rt, mem, shared_key));
	server_announce(check(fabrt_listen(rt, "127.0.0.1:0")));
	for (;;)
		check(step_ms ? pause() : fabrt_run(rt));
}

static void on_read(void *arg, const fabrt_result_t *result)
{
	if (result->status < 0)
		die("%s", result->detail);
	*(struct landing *)arg = (struct landing){true, result->elapsed_ns};
}

static uint64_t time_read(fabrt_t *rt, fabrt_peer_t peer, uint8_t *to)
{
	struct landing landing = {0};

	memset(to, 0, LENGTH);
	check(fabrt_read(rt, peer, to, LENGTH, shared_key, 0,
			 &(fabrt_op_t){.done = on_read, .arg = &landing}));
	while (!landing.has_ended) {
		if (step_ms)
			usleep(step_ms * 1000);
		check(fabrt_step(rt, step_ms ? 0 : -1));
	}
	if (to[0] != FILLER || memcmp(to, to + 1, LENGTH - 1) != 0)
		die("the read has brought wrong data");
	return landing.elapsed_ns;
}

int main(int argc, char **argv)
{
	fabrt_peer_t peer;
	fabrt_t *rt;
	char address[32];
	uint64_t total_ns = 0;

	if (argc != 3)
		die("usage: busy-read STEP_INTERVAL_MS SETTINGS");
	step_ms = (unsigned)parse_number(argv[1]);
	settings = argv[2];
	shared_key = mmap(NULL, sizeof *shared_key, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared_key == MAP_FAILED)
		die("no memory");
	snprintf(address, sizeof address, "127.0.0.1:%d", server_start(serve).port);
	check(fabrt_open(&rt, settings));
	check(fabrt_connect(rt, address, &peer, NULL));
	uint8_t *buffer = allocate(1, LENGTH);
	for (int i = -WARMUP_READS; i < TIMED_READS; i++) {
		uint64_t elapsed_ns = time_read(rt, peer, buffer);
		total_ns += i < 0 ? 0 : elapsed_ns;
	}
	printf("{\"ms\":%.3f}\n", (double)total_ns / TIMED_READS / 1e6);
	fabrt_close(rt);
	return 0;
}
