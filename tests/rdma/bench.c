/* `fabrt bench` on verbs. The command checks every byte that it moves. */
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "../rails/log.h"
#include "harness.h"

Scenario(bench, runs_every_workload_on_verbs)
{
	static const char *const workloads[] = {"call",	  "send", "atomic", "write",
						"notify", "read", "pages"};
	struct program bench = {0};

	program_run(&bench, "TOOL bench --json --no-pin --warmup 0 -w 2 -n 4");
	assert_succeeded(&bench);
	for (size_t i = 0; i < LENGTH(workloads); i++)
		assert_printed(&bench, text_new("{\"workload\":\"%s\",", workloads[i]));
	assert_printed(&bench, "\"provider\":\"verbs\"");
}

/* The programs that this process starts cannot exceed the limit, even as root. */
static void use_usual_memlock_limit(void)
{
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * MIB, 8 * MIB}));
	assert_ok(prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK));
	assert_ok(unsetenv("FABRT_PROVIDER")); /* The variable would override the settings. */
}

/* The region of 5 MiB would fit on one rail, but not on both. */
Scenario(bench, writes_from_a_region_beyond_the_memlock_limit)
{
	struct program bench = {0};

	use_usual_memlock_limit();
	program_run(&bench, "TOOL bench write --no-pin --warmup 0 -w 5 -n 5 -o log=warn");
	assert_equal(bench.status, 0);
	assert_says(bench.err, "against which each rail counts");
}

/* With 16 receives on each link, the limit would hold fewer than 36 peers. */
Scenario(bench, has_many_peers_on_verbs_within_the_memlock_limit)
{
	struct program bench = {0};

	use_usual_memlock_limit();
	program_run(&bench, "TOOL bench call --no-pin --warmup 0 -n 4 --idle-peers 44 -o "
			    "'provider=verbs peer_timeout_ms=120000'");
	assert_succeeded(&bench);
}
