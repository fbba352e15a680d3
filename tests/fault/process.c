#include "process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

/* NULL unless a sanitizer has replaced malloc. */
size_t __sanitizer_get_heap_size(void) __attribute__((weak));

bool is_sanitized(void)
{
	return __sanitizer_get_heap_size != NULL;
}

size_t open_fds(pid_t pid)
{
	char path[64];
	size_t count = 0;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (!fds)
		fail_at(SOURCE_LINE(fds), "%s", strerror(errno));
	for (struct dirent *fd = readdir(fds); fd; fd = readdir(fds))
		count += fd->d_name[0] != '.';
	closedir(fds);
	return count;
}

static size_t status_bytes(pid_t pid, const char *field)
{
	char line[256];
	size_t kib = 0;
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	status = fopen(line, "re");
	if (!status)
		fail_at(SOURCE_LINE(status), "%s", strerror(errno));
	while (kib == 0 && fgets(line, sizeof(line), status)) {
		if (strncmp(line, field, strlen(field)) == 0)
			kib = strtoul(line + strlen(field), NULL, 10);
	}
	fclose(status);
	cr_assert_gt(kib, 0, "process %d has no %s has it died?", pid, field);
	return kib * KIB;
}

size_t private_memory(pid_t pid)
{
	return status_bytes(pid, "RssAnon:");
}

size_t peak_memory(pid_t pid)
{
	return status_bytes(pid, "VmHWM:");
}

static uint64_t cpu_ms(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	assert_ok(-clock_getcpuclockid(pid, &clock));
	assert_ok(clock_gettime(clock, &used));
	return (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / 1000000;
}

/* A process that spins gets more than a tenth even of a busy machine's core. */
void assert_does_not_spin(pid_t pid)
{
	uint64_t cpu_before_ms = cpu_ms(pid);
	uint64_t start_ms = now_ms();

	turn_for_ms(800);
	assert_at_most(cpu_ms(pid) - cpu_before_ms, (now_ms() - start_ms) / 10);
}

static struct rlimit limit_of(pid_t pid, int resource)
{
	struct rlimit limit;

	assert_ok(prlimit(pid, resource, NULL, &limit));
	return limit;
}

static void set_soft_limit(pid_t pid, int resource, rlim_t value)
{
	struct rlimit limit = {value, limit_of(pid, resource).rlim_max};

	assert_ok(prlimit(pid, resource, &limit, NULL));
}

void need_fds(size_t count)
{
	struct rlimit limit = limit_of(getpid(), RLIMIT_NOFILE);

	if (limit.rlim_max < count)
		cr_skip_test("this needs %zu fds", count);
	if (limit.rlim_cur < count)
		set_soft_limit(getpid(), RLIMIT_NOFILE, count);
}

static bool has_fd(pid_t pid, rlim_t fd)
{
	char path[64];
	struct stat link;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, (int)fd);
	return lstat(path, &link) == 0;
}

/* The limit is on an fd's number, and there may be gaps among those in use. */
void limit_fds(pid_t pid, size_t spare)
{
	rlim_t end = 0;

	while (has_fd(pid, end) || spare-- > 0)
		end++;
	set_soft_limit(pid, RLIMIT_NOFILE, end);
}

/* Unlike RLIMIT_AS, RLIMIT_DATA lets the stack grow. No program survives a stack that cannot
 * grow. */
void limit_memory(pid_t pid, size_t spare)
{
	set_soft_limit(pid, RLIMIT_DATA, status_bytes(pid, "VmData:") + spare);
}

void limit_address_space(pid_t pid, size_t spare)
{
	set_soft_limit(pid, RLIMIT_AS, status_bytes(pid, "VmSize:") + spare);
}

void lift_limits(pid_t pid)
{
	set_soft_limit(pid, RLIMIT_AS, limit_of(pid, RLIMIT_AS).rlim_max);
	set_soft_limit(pid, RLIMIT_NOFILE, limit_of(pid, RLIMIT_NOFILE).rlim_max);
	set_soft_limit(pid, RLIMIT_DATA, limit_of(pid, RLIMIT_DATA).rlim_max);
}
