/* The io_uring backend. Polls are single-shot, and are armed again after each event. A multishot
 * poll is edge-triggered, and would lose wake-ups from libfabric's nested epoll fds. */
#include <liburing.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "runtime/backend.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/list.h"

enum {
	RING_ENTRIES = 256
};

struct uring {
	struct reactor reactor;
	struct io_uring ring;
	int host_fd; /* an eventfd that the ring signals with each completion */
	pthread_t thread;
	struct list unarmed;
	struct list unarmed_until_sleep;
};

struct slot {
	struct watch *watch;
	struct list unarmed;
};

static struct uring *uring_of(struct reactor *reactor)
{
	return container_of(reactor, struct uring, reactor);
}

/* No flags: COOP_TASKRUN and DEFER_TASKRUN would hold events back while a host loop sleeps. */
static int uring_open(struct reactor *reactor)
{
	struct uring *uring = uring_of(reactor);
	int rc = io_uring_queue_init(RING_ENTRIES, &uring->ring, 0);
	if (rc < 0)
		return fail(rc, "cannot create an io_uring (reactor=epoll needs none): %s",
			    status_text(rc));
	if (!(uring->ring.features & IORING_FEAT_NODROP)) {
		io_uring_queue_exit(&uring->ring);
		return fail(-ENOSYS, "this kernel's io_uring can lose events: set reactor=epoll");
	}
	fd_own(uring->ring.ring_fd);
	/* A child's mapping would keep the ring, and the sockets that it polls, open. */
	io_uring_ring_dontfork(&uring->ring);
	uring->host_fd = -1;
	uring->thread = pthread_self();
	list_init(&uring->unarmed);
	list_init(&uring->unarmed_until_sleep);
	table_init(&reactor->slots, sizeof(struct slot));
	return 0;
}

static void uring_close(struct reactor *reactor)
{
	struct uring *uring = uring_of(reactor);
	fd_disown(uring->ring.ring_fd);
	io_uring_queue_exit(&uring->ring);
	fd_close(uring->host_fd);
}

static struct io_uring_sqe *next_sqe(struct uring *uring)
{
	if (io_uring_sq_space_left(&uring->ring) == 0)
		io_uring_submit(&uring->ring);
	return io_uring_get_sqe(&uring->ring);
}

static void submit_any(struct uring *uring)
{
	if (io_uring_sq_ready(&uring->ring) > 0)
		io_uring_submit(&uring->ring);
}

static void mark_unarmed(struct uring *uring, struct slot *slot)
{
	bool can_wait = slot->watch->kind == WATCH_ASLEEP;
	list_move(can_wait ? &uring->unarmed_until_sleep : &uring->unarmed, &slot->unarmed);
}

/* Returns false if the submission queue has no room for all of the polls. */
static bool arm(struct uring *uring, struct list *unarmed)
{
	list_each (node, unarmed) {
		struct slot *slot = container_of(node, struct slot, unarmed);
		struct io_uring_sqe *sqe = next_sqe(uring);
		if (!sqe)
			return false;
		io_uring_prep_poll_add(sqe, slot->watch->fd, (unsigned short)slot->watch->events);
		io_uring_sqe_set_data64(sqe, table_id(slot));
		list_remove(node);
	}
	return true;
}

static bool arm_all(struct uring *uring)
{
	return arm(uring, &uring->unarmed) && arm(uring, &uring->unarmed_until_sleep);
}

static void disarm(struct uring *uring, struct slot *slot)
{
	struct io_uring_sqe *sqe = list_linked(&slot->unarmed) ? NULL : next_sqe(uring);
	if (sqe) {
		io_uring_prep_poll_remove(sqe, table_id(slot));
		io_uring_sqe_set_data64(sqe, 0);
	}
}

static int uring_watch(struct reactor *reactor, struct watch *watch)
{
	struct slot *slot = watch->slot;
	slot->watch = watch;
	list_init(&slot->unarmed);
	mark_unarmed(uring_of(reactor), slot);
	return 0;
}

static void uring_unwatch(struct reactor *reactor, struct watch *watch)
{
	struct slot *slot = watch->slot;
	disarm(uring_of(reactor), slot);
	list_remove(&slot->unarmed);
	/* Submit now, because a pending poll keeps its file open. */
	submit_any(uring_of(reactor));
}

