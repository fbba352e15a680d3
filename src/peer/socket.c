#include "peer/socket.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "runtime/forks.h"
#include "runtime/tcp.h"

#define FD_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof value);
}

static int close_with_errno(int fd)
{
	int rc = -errno;
	fd_close(fd);
	return rc;
}

int socket_listen(union ip *at, bool reuse_port)
{
	int fd = fd_own(socket(at->any.sa_family, SOCK_STREAM | FD_FLAGS, 0));
	/* With TCP_DEFER_ACCEPT, a connection that sends nothing stays in the kernel and uses no
	 * fd. */
	if (fd < 0 || set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 ||
	    set_option(fd, SOL_SOCKET, SO_REUSEPORT, reuse_port) < 0 ||
	    set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1) < 0 ||
	    (at->any.sa_family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) < 0) ||
	    bind(fd, &at->any, ip_size(at)) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &at->any, &(socklen_t){sizeof *at}) < 0)
		return close_with_errno(fd);
	return fd;
}

/* Unlike an io_uring poll, an epoll set holds no reference to the sockets in it. */
int socket_listen_epoll(int listener)
{
	int fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	if (fd < 0 ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN}) < 0)
		return close_with_errno(fd);
	return fd;
}

void socket_close_listen_epoll(int epoll)
{
	fd_close(epoll);
}

/* The kernel sends no keepalive while data is unacknowledged, so TCP_USER_TIMEOUT covers that case.
 */
static int keep_alive(int fd, uint64_t timeout_ms)
{
	int rounded_ms = tcp_keep_alive(fd, timeout_ms, CONTROL_KEEPALIVE_PROBES);
	if (rounded_ms < 0 || set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, rounded_ms) < 0)
		return -1;
	return set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

int socket_accept(int listener, uint64_t timeout_ms)
{
	int fd = fd_own(accept4(listener, NULL, NULL, FD_FLAGS));
	return fd < 0 || keep_alive(fd, timeout_ms) < 0 ? close_with_errno(fd) : fd;
}

int socket_connect(const union ip *to, uint64_t timeout_ms)
{
	int fd = fd_own(socket(to->any.sa_family, SOCK_STREAM | FD_FLAGS, 0));
	if (fd < 0 || keep_alive(fd, timeout_ms) < 0 ||
	    (connect(fd, &to->any, ip_size(to)) < 0 && errno != EINPROGRESS))
		return close_with_errno(fd);
	return fd;
}

int socket_addresses(int fd, union ip *local, union ip *remote)
{
	if (getsockname(fd, &local->any, &(socklen_t){sizeof *local}) < 0 ||
	    getpeername(fd, &remote->any, &(socklen_t){sizeof *remote}) < 0)
		return errno == ENOTCONN ? -ECONNRESET : -errno;
	ip_unmap(local);
	ip_unmap(remote);
	return 0;
}

int socket_connected(int fd)
{
	int error = 0;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) < 0)
		return -errno;
	union ip local = {0}, remote = {0};
	int rc = error ? -error : socket_addresses(fd, &local, &remote);
	/* A connect to an unused local port can get that same port, and connect to itself. */
	return rc == 0 && ip_equal(&local, &remote) ? -ECONNREFUSED : rc;
}

int socket_send(int fd, const void *bytes, size_t len)
{
	ssize_t sent = send(fd, bytes, len, MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN)
		return errno == EPIPE ? -ECONNRESET : -errno;
	return (size_t)sent == len ? 0 : -ENOBUFS;
}

int socket_receive(int fd, void *bytes, size_t size)
{
	ssize_t got = recv(fd, bytes, size, 0);
	return got < 0 ? -errno : (int)got;
}

void socket_close(int fd)
{
	shutdown(fd, SHUT_RDWR);
	fd_close(fd);
}
