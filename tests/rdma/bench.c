/* `fabrt bench` on verbs. The command checks every byte that it moves. */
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
