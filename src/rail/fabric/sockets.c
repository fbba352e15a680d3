#include "rail/fabric/sockets.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
	BATCH = 512,
	MAX_FDS = 1 << 20
};

static bool is_bound_to(int fd, const union ip *local)
{
	union ip name = {0};
	int type = 0;
	return getsockname(fd, &name.any, &(socklen_t){sizeof name}) == 0 &&
	       ip_equal(&name, local) &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
	       type == SOCK_STREAM;
}

/* poll tells the open fds from the rest in bulk; /proc/self/fd would need a free one. */
int sockets_search(const union ip *local, bool (*visit)(int fd, void *arg), void *arg)
{
	struct rlimit limit = {.rlim_cur = MAX_FDS};
	getrlimit(RLIMIT_NOFILE, &limit);
	size_t end = min_u64(limit.rlim_cur, MAX_FDS);
	for (size_t first = 0; first < end; first += BATCH) {
		struct pollfd fds[BATCH];
		size_t count = min_u64(end - first, BATCH);
		for (size_t i = 0; i < count; i++)
			fds[i] = (struct pollfd){.fd = (int)(first + i)};
		poll(fds, count, 0);
		for (size_t i = 0; i < count; i++)
			if (!(fds[i].revents & POLLNVAL) && is_bound_to(fds[i].fd, local) &&
			    visit(fds[i].fd, arg))
				return fds[i].fd;
	}
	return -1;
}

static bool is_listener(int fd, void *arg)
{
	(void)arg;
	int listens = 0;
	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
	return listens;
}

int sockets_find_listener(const union ip *local)
{
	return sockets_search(local, is_listener, NULL);
}

static bool is_connected_to(int fd, void *remote)
{
	union ip name = {0};
	return getpeername(fd, &name.any, &(socklen_t){sizeof name}) == 0 &&
	       ip_equal(&name, remote);
}

int sockets_find_connection(const union ip *local, const union ip *remote)
{
	union ip wanted = *remote;
	return sockets_search(local, is_connected_to, &wanted);
}

int socket_backlog(int fd)
{
	int bytes = 0;
	return ioctl(fd, FIONREAD, &bytes) == 0 ? bytes : 0;
}
