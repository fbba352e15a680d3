#include "host.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void host_read(struct host *host)
{
	/* These fail only for a bad argument. */
	uname(&host->kernel);
	getrlimit(RLIMIT_MEMLOCK, &host->memlock);
	getrlimit(RLIMIT_NOFILE, &host->fds);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* The output ends up in bug reports, so a misspelt name or a stray secret=... counts too. */
static bool may_hold_secret(const char *name, const char *value)
{
	return strcmp(name, "FABRT_SECRET_FILE") != 0 &&
	       (strcasestr(name, "secr") || strcasestr(name, "key") || strcasestr(value, "secret"));
}

void host_each_variable(void (*fn)(void *arg, const char *name, const char *value), void *arg)
{
	for (char **entry = environ; *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		char name[128];

		if (!equals || !equals[1] ||
		    !(starts_with(*entry, "FABRT_") || starts_with(*entry, "FI_")))
			continue;
		snprintf(name, sizeof name, "%.*s", (int)(equals - *entry), *entry);
		fn(arg, name, may_hold_secret(name, equals + 1) ? "(withheld)" : equals + 1);
	}
}
