#include "scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bytes.h"
#include "loop.h"
#include "system.h"

enum {
	/* Ends a scenario that hangs where no deadline of the loop's applies. */
	WATCHDOG_SECONDS = 180,
};

/* NULL unless LeakSanitizer is linked in. */
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

struct deferred {
	void (*fn)(void *arg);
	void *arg;
	struct deferred *earlier;
};

static struct deferred *latest;

void defer(void (*fn)(void *arg), void *arg)
{
	struct deferred *deferred = malloc(sizeof(*deferred));

	if (!deferred)
		abort();
	*deferred = (struct deferred){fn, arg, latest};
	latest = deferred;
}

static void run_deferred(void)
{
	while (latest) {
		struct deferred deferred = *latest;

		free(latest);
		latest = deferred.earlier;
		deferred.fn(deferred.arg);
	}
}

void scenario_run(void (*body)(void))
{
	alarm(WATCHDOG_SECONDS);
	body();
	runtimes_close_all();
	run_deferred();
	assert_equal(remove_shm_files(getpid()), 0);
	/* Criterion ignores the exit status by which LeakSanitizer would report. */
	if (__lsan_do_recoverable_leak_check)
		cr_assert_eq(__lsan_do_recoverable_leak_check(), 0, "memory has leaked");
}

void *buffer_new(size_t len)
{
	void *buffer = calloc(1, len ? len : 1);

	if (!buffer)
		abort();
	defer(free, buffer);
	return buffer;
}

uint8_t *pattern_new(size_t len, uint64_t seed)
{
	uint8_t *buffer = buffer_new(len);

	pattern_fill(buffer, len, seed);
	return buffer;
}

char *text_new(const char *format, ...)
{
	va_list arguments;
	char *text;
	int len;

	va_start(arguments, format);
	len = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (len < 0)
		abort();
	defer(free, text);
	return text;
}
