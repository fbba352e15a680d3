#include "rail/local/greeting.h"

#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/forks.h"

#define FD_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

enum {
	FDS = 2
};

struct envelope {
	struct msghdr header;
	struct iovec body;
	alignas(struct cmsghdr) char control[CMSG_SPACE(FDS * sizeof(int))];
};

static socklen_t address_of(const struct rail_name *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	memcpy(address->sun_path + 1, name->bytes, name->len);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name->len);
}

static int close_with_errno(int fd)
{
	int rc = -errno;
	fd_close(fd);
	return rc;
}

int greeting_listen(const struct rail_name *name)
{
	struct sockaddr_un address;
	socklen_t len = address_of(name, &address);
	int fd = fd_own(socket(AF_UNIX, SOCK_SEQPACKET | FD_FLAGS, 0));
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, len) < 0 || listen(fd, SOMAXCONN) < 0)
		return close_with_errno(fd);
	return fd;
}

int greeting_accept(int listener)
{
	int fd = fd_own(accept4(listener, NULL, NULL, FD_FLAGS));
	return fd < 0 ? -errno : fd;
}

int greeting_connect(const struct rail_name *name)
{
	struct sockaddr_un address;
	socklen_t len = address_of(name, &address);
	int fd = fd_own(socket(AF_UNIX, SOCK_SEQPACKET | FD_FLAGS, 0));
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, len) < 0)
		return close_with_errno(fd);
	return fd;
}

static void address_envelope(struct envelope *envelope, const uint8_t *token, size_t len)
{
	*envelope = (struct envelope){
		.header = {.msg_iov = &envelope->body,
			   .msg_iovlen = 1,
			   .msg_control = envelope->control,
			   .msg_controllen = sizeof envelope->control},
		.body = {(void *)token, len},
	};
}

int greeting_send(int fd, const struct greeting *greeting)
{
	const int fds[FDS] = {greeting->ring_fd, greeting->bell_fd};
	struct envelope envelope;
	address_envelope(&envelope, greeting->token, greeting->len);
	struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
	rights->cmsg_len = CMSG_LEN(sizeof fds);
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), fds, sizeof fds);
	if (sendmsg(fd, &envelope.header, MSG_NOSIGNAL) >= 0)
		return 0;
	/* The fds that a user has in flight count against its limit, until they are received. */
	return errno == ETOOMANYREFS ? -EAGAIN : -errno;
}

static void take_fds(struct envelope *envelope, struct greeting *greeting)
{
	int fds[FDS] = {-1, -1};
	const struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope->header);
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(rights), min_u64(rights->cmsg_len - CMSG_LEN(0), sizeof fds));
	greeting->ring_fd = fd_own(fds[0]);
	greeting->bell_fd = fd_own(fds[1]);
}

int greeting_receive(int fd, struct greeting *greeting)
{
	struct envelope envelope;
	*greeting = (struct greeting){.ring_fd = -1, .bell_fd = -1};
	address_envelope(&envelope, greeting->token, sizeof greeting->token);
	ssize_t got = recvmsg(fd, &envelope.header, MSG_CMSG_CLOEXEC);
	if (got < 0)
		return -errno;
	greeting->len = (size_t)got;
	take_fds(&envelope, greeting);
	bool has_both = greeting->bell_fd >= 0;
	bool had_more = envelope.header.msg_flags & MSG_CTRUNC;
	if (has_both && !had_more)
		return 0;
	greeting_discard(greeting);
	if (had_more)
		return has_both ? -EPROTO : -EMFILE;
	return got == 0 ? -ECONNRESET : -EPROTO;
}

void greeting_discard(struct greeting *greeting)
{
	fd_close(greeting->ring_fd);
	fd_close(greeting->bell_fd);
	greeting->ring_fd = greeting->bell_fd = -1;
}
