/* What an owner passes to a peer with no runtime behind it, and what a holder takes from one. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "owner.h"

#define LEN (64 * KIB)

static struct impostor *link_impostor(bool shares_memory)
{
	struct impostor *impostor = impostor_welcomed(owner.port, "");

	impostor->shares_memory = shares_memory;
	impostor_link(impostor, &impostor->token);
	return impostor;
}

static bool is_granted(struct impostor *impostor, const struct allocation *memory)
{
	impostor_import_rkey(impostor, &memory->key);
	bool has_message =
		recv(impostor->local->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0;

	assert_equal(impostor->answer.rkey_reply.has_grant, has_message);
	return has_message;
}

Scenario(grant, of_read_only_memory_cannot_be_made_writable_or_resized)
{
	struct allocation memory;
	struct impostor *impostor;
	int fds[2];

	owner_listen(LONG_TIMEOUT);
	memory = allocate(LEN, FABRT_REMOTE_READ | FABRT_REMOTE_ATOMIC);
	memset(memory.addr, POISON, LEN);
	impostor = link_impostor(true);
	cr_assert(is_granted(impostor, &memory));
	assert_equal(receive_fds(impostor->local->socket, fds, 1), sizeof(uint64_t));
	keep_fd(fds[0]);
	fds[1] = keep_fd(open(text_new("/proc/self/fd/%d", fds[0]), O_RDWR | O_CLOEXEC));
	for (size_t i = 0; i < LENGTH(fds); i++) {
		void *readable = mmap(NULL, LEN, PROT_READ, MAP_SHARED, fds[i], 0);

		assert_filled(readable, LEN, POISON);
		cr_assert_lt(mprotect(readable, LEN, PROT_READ | PROT_WRITE), 0);
		assert_ok(munmap(readable, LEN));
		cr_assert_eq(mmap(NULL, LEN, PROT_WRITE, MAP_SHARED, fds[i], 0), MAP_FAILED);
		cr_assert_lt(pwrite(fds[i], "x", 1, 0), 0);
		cr_assert_lt(fallocate(fds[i], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, LEN),
			     0);
		cr_assert_lt(ftruncate(fds[i], 0), 0);
	}
	assert_filled(memory.addr, LEN, POISON);
}

Scenario(grant, of_writable_memory_cannot_be_resized)
{
	struct allocation memory;
	struct impostor *impostor;
	int fd;

	owner_listen(LONG_TIMEOUT);
	memory = allocate(LEN, READ_WRITE);
	impostor = link_impostor(true);
	cr_assert(is_granted(impostor, &memory));
	receive_fds(impostor->local->socket, &fd, 1);
	cr_assert_lt(ftruncate(keep_fd(fd), 0), 0);
	cr_assert_lt(ftruncate(fd, 2 * LEN), 0);
	cr_assert_lt(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
}

Scenario(grant, is_not_made_to_an_older_peer_or_for_a_key_with_fewer_rights)
{
	struct allocation memory, read_only, write_only;

	owner_listen(LONG_TIMEOUT);
	memory = allocate(LEN, ALL_RIGHTS);
	read_only = window_on(&memory, 0, LEN, FABRT_REMOTE_READ | FABRT_REMOTE_ATOMIC);
	write_only = window_on(&memory, 0, LEN, FABRT_REMOTE_WRITE);
	cr_assert_not(is_granted(link_impostor(false), &memory));
	cr_assert_not(is_granted(link_impostor(true), &read_only));
	cr_assert_not(is_granted(link_impostor(true), &write_only));
}

struct grant {
	const char *what;
	size_t fd_count;
	int seals;
	uint64_t offset, len;
};

/* The runtime writes a byte to the impostor, which answers the rkey request with @grant. */
static struct outcome *write_through(const struct grant *grant, int *fd)
{
	size_t ups = journal_count(events_of(owner.rt), FABRT_EVENT_PEER_UP);
	struct impostor *impostor = link_impostor(true);
	fabrt_peer_t peer = await_item(events_of(owner.rt), FABRT_EVENT_PEER_UP, ups)->peer;
	fabrt_key_t key = allocate(1, ALL_RIGHTS).key;
	struct outcome *wrote = outcome_new();

	in_case("%s", grant->what);
	assert_ok(fabrt_write(owner.rt, peer, "x", 1, &key, 0, &wrote->op));
	turn_until(impostor_poll(impostor)->request.type == RECORD_RKEY_REQUEST);
	*fd = memfd_new(LEN, grant->seals);
	if (grant->fd_count > 0)
		send_with_fds(impostor->local->socket, &grant->offset, sizeof(grant->offset),
			      (int[]){*fd, *fd}, grant->fd_count);
	impostor_send_record(impostor,
			     &(struct record){RECORD_RKEY_REPLY, .id = impostor->request.id,
					      .rkey_reply = {grant->len, ALL_RIGHTS, true}});
	return wrote;
}

Scenario(grant, that_could_make_an_access_fault_drops_the_owner)
{
	static const struct grant good = {"a good one", 1, F_SEAL_SHRINK, LEN - 1, 1};
	static const struct grant spoilt[] = {
		{"no message", 0, F_SEAL_SHRINK, 0, LEN},
		{"two fds", 2, F_SEAL_SHRINK, 0, LEN},
		{"a memfd that can shrink", 1, F_SEAL_GROW, 0, LEN},
		{"a length past the end", 1, F_SEAL_SHRINK, 0, LEN + 1},
		{"an offset past the end", 1, F_SEAL_SHRINK, LEN, 1},
		{"a range that wraps around", 1, F_SEAL_SHRINK, UINT64_MAX, 2},
	};
	char landed = 0;
	int fd;

	owner_listen(LONG_TIMEOUT);
	assert_ends(write_through(&good, &fd), 0);
	assert_equal(pread(fd, &landed, 1, LEN - 1), 1);
	assert_equal(landed, 'x');
	for (size_t i = 0; i < LENGTH(spoilt); i++)
		assert_ends(write_through(&spoilt[i], &fd), -EPROTO);
	assert_equal(count_fds("memfd:impostor"), 2 * (1 + LENGTH(spoilt)));
}
