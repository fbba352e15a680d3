#include "system.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <linux/io_uring.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "loop.h"
#include "program.h"
#include "scenario.h"
#include "seccomp.h"
#include "variant.h"

bool io_uring_is_allowed(void)
{
	struct io_uring_params params = {0};
	int fd = (int)syscall(SYS_io_uring_setup, 1, &params);

	if (fd < 0)
		return false;
	close(fd);
	return true;
}

void forbid_io_uring(void)
{
	if (!forbid_system_call(SYS_io_uring_setup))
		cr_skip_test("cannot install a seccomp filter: %s", strerror(errno));
	cr_assert_not(io_uring_is_allowed());
}

void enter_private_network(void)
{
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int fd;

	if (rails_are_rdma())
		cr_skip_test("soft-RoCE works only in the first network namespace");
	if (unshare(CLONE_NEWNET) < 0)
		cr_skip_test("cannot make a network namespace: %s", strerror(errno));
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		cr_skip_test("cannot bring up loopback: %s", strerror(errno));
	close(fd);
}

void add_firewall_rule(const char *rule)
{
	struct program nft = {0};

	program_run(&nft,
		    "nft 'table ip t { chain c { type filter hook output priority 0; %s; }; }'",
		    rule);
	if (nft.status != 0)
		cr_skip_test("cannot set up a firewall with nft: %s", nft.err);
}

void replace_file_privately(const char *path, const char *text)
{
	/* Without MS_PRIVATE, the mount could spread to the namespace that this one came from. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount(temporary_file(text), path, NULL, MS_BIND, NULL) < 0)
		cr_skip_test("cannot replace %s in a mount namespace: %s", path, strerror(errno));
}

static void remove_file(void *path)
{
	unlink(path);
}

const char *temporary_file(const char *text)
{
	const char *directory = getenv("TMPDIR");
	char *path = text_new("%s/fabrt-test-XXXXXX", directory ? directory : "/tmp");
	int fd = mkstemp(path);

	cr_assert_geq(fd, 0, "cannot create %s: %s", path, strerror(errno));
	defer(remove_file, path);
	assert_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
	return path;
}

int loopback_socket(int type, int *port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)*port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	socklen_t len = sizeof(address);
	int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	int yes = 1;

	/* A port that is asked for by number may still have connections. */
	if (*port)
		assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)));
	assert_ok(bind(fd, (struct sockaddr *)&address, len));
	assert_ok(getsockname(fd, (struct sockaddr *)&address, &len));
	*port = ntohs(address.sin_port);
	return fd;
}

size_t count_fds(const char *text)
{
	DIR *fds = opendir("/proc/self/fd");
	size_t count = 0;

	if (!fds)
		fail_at(SOURCE_LINE(fds), "%s", strerror(errno));
	for (struct dirent *fd = readdir(fds); fd; fd = readdir(fds)) {
		char link[256] = "";

		if (readlinkat(dirfd(fds), fd->d_name, link, sizeof(link) - 1) > 0)
			count += strstr(link, text) != NULL;
	}
	closedir(fds);
	return count;
}

uint64_t cpu_time_us(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	assert_ok(clock_getcpuclockid(pid, &clock));
	assert_ok(clock_gettime(clock, &used));
	return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

size_t remove_shm_files(pid_t pid)
{
	char pattern[64];
	size_t count = 0;
	glob_t found = {0};

	snprintf(pattern, sizeof(pattern), "/dev/shm/%d:*", pid);
	if (variant_is("FABRT_PROVIDER", "shm") && glob(pattern, 0, NULL, &found) == 0) {
		for (; count < found.gl_pathc; count++)
			unlink(found.gl_pathv[count]);
		globfree(&found);
	}
	return count;
}
