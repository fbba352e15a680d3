/* A connect that fails for lack of fds or memory names that cause, and the side that lacks them. */
#include "local.h"

enum {
	MAX_SPARE_FDS = 16,
	/* A link maps two rings of 256 KiB. These steps make each mapping the first to fail. */
	ADDRESS_SPACE_STEP = 192 * 1024,
	MAX_STEPS = 16,
};

/* Returns false if the connect fails, which must be with `status` and with `text` in its detail. */
static bool connects_or_fails_with(int status, const char *text)
{
	struct outcome *connected = outcome_new();
	fabrt_peer_t peer;

	assert_ok(fabrt_connect(pair.rt, pair.target->address, &peer, &connected->op));
	if (await(connected) == 0)
		return true;
	assert_ends(connected, status);
	cr_assert(strstr(connected->result.detail, text), "%s", connected->result.detail);
	return false;
}

static void assert_each_missing_fd_is_named(pid_t pid, const char *text)
{
	size_t at_rest = open_fds(pid), spare = 0;

	do {
		in_case("%zu spare fds", ++spare);
		assert_at_most(spare, MAX_SPARE_FDS);
		lift_limits(pid);
		turn_until(open_fds(pid) == at_rest);
		limit_fds(pid, spare);
	} while (!connects_or_fails_with(-EMFILE, text));
	lift_limits(pid);
	assert_at_least(spare, 5);
}

Scenario(shortage, of_the_listeners_fds_is_named)
{
	open_local_pair(LONG_TIMEOUT);
	assert_echoes(pair.rt, pair.peer);
	assert_each_missing_fd_is_named(pair.target->pid,
					"the listener is out of file descriptors");
}

Scenario(shortage, of_the_diallers_fds_is_named)
{
	open_local_pair(LONG_TIMEOUT);
	assert_each_missing_fd_is_named(getpid(), "Too many open files");
}

static void assert_each_missing_mapping_is_named(pid_t pid, const char *text)
{
	size_t steps = 0;

	if (is_sanitized())
		cr_skip_test("a sanitizer does not survive a limit on memory");
	do {
		in_case("%zu steps of address space", ++steps);
		assert_at_most(steps, MAX_STEPS);
		limit_address_space(pid, steps * ADDRESS_SPACE_STEP);
	} while (!connects_or_fails_with(-ENOMEM, text));
	lift_limits(pid);
	assert_at_least(steps, 3);
}

Scenario(shortage, of_the_listeners_memory_is_named)
{
	open_local_pair(LONG_TIMEOUT);
	assert_each_missing_mapping_is_named(pair.target->pid, "the listener is out of memory");
}

Scenario(shortage, of_the_diallers_memory_is_named)
{
	open_local_pair(LONG_TIMEOUT);
	assert_each_missing_mapping_is_named(getpid(), "Cannot allocate memory");
}
