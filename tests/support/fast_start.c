/* Makes the test programs start faster. Their libraries prepare for hardware and services that no
 * test uses, which would take several times as long as a typical test. */
#undef _FILE_OFFSET_BITS /* This macro would rename fopen to fopen64. */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* The verbs provider reads all of /proc/kallsyms twice, to learn whether the kernel can register
 * GPU memory; and Criterion's libgit2 parses every root certificate. */
FILE *fopen(const char *restrict filename, const char *restrict modes)
{
	FILE *(*next_fopen)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
	bool is_spared = strcmp(filename, "/proc/kallsyms") == 0 ||
			 strcmp(filename, "/etc/ssl/certs/ca-certificates.crt") == 0;

	return next_fopen(is_spared ? "/dev/null" : filename, modes);
}

/* While loading, each of the two PSM libraries measures the CPU's clock by sleeping until 100 ms
 * have passed. Until loading ends, usleep therefore only advances the time that gettimeofday
 * reports. The libraries then read the clock rate from /proc and print a warning, so stderr is
 * discarded meanwhile. */
static bool has_loaded;
static time_t seconds_skipped;
static FILE *true_stderr;

/* A program's constructors run after those of its libraries. */
__attribute__((constructor)) static void note_loaded(void)
{
	has_loaded = true;
	seconds_skipped = 0;
	if (true_stderr) {
		fclose(stderr);
		stderr = true_stderr;
	}
}

int usleep(useconds_t useconds)
{
	struct timespec duration = {useconds / 1000000, useconds % 1000000 * 1000L};

	if (has_loaded)
		return nanosleep(&duration, NULL);
	if (seconds_skipped++ == 0) {
		true_stderr = stderr;
		stderr = fopencookie(NULL, "w", (cookie_io_functions_t){0});
	}
	return 0;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
	struct timespec now;

	(void)tz;
	clock_gettime(CLOCK_REALTIME, &now);
	*tv = (struct timeval){now.tv_sec + seconds_skipped, now.tv_nsec / 1000};
	return 0;
}
