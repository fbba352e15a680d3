/* A deterministic simulation of the library. core/ has the random numbers, the clock and a seed's
 * configuration. system/ replaces what the library takes from the system: heap, reactor, sockets,
 * rails and devices. model/ is the application, which calls the library and checks each result.
 *
 * Seeds run in a child process, so that a crash or a hang is reported with its seed, like any other
 * failure. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/report.h"
#include "core/rng.h"
#include "model/buffer.h"
#include "run.h"

enum {
	MAX_FAILURES = 10,
	SECONDS_FOR_A_SEED = 30,
	REPEAT_EVERY = 64,
	EXIT_USAGE = 2,
};

struct seeds {
	uint64_t first, count;
	uint64_t done; /* shared with the child, which stops at the first seed that fails */
};

/* A failure prints a command that replays its seed, so a seed must always give the same run. */
static void check_repeatable(uint64_t seed, uint64_t digest)
{
	tally_pause(true);
	CHECK(run_seed(seed) == digest, "the same seed has given two different runs");
	tally_pause(false);
}

static void run_until_failure(struct seeds *seeds)
{
	for (; seeds->done < seeds->count; seeds->done++) {
		uint64_t seed = seeds->first + seeds->done;
		alarm(SECONDS_FOR_A_SEED);
		uint64_t digest = run_seed(seed);
		if (seed % REPEAT_EVERY == 0 && !tracing)
			check_repeatable(seed, digest);
	}
}

/* Returns the child's wait status. */
static int run_in_child(struct seeds *seeds)
{
	fflush(stdout);
	pid_t child = fork();
	if (child == 0) {
		run_until_failure(seeds);
		exit(EXIT_SUCCESS);
	}
	int status;
	CHECK(child > 0 && waitpid(child, &status, 0) == child, "cannot run a child process");
	return status;
}

static uint64_t run_all(struct seeds *seeds, const char *program)
{
	uint64_t failed = 0;
	while (seeds->done < seeds->count && failed < MAX_FAILURES) {
		int status = run_in_child(seeds);
		if (status == 0)
			break;
		/* A sanitizer may report an error only when the child exits. That error counts
		 * against the child's last seed. */
		seeds->done = min_u64(seeds->done + 1, seeds->count);
		uint64_t seed = seeds->first + seeds->done - 1;
		printf("seed %" PRIu64 " has failed%s%s. Replay it with: %s %" PRIu64
		       " 1 --trace\n",
		       seed, WIFSIGNALED(status) ? ": " : "",
		       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "", program, seed);
		failed++;
	}
	return failed;
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;
	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && errno == 0;
}

static bool parse_arguments(int argc, char **argv, struct seeds *seeds)
{
	tracing = argc == 4 && strcmp(argv[3], "--trace") == 0;
	return (argc == 3 || tracing) && parse_number(argv[1], &seeds->first) &&
	       parse_number(argv[2], &seeds->count);
}

static void prepare(void)
{
	clearenv(); /* FABRT_* would override the settings that a seed chooses */
	/* Without these, most of the time goes into mapping memory for frames again in each run. */
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 256 * MIB);
	rng_load_sodium();
	patterns_make();
	tally_open();
}

int main(int argc, char **argv)
{
	struct seeds *seeds = mmap(NULL, sizeof *seeds, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(seeds != MAP_FAILED, "no memory to share with a child");
	if (!parse_arguments(argc, argv, seeds)) {
		fprintf(stderr, "usage: %s FIRST_SEED COUNT [--trace]\n", argv[0]);
		return EXIT_USAGE;
	}
	prepare();
	uint64_t failed = run_all(seeds, argv[0]);
	tally_print();
	if (seeds->done < seeds->count)
		printf("stopped with %" PRIu64 " seeds untried\n", seeds->count - seeds->done);
	printf("%" PRIu64 " passed, %" PRIu64 " failed\n", seeds->done - failed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
