#include "rail/local/hello.h"

#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/forks.h"

#define FD_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

enum {
	FDS = 2
};

struct message {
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

int hello_listen(const struct rail_name *name)
{
	struct sockaddr_un address;
	socklen_t len = address_of(name, &address);
	int fd = fd_own(socket(AF_UNIX, SOCK_SEQPACKET | FD_FLAGS, 0));
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, len) < 0 || listen(fd, SOMAXCONN) < 0)
		return close_with_errno(fd);
	return fd;
}

int hello_accept(int listener)
{
	int fd = fd_own(accept4(listener, NULL, NULL, FD_FLAGS));
	return fd < 0 ? -errno : fd;
}

int hello_connect(const struct rail_name *name)
{
	struct sockaddr_un address;
	socklen_t len = address_of(name, &address);
	int fd = fd_own(socket(AF_UNIX, SOCK_SEQPACKET | FD_FLAGS, 0));
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, len) < 0)
		return close_with_errno(fd);
	return fd;
}

static void init_message(struct message *message, const void *body, size_t len)
{
	*message = (struct message){
		.header = {.msg_iov = &message->body,
			   .msg_iovlen = 1,
			   .msg_control = message->control,
			   .msg_controllen = sizeof message->control},
		.body = {(void *)body, len},
	};
}

static int send_fds(int fd, const void *body, size_t len, const int *fds, size_t count)
{
	struct message message;
	init_message(&message, body, len);
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
	rights->cmsg_len = CMSG_LEN(count * sizeof *fds);
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	message.header.msg_controllen = CMSG_SPACE(count * sizeof *fds);
	memcpy(CMSG_DATA(rights), fds, count * sizeof *fds);
	if (sendmsg(fd, &message.header, MSG_NOSIGNAL) >= 0)
		return 0;
	/* Passed fds count against the user's fd limit until they are received. */
	return errno == ETOOMANYREFS ? -EAGAIN : -errno;
}

int hello_send(int fd, const struct hello *hello)
{
	return send_fds(fd, hello->token, hello->len, (const int[]){hello->ring_fd, hello->wake_fd},
			FDS);
}

int grant_send(int fd, int memfd, uint64_t offset)
{
	return send_fds(fd, &offset, sizeof offset, &memfd, 1);
}

/* An fd that the message lacks is -1. */
static void read_fds(struct message *message, int *first, int *second)
{
	int fds[FDS] = {-1, -1};
	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message->header);
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(rights), min_u64(rights->cmsg_len - CMSG_LEN(0), sizeof fds));
	*first = fd_own(fds[0]);
	*second = fd_own(fds[1]);
}

/* A peer that closes its socket with unread messages causes one ECONNRESET here, ahead of the
 * messages that it has sent. */
int grant_receive(int fd, uint64_t *offset)
{
	struct message message;
	int memfd, excess;
	init_message(&message, offset, sizeof *offset);
	ssize_t got = recvmsg(fd, &message.header, MSG_CMSG_CLOEXEC);
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(fd, &message.header, MSG_CMSG_CLOEXEC);
	if (got < 0)
		return -EPROTO;
	read_fds(&message, &memfd, &excess);
	if (got == sizeof *offset && memfd >= 0 && excess < 0)
		return memfd;
	fd_close(memfd);
	fd_close(excess);
	return memfd < 0 && message.header.msg_flags & MSG_CTRUNC ? -EMFILE : -EPROTO;
}

int hello_receive(int fd, struct hello *hello)
{
	struct message message;
	*hello = (struct hello){.ring_fd = -1, .wake_fd = -1};
	init_message(&message, hello->token, sizeof hello->token);
	ssize_t got = recvmsg(fd, &message.header, MSG_CMSG_CLOEXEC);
	if (got < 0)
		return -errno;
	hello->len = (size_t)got;
	read_fds(&message, &hello->ring_fd, &hello->wake_fd);
	bool has_both = hello->wake_fd >= 0;
	bool is_truncated = message.header.msg_flags & MSG_CTRUNC;
	if (has_both && !is_truncated)
		return 0;
	hello_close_fds(hello);
	if (is_truncated)
		return has_both ? -EPROTO : -EMFILE;
	return got == 0 ? -ECONNRESET : -EPROTO;
}

void hello_close_fds(struct hello *hello)
{
	fd_close(hello->ring_fd);
	fd_close(hello->wake_fd);
	hello->ring_fd = hello->wake_fd = -1;
}
