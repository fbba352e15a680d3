/* Replaces exporter.c if libmicrohttpd is missing, so that the server still builds. */
#include "exporter.h"

#include <err.h>

struct exporter *exporter_start(const char *address, fabrt_t *const *runtimes, unsigned count,
				int *port)
{
	(void)address, (void)runtimes, (void)count, (void)port;
	errx(2, "--metrics needs libmicrohttpd: install it, run 'meson setup --wipe' and rebuild");
}

void exporter_stop(struct exporter *exporter)
{
	(void)exporter;
}
