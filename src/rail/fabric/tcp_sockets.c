#include "rail/fabric/tcp_sockets.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	MAX_FDS = 1 << 20
};

int lowest_free_fd(int open_fd)
{
	int fd = fcntl(open_fd, F_DUPFD_CLOEXEC, 0);
	if (fd >= 0)
		close(fd);
	return fd;
}

static int get_option(int fd, int name)
{
	int value = 0;
	getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
	return value;
}

static bool covers(const union ip *local, const union ip *name)
{
	return ip_port(name) == ip_port(local) &&
	       (ip_same_host(name, local) ||
		(ip_is_wildcard(local) && name->any.sa_family == local->any.sa_family));
}

bool tcp_is_bound_to(int fd, const union ip *local)
{
	union ip name = {0};
	return getsockname(fd, &name.any, &(socklen_t){sizeof name}) == 0 && covers(local, &name) &&
	       get_option(fd, SO_TYPE) == SOCK_STREAM;
}

bool tcp_get_remote(int fd, union ip *remote)
{
	*remote = (union ip){0};
	return getpeername(fd, &remote->any, &(socklen_t){sizeof *remote}) == 0;
}

int tcp_unread_bytes(int fd)
{
	int bytes = 0;
	return ioctl(fd, FIONREAD, &bytes) == 0 ? bytes : 0;
}

static int fd_limit(void)
{
	struct rlimit limit = {.rlim_cur = MAX_FDS};
	getrlimit(RLIMIT_NOFILE, &limit);
	return (int)min_u64(limit.rlim_cur, MAX_FDS);
}

/* poll() finds the open fds in bulk, and unlike /proc/self/fd it needs no free fd. It fails if
 * given more entries than RLIMIT_NOFILE. */
int tcp_scan_slice(int first, const union ip *local, int found[FDS_PER_SLICE])
{
	struct pollfd fds[FDS_PER_SLICE];
	for (int i = 0; i < FDS_PER_SLICE; i++)
		fds[i] = (struct pollfd){.fd = first + i};
	bool has_polled = poll(fds, FDS_PER_SLICE, 0) >= 0, any_open = false;
	int count = 0;
	for (int i = 0; i < FDS_PER_SLICE; i++) {
		if (has_polled ? fds[i].revents & POLLNVAL : fcntl(fds[i].fd, F_GETFD) < 0)
			continue;
		any_open = true;
		if (tcp_is_bound_to(fds[i].fd, local))
			found[count++] = fds[i].fd;
	}
	return any_open ? count : -1;
}

static bool has_remote(int fd, const union ip *remote)
{
	union ip name;
	return remote ? tcp_get_remote(fd, &name) && ip_equal(&name, remote)
		      : get_option(fd, SO_ACCEPTCONN) != 0;
}

static int find_in_slice(int first, const union ip *local, const union ip *remote)
{
	int found[FDS_PER_SLICE];
	for (int i = tcp_scan_slice(first, local, found) - 1; i >= 0; i--)
		if (has_remote(found[i], remote))
			return found[i];
	return -1;
}

int tcp_find(int guess, const union ip *local, const union ip *remote)
{
	if (tcp_is_bound_to(guess, local) && has_remote(guess, remote))
		return guess;
	int fd = -1, limit = fd_limit();
	int up = guess / FDS_PER_SLICE * FDS_PER_SLICE, down = up - FDS_PER_SLICE;
	for (; fd < 0 && (up < limit || down >= 0); up += FDS_PER_SLICE, down -= FDS_PER_SLICE) {
		if (up < limit)
			fd = find_in_slice(up, local, remote);
		if (fd < 0 && down >= 0)
			fd = find_in_slice(down, local, remote);
	}
	return fd;
}
