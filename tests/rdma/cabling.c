#include "cabling.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "harness.h"

void pair_open_cabled(const char *settings)
{
	for (unsigned cable = 0; cable < CABLES; cable++)
		plug(cable);
	pair_open_with(text_new("nics=near0+near1 %s", settings),
		       text_new("nics=far0+far1 %s", settings));
}

/* Both ends are in one network namespace, so every packet comes from a local address. */
static void set_accept_local(const char *end, unsigned cable, const char *value)
{
	int fd = open(text_new("/proc/sys/net/ipv4/conf/%s%u/accept_local", end, cable),
		      O_WRONLY | O_CLOEXEC);

	assert_equal(write(fd, value, 1), 1);
	close(fd);
}

/* The interfaces stay up. After one has been down, soft-RoCE may make no more connections on it. */
void unplug(unsigned cable)
{
	set_accept_local("near", cable, "0");
	set_accept_local("far", cable, "0");
}

void plug(unsigned cable)
{
	set_accept_local("near", cable, "1");
	set_accept_local("far", cable, "1");
}

static uint64_t statistic(unsigned cable, const char *name)
{
	FILE *file = fopen(text_new("/sys/class/net/near%u/statistics/%s", cable, name), "re");
	char line[32] = "";

	if (!file)
		fail_at(SOURCE_LINE(file), "%s", strerror(errno));
	cr_assert_not_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoull(line, NULL, 10);
}

uint64_t bytes_carried(unsigned cable)
{
	return statistic(cable, "tx_bytes") + statistic(cable, "rx_bytes");
}
