/* A holder that stops in the middle of a copy into mapped memory, and is dropped there. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "owner.h"

#define LEN (128 * KIB)

enum {
	WRITTEN = 0x11,
};

static uint8_t *source;
static pid_t holder;

static void stop_at_the_fault(int number)
{
	(void)number;
	raise(SIGSTOP);
	mprotect(source, LEN, PROT_READ);
}

/* The holder's copy faults on the second half of its source. */
static _Noreturn void run_holder(const fabrt_key_t *key)
{
	fabrt_peer_t peer;
	fabrt_t *rt;

	source = mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(source, WRITTEN, LEN);
	mprotect(source + LEN / 2, LEN / 2, PROT_NONE);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_at_the_fault}, NULL);
	if (fabrt_open(&rt, LONG_TIMEOUT) == 0 &&
	    fabrt_connect(rt, loopback_address(owner.port), &peer, NULL) == 0 &&
	    fabrt_write(rt, peer, source, LEN, key, 0, NULL) == 0)
		fabrt_run(rt);
	_exit(EXIT_FAILURE);
}

static void kill_holder(void *arg)
{
	(void)arg;
	if (holder && kill(holder, SIGKILL) == 0)
		waitpid(holder, NULL, 0);
	holder = 0;
}

/* Returns the deregister of @used, which has waited for the holder until the drop. */
static struct outcome *drop_in_mid_copy(const struct allocation *used)
{
	const struct journal_item *down;
	struct outcome *deregistered;
	int status;

	holder = fork_dependent();
	if (holder == 0)
		run_holder(&used->key);
	defer(kill_holder, NULL);
	turn_until(waitpid(holder, &status, WUNTRACED | WNOHANG) == holder);
	cr_assert(WIFSTOPPED(status));
	deregistered = start_deregister(used);
	turn(0);
	assert_equal(deregistered->calls, 0);
	assert_ok(fabrt_peer_watch(
		owner.rt, await_item(events_of(owner.rt), FABRT_EVENT_PEER_UP, 0)->peer, QUIET_MS));
	down = await_item(events_of(owner.rt), FABRT_EVENT_PEER_DOWN, 0);
	assert_status(down->status, -EHOSTDOWN);
	assert_equal(down->in_doubt, 1);
	return deregistered;
}

static struct outcome *close_window_under_a_straggler(struct allocation *region)
{
	struct allocation window;
	struct outcome *closed;

	owner_listen(LONG_TIMEOUT);
	*region = allocate(LEN, 0);
	window = window_on(region, 0, LEN, READ_WRITE);
	closed = drop_in_mid_copy(&window);
	turn_for_ms(QUIET_MS);
	assert_equal(closed->calls, 0);
	return closed;
}

Scenario(straggler, harms_no_later_allocation_when_its_region_has_been_freed)
{
	struct allocation region, later;
	uint8_t *freed;

	owner_listen(LONG_TIMEOUT);
	region = allocate(LEN, READ_WRITE);
	freed = mremap(region.addr, 0, LEN, MREMAP_MAYMOVE);
	assert_ends(drop_in_mid_copy(&region), 0);
	later = allocate(LEN, READ_WRITE);
	assert_ok(kill(holder, SIGCONT));
	turn_until(bytes_all(freed, LEN, WRITTEN));
	assert_filled(later.addr, LEN, 0);
	assert_ok(munmap(freed, LEN));
}

Scenario(straggler, delays_the_end_of_a_window_until_it_has_left_the_memory)
{
	struct allocation region;
	struct outcome *closed = close_window_under_a_straggler(&region);

	assert_ok(kill(holder, SIGCONT));
	assert_ends(closed, 0);
	assert_filled(region.addr, LEN, WRITTEN);
}

Scenario(straggler, delays_a_window_no_longer_once_it_has_died)
{
	struct allocation region;
	struct outcome *closed = close_window_under_a_straggler(&region);

	kill_holder(NULL);
	assert_ends(closed, 0);
}

Scenario(straggler, delays_a_window_no_longer_once_the_region_is_deregistered)
{
	struct allocation region;
	struct outcome *closed = close_window_under_a_straggler(&region);

	assert_ends(start_deregister(&region), 0);
	assert_ends(closed, 0);
}

Scenario(straggler, does_not_delay_the_close_of_the_runtime)
{
	struct allocation region;
	struct outcome *closed = close_window_under_a_straggler(&region);

	runtime_close(owner.rt);
	assert_equal(closed->calls, 1);
}
