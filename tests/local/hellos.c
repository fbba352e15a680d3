/* A peer whose hello has a valid token but wrong fds; and what a peer can do with the fds that it
 * receives. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "local.h"

#define GOOD_SIZE (RING_AT + MIN_RING)

static int good_ring(void)
{
	return memfd_new(GOOD_SIZE, F_SEAL_SHRINK);
}

static int good_wake_fd(void)
{
	return keep_fd(eventfd(0, EFD_CLOEXEC));
}

static int regular_file(void)
{
	int fd = keep_fd(open(temporary_file(""), O_RDWR | O_CLOEXEC));

	assert_ok(ftruncate(fd, GOOD_SIZE));
	return fd;
}

/* Writing to it would raise SIGPIPE. */
static int broken_pipe(void)
{
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	close(ends[0]);
	return keep_fd(ends[1]);
}

static bool is_accepted(struct impostor *impostor, const int *fds, size_t count)
{
	uint8_t token[LINK_TOKEN_SIZE];

	link_token_encode(token, &impostor->token);
	return local_end_send_hello(local_end_new(), &impostor->rail, token, sizeof(token), fds,
				    count);
}

static void assert_is_refused(const char *what, const int *fds, size_t count)
{
	struct impostor *impostor;
	size_t fds_at_rest;

	in_case("%s", what);
	assert_echoes(pair.rt, pair.peer);
	fds_at_rest = open_fds(pair.target->pid);
	impostor = impostor_welcomed(pair.target->shared->port, "");
	assert_equal(is_accepted(impostor, fds, count), false);
	shutdown(impostor->control, SHUT_WR);
	turn_until(open_fds(pair.target->pid) == fds_at_rest);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(pair.target_journal->length, 1);
}

static void assert_ring_is_refused(const char *what, int ring)
{
	assert_is_refused(what, (int[]){ring, good_wake_fd()}, 2);
}

static void assert_wake_fd_is_refused(const char *what, int wake_fd)
{
	assert_is_refused(what, (int[]){good_ring(), wake_fd}, 2);
}

/* A control: without this test, the others could pass because the impostor gets everything
 * wrong. */
Scenario(local_hello, with_a_ring_of_the_smallest_or_the_largest_size_is_accepted)
{
	static const size_t sizes[] = {MIN_RING, MAX_RING};

	open_local_pair(LONG_TIMEOUT);
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		const int fds[] = {memfd_new(RING_AT + sizes[i], F_SEAL_SHRINK), good_wake_fd()};

		cr_assert(is_accepted(impostor_welcomed(pair.target->shared->port, ""), fds, 2));
		await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 1 + i);
	}
}

Scenario(local_hello, with_a_ring_that_could_shrink_is_refused)
{
	open_local_pair(LONG_TIMEOUT);
	assert_ring_is_refused("no seal", memfd_new(GOOD_SIZE, 0));
	assert_ring_is_refused("other seals", memfd_new(GOOD_SIZE, F_SEAL_GROW | F_SEAL_SEAL));
	assert_ring_is_refused("a regular file", regular_file());
	assert_ring_is_refused("a pipe", broken_pipe());
	assert_ring_is_refused("an eventfd", good_wake_fd());
}

Scenario(local_hello, with_a_ring_of_a_wrong_size_is_refused)
{
	static const size_t sizes[] = {
		0,
		RING_AT - 1,
		RING_AT,
		RING_AT + MIN_RING / 2,
		MIN_RING,
		GOOD_SIZE + 1,
		RING_AT + 3 * MIN_RING,
		RING_AT + 2 * MAX_RING,
		GOOD_SIZE + 4 * GIB,
	};

	open_local_pair(LONG_TIMEOUT);
	for (size_t i = 0; i < LENGTH(sizes); i++)
		assert_ring_is_refused(text_new("%zu bytes", sizes[i]),
				       memfd_new(sizes[i], F_SEAL_SHRINK));
}

Scenario(local_hello, with_a_wake_fd_that_is_no_eventfd_is_refused)
{
	open_local_pair(LONG_TIMEOUT);
	assert_wake_fd_is_refused("a regular file", regular_file());
	assert_wake_fd_is_refused("a pipe", broken_pipe());
	assert_wake_fd_is_refused("a memfd", good_ring());
	assert_wake_fd_is_refused("a socket",
				  keep_fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)));
}

Scenario(local_hello, with_too_few_fds_or_too_many_is_refused)
{
	static const size_t counts[] = {0, 1, 3, 5};
	const int fds[] = {good_ring(), good_wake_fd(), good_wake_fd(), good_ring(),
			   good_wake_fd()};

	open_local_pair(LONG_TIMEOUT);
	for (size_t i = 0; i < LENGTH(counts); i++)
		assert_is_refused(text_new("%zu fds", counts[i]), fds, counts[i]);
}

static void assert_cannot_be_changed(int fd, size_t size)
{
	cr_assert_eq(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), MAP_FAILED);
	cr_assert_lt(pwrite(fd, "x", 1, TAKEN_AT), 0);
	cr_assert_lt(ftruncate(fd, 0), 0);
	cr_assert_lt(ftruncate(fd, (off_t)(2 * size)), 0);
	cr_assert_lt(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)size), 0);
}

Scenario(local_hello, gives_the_peer_a_ring_that_it_can_only_read)
{
	const struct local_side *remote;
	size_t size;

	open_local_pair(LONG_TIMEOUT);
	remote = &new_impostor()->local->remote;
	size = RING_AT + remote->capacity;
	assert_cannot_be_changed(remote->memfd, size);
	assert_cannot_be_changed(
		keep_fd(open(text_new("/proc/self/fd/%d", remote->memfd), O_RDWR | O_CLOEXEC)),
		size);
	cr_assert_lt(mprotect(remote->memory, size, PROT_READ | PROT_WRITE), 0);
}
