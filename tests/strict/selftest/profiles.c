/* Runs, under each profile, the scenarios that apply to it. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "rig.h"
#include "scenario.h"

enum {
	MAX_SECONDS = 30,
};

void __lsan_do_leak_check(void) __attribute__((weak));

static _Noreturn void play(const struct scenario *scenario, int errors)
{
	dup2(errors, STDERR_FILENO);
	alarm(MAX_SECONDS);
	if (scenario->violation)
		prctl(PR_SET_DUMPABLE, 0);
	scenario->run();
	rig_close();
	if (__lsan_do_leak_check)
		__lsan_do_leak_check();
	_exit(EXIT_SUCCESS);
}

static void expect_outcome(const struct scenario *scenario)
{
	char output[4096] = "";
	int status, errors = memfd_create("errors", 0);
	cr_assert_geq(errors, 0);
	pid_t child = fork();
	if (child == 0)
		play(scenario, errors);
	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_assert_geq(pread(errors, output, sizeof output - 1, 0), 0);
	close(errors);
	bool aborted = WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
	cr_expect(scenario->violation ? aborted && strstr(output, scenario->violation)
				      : status == 0,
		  "%s ended with status %#x: %s", scenario->name, status, output);
}

static void run_scenarios(const struct scenario *scenario, unsigned profile)
{
	for (; scenario->name; scenario++)
		if (scenario->profiles & profile)
			expect_outcome(scenario);
}

static void check_profile(const char *name, unsigned profile)
{
	setenv("STRICT_PROFILE", name, 1);
	setenv("STRICT_EAGAIN", "0", 1);
	run_scenarios(behaviours, profile);
	run_scenarios(violations, profile);
}

Test(strict, efa)
{
	check_profile("efa", EFA);
}

Test(strict, efa_direct)
{
	check_profile("efa-direct", EFA_DIRECT);
}

Test(strict, verbs)
{
	check_profile("verbs", VERBS);
}

Test(strict, cxi)
{
	check_profile("cxi", CXI);
}

Test(strict, plain)
{
	check_profile("plain", PLAIN);
}