/* Re-arms every poll if another thread now turns the loop. A poll completes on the thread that
 * armed it, which may be busy elsewhere. If that thread has exited, the poll ends with -ECANCELED,
 * which still wakes a host loop. */
static void follow_thread(struct uring *uring)
{
	if (pthread_equal(uring->thread, pthread_self()))
		return;
	uring->thread = pthread_self();
	struct slot *slot;
	for (size_t i = 0; (slot = table_next(&uring->reactor.slots, &i));) {
		disarm(uring, slot);
		table_renew(slot);
		mark_unarmed(uring, slot);
	}
}

static unsigned run_completion(struct uring *uring, uint64_t id, int result)
{
	struct slot *slot = table_find(&uring->reactor.slots, id);
	if (!slot)
		return 0;
	mark_unarmed(uring, slot);
	if (result == -ECANCELED)
		return 0;
	if (result < 0)
		result = result == -EBADF ? POLLNVAL : POLLERR;
	return watch_run(slot->watch, (short)result);
}

static unsigned uring_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	(void)now;
	(void)thorough; /* reading the ring costs no system call */
	struct uring *uring = uring_of(reactor);
	follow_thread(uring);
	arm(uring, &uring->unarmed);
	submit_any(uring);
	/* Peeking at an empty ring takes liburing's slow path, on every turn of a spin. */
	if (io_uring_cq_ready(&uring->ring) == 0 && !io_uring_cq_has_overflow(&uring->ring))
		return 0;
	unsigned kinds = 0;
	struct io_uring_cqe *cqe;
	for (int i = 0; i < RING_ENTRIES && io_uring_peek_cqe(&uring->ring, &cqe) == 0; i++) {
		uint64_t id = cqe->user_data;
		int result = cqe->res;
		io_uring_cqe_seen(&uring->ring, cqe);
		kinds |= run_completion(uring, id, result);
	}
	return kinds;
}

static bool uring_sleep(struct reactor *reactor)
{
	struct uring *uring = uring_of(reactor);
	if (!arm_all(uring))
		return true;
	int rc = io_uring_submit_and_wait(&uring->ring, 1);
	/* If the call submitted an entry, it returns the count even when a signal ended the wait.
	 */
	return rc != -EINTR && (rc < 0 || io_uring_cq_ready(&uring->ring) > 0);
}

static int uring_host_fd(struct reactor *reactor)
{
	struct uring *uring = uring_of(reactor);
	if (uring->host_fd >= 0)
		return uring->host_fd;
	int fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (fd < 0)
		return fail_errno("cannot create an eventfd");
	int rc = io_uring_register_eventfd(&uring->ring, fd);
	if (rc < 0) {
		fd_close(fd);
		return fail(rc, "cannot register an eventfd with the io_uring: %s",
			    status_text(rc));
	}
	uring->host_fd = fd;
	return fd;
}

static void uring_wake_host(struct reactor *reactor)
{
	eventfd_write(uring_of(reactor)->host_fd, 1);
}

/* Clears the eventfd before the ring is read, so that any later completion signals it again. */
static void uring_enter(struct reactor *reactor)
{
	eventfd_read(uring_of(reactor)->host_fd, &(eventfd_t){0});
}

static void uring_leave(struct reactor *reactor)
{
	struct uring *uring = uring_of(reactor);
	bool armed = arm_all(uring);
	submit_any(uring);
	if (!armed || io_uring_sq_ready(&uring->ring) > 0 || io_uring_cq_ready(&uring->ring) > 0 ||
	    io_uring_cq_has_overflow(&uring->ring))
		uring_wake_host(reactor);
}

const struct backend uring_backend = {
	.name = "io_uring",
	.size = sizeof(struct uring),
	.open = uring_open,
	.close = uring_close,
	.watch = uring_watch,
	.unwatch = uring_unwatch,
	.poll = uring_poll,
	.sleep = uring_sleep,
	.host_fd = uring_host_fd,
	.wake_host = uring_wake_host,
	.enter = uring_enter,
	.leave = uring_leave,
};
