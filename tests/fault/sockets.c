#include "sockets.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

enum {
	MAX_FDS_IN_A_MESSAGE = 8,
};

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_FDS_IN_A_MESSAGE * sizeof(int))];
};

struct entrance entrance_at_port(int port)
{
	return (struct entrance){.tcp = loopback_sockaddr(port), .len = sizeof(struct sockaddr_in)};
}

struct entrance entrance_named(const void *name, size_t len)
{
	struct entrance entrance = {
		.local.sun_family = AF_UNIX,
		.len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + len),
	};

	memcpy(entrance.local.sun_path + 1, name, len);
	return entrance;
}

static void close_kept(void *fd)
{
	close(*(int *)fd);
}

int keep_fd(int fd)
{
	int *kept;

	cr_assert_geq(fd, 0, "cannot get an fd: %s", strerror(errno));
	kept = buffer_new(sizeof(*kept));
	*kept = fd;
	defer(close_kept, kept);
	return fd;
}

static int kept_socket(int *port)
{
	*port = 0;
	return keep_fd(loopback_socket(SOCK_STREAM, port));
}

void need_rail_sockets(void)
{
	if (rails_are_rdma())
		cr_skip_test("an RDMA rail has no socket");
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

int listen_like_a_rail(struct entrance *at)
{
	int fd, port;

	if (!rails_are_local()) {
		fd = tcp_listen(&port);
		*at = entrance_at_port(port);
		return fd;
	}
	*at = (struct entrance){.local.sun_family = AF_UNIX, .len = sizeof(at->local)};
	fd = keep_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
	assert_ok(bind(fd, &at->any, sizeof(sa_family_t))); /* The kernel chooses the name. */
	assert_ok(getsockname(fd, &at->any, &at->len));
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

int entrance_connect(const struct entrance *entrance)
{
	int family = entrance->any.sa_family;
	int fd = socket(family, (family == AF_UNIX ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC,
			0);

	if (fd < 0 || connect(fd, &entrance->any, entrance->len) < 0)
		fail_at(SOURCE_LINE(entrance), "cannot connect: %s", strerror(errno));
	return fd;
}

int tcp_connect(int port)
{
	struct entrance entrance = entrance_at_port(port);

	return entrance_connect(&entrance);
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

void send_with_fds(int fd, const void *data, size_t len, const int *fds, size_t count)
{
	union rights rights = {0};
	struct msghdr message = {
		.msg_iov = &(struct iovec){(void *)data, len},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0,
	};
	ssize_t sent;

	assert_at_most(count, MAX_FDS_IN_A_MESSAGE);
	rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), fds, count * sizeof(int));
	/* The fds that other scenarios have in flight count against this one's limit. */
	turn_until((sent = sendmsg(fd, &message, MSG_NOSIGNAL)) >= 0 || errno != ETOOMANYREFS);
	assert_equal(sent, len);
}

size_t receive_fds(int fd, int *fds, size_t count)
{
	union rights rights = {0};
	uint8_t data[256];
	struct msghdr message = {
		.msg_iov = &(struct iovec){data, sizeof(data)},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	ssize_t got;

	turn_until(is_readable(fd));
	got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
	if (got <= 0)
		return 0;
	assert_equal(rights.header.cmsg_len, CMSG_LEN(count * sizeof(int)));
	memcpy(fds, CMSG_DATA(&rights.header), count * sizeof(int));
	return (size_t)got;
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
