#include "loopback.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

union ip ip_loopback(sa_family_t family, in_port_t port)
{
	if (family == AF_INET6)
		return (union ip){.v6 = {.sin6_family = AF_INET6,
					 .sin6_port = port,
					 .sin6_addr = in6addr_loopback}};
	return (union ip){.v4 = {.sin_family = AF_INET,
				 .sin_port = port,
				 .sin_addr = {htonl(INADDR_LOOPBACK)}}};
}

static bool is_wildcard(const union ip *ip)
{
	return ip->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&ip->v6.sin6_addr)
					     : ip->v4.sin_addr.s_addr == INADDR_ANY;
}

bool ip_take(union ip *ip, const void *address)
{
	memcpy(&ip->any.sa_family, address, sizeof ip->any.sa_family);
	if (ip->any.sa_family != AF_INET && ip->any.sa_family != AF_INET6)
		return false;
	memcpy(ip, address, ip_size(ip));
	if (is_wildcard(ip))
		*ip = ip_loopback(ip->any.sa_family, ip_port(ip));
	if (ip->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&ip->v6.sin6_addr);
	return ntohl(ip->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

socklen_t ip_size(const union ip *ip)
{
	return ip->any.sa_family == AF_INET6 ? sizeof ip->v6 : sizeof ip->v4;
}

in_port_t ip_port(const union ip *ip)
{
	return ip->any.sa_family == AF_INET6 ? ip->v6.sin6_port : ip->v4.sin_port;
}

/* An accepted socket inherits the options. Closing sends a reset, so no port stays in TIME_WAIT. */
static int open_socket(const union ip *address)
{
	const int on = 1;
	const struct linger reset = {.l_onoff = 1};
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
	return fd;
}

static int close_with_errno(int fd)
{
	int error = errno;
	close(fd);
	return -error;
}

int loopback_listen(union ip *address)
{
	int fd = open_socket(address);
	if (fd >= 0 &&
	    (bind(fd, &address->any, ip_size(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
	     getsockname(fd, &address->any, &(socklen_t){sizeof *address}) < 0))
		return close_with_errno(fd);
	return fd;
}

int loopback_accept(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int loopback_connect(const union ip *address)
{
	int fd = open_socket(address);
	if (fd >= 0 && connect(fd, &address->any, ip_size(address)) < 0 && errno != EINPROGRESS &&
	    errno != ECONNREFUSED)
		return close_with_errno(fd);
	return fd;
}
