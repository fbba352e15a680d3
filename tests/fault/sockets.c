#include "sockets.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

static void close_kept(void *fd)
{
	close(*(int *)fd);
}

static int kept_socket(int *port)
{
	int *fd = buffer_new(sizeof(*fd));

	*port = 0;
	*fd = loopback_socket(SOCK_STREAM, port);
	defer(close_kept, fd);
	return *fd;
}

/* Sockets that allow reuse may share a port, as long as only one of them listens. */
int reserve_port(void)
{
	int port;
	int fd = kept_socket(&port);

	assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
	return port;
}

int tcp_listen(int *port)
{
	int fd = kept_socket(port);

	assert_ok(listen(fd, SOMAXCONN));
	return fd;
}

const char *loopback_address(int port)
{
	return text_new("127.0.0.1:%d", port);
}

struct sockaddr_in loopback_sockaddr(int port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
}

int tcp_accept(int listener)
{
	int fd;

	turn_until(is_readable(listener));
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	cr_assert_geq(fd, 0, "cannot accept: %s", strerror(errno));
	return fd;
}

int tcp_connect(int port)
{
	struct sockaddr_in address = loopback_sockaddr(port);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		fail_at(PLACE(port), "cannot connect: %s", strerror(errno));
	return fd;
}

void tcp_send(int fd, const void *data, size_t len)
{
	assert_equal(send(fd, data, len, MSG_NOSIGNAL), len);
}

void tcp_receive(int fd, void *to, size_t len)
{
	for (size_t received = 0; received < len;) {
		ssize_t got;

		turn_until(is_readable(fd));
		got = recv(fd, (char *)to + received, len - received, 0);
		cr_assert_gt(got, 0, "the connection ended after %zu of %zu bytes", received, len);
		received += (size_t)got;
	}
}

static bool has_events(int fd, short events)
{
	struct pollfd polled = {.fd = fd, .events = events};

	return poll(&polled, 1, 0) > 0;
}

bool is_readable(int fd)
{
	return has_events(fd, POLLIN);
}

bool is_hung_up(int fd)
{
	return has_events(fd, POLLRDHUP);
}
