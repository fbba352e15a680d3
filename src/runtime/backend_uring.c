/* The io_uring backend. Polls are single-shot, and are armed again after each event. A multishot
 * poll is edge-triggered, and would lose wake-ups from libfabric's nested epoll fds. */
#include <liburing.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/backend.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/heap.h"

enum {
	RING_ENTRIES = 256
};

struct uring {
	struct io_uring ring;
	pthread_t thread;
	bool is_under_valgrind;
	struct list unarmed;
	struct list unarmed_until_sleep;
};

/* No flags: with COOP_TASKRUN or DEFER_TASKRUN, a spinning loop would see no completions. */
static int open_ring(struct io_uring *ring)
{
	int rc = io_uring_queue_init(RING_ENTRIES, ring, 0);
	if (rc < 0)
		return fail(rc, "cannot create an io_uring (reactor=epoll needs none): %s",
			    status_text(rc));
	if (!(ring->features & IORING_FEAT_NODROP)) {
		io_uring_queue_exit(ring);
		return fail(-ENOSYS, "this kernel's io_uring can lose events: set reactor=epoll");
	}
	fd_own(ring->ring_fd);
	/* A child's mapping would keep the ring, and the sockets that it polls, open. */
	io_uring_ring_dontfork(ring);
	return 0;
}

static int uring_open(struct reactor *reactor)
{
	struct uring *uring = heap_alloc_zeroed(sizeof *uring);
	int rc = uring ? open_ring(&uring->ring) : fail(-ENOMEM, "no memory for a reactor");
	if (rc < 0) {
		heap_free(uring);
		return rc;
	}
	const char *preloaded = getenv("LD_PRELOAD");
	uring->is_under_valgrind = preloaded && strstr(preloaded, "vgpreload_");
	uring->thread = pthread_self();
	list_init(&uring->unarmed);
	list_init(&uring->unarmed_until_sleep);
	reactor->uring = uring;
	return 0;
}

static void uring_close(struct reactor *reactor)
{
	if (!reactor->uring)
		return;
	fd_disown(reactor->uring->ring.ring_fd);
	io_uring_queue_exit(&reactor->uring->ring);
	heap_free(reactor->uring);
	reactor->uring = NULL;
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

static void mark_unarmed(struct uring *uring, struct watch_slot *slot)
{
	bool can_wait = slot->watch->kind == WATCH_ASLEEP;
	list_move(can_wait ? &uring->unarmed_until_sleep : &uring->unarmed, &slot->unarmed);
}

/* Returns false if the submission queue has no room for all of the polls. */
static bool arm(struct uring *uring, struct list *unarmed)
{
	list_each (node, unarmed) {
		struct watch_slot *slot = container_of(node, struct watch_slot, unarmed);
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

static void disarm(struct uring *uring, struct watch_slot *slot)
{
	struct io_uring_sqe *sqe = list_linked(&slot->unarmed) ? NULL : next_sqe(uring);
	if (sqe) {
		io_uring_prep_poll_remove(sqe, table_id(slot));
		io_uring_sqe_set_data64(sqe, 0);
	}
}

static int uring_watch(struct reactor *reactor, struct watch *watch)
{
	mark_unarmed(reactor->uring, watch->slot);
	return 0;
}

static void uring_unwatch(struct reactor *reactor, struct watch *watch)
{
	struct watch_slot *slot = watch->slot;
	disarm(reactor->uring, slot);
	list_remove(&slot->unarmed);
	/* Submit now, because a pending poll keeps its file open. */
	submit_any(reactor->uring);
}

/* Re-arms every poll if another thread now turns the loop. A poll completes on the thread that
 * armed it, which may be busy elsewhere. If that thread has exited, the poll ends with -ECANCELED.
 */
static void follow_thread(struct reactor *reactor)
{
	struct uring *uring = reactor->uring;
	if (pthread_equal(uring->thread, pthread_self()))
		return;
	uring->thread = pthread_self();
	struct watch_slot *slot;
	for (size_t i = 0; (slot = table_next(&reactor->slots, &i));) {
		disarm(uring, slot);
		table_renew(slot);
		mark_unarmed(uring, slot);
	}
}

static unsigned run_completion(struct reactor *reactor, uint64_t id, int result)
{
	struct watch_slot *slot = table_find(&reactor->slots, id);
	/* An earlier completion may have run a callback that has moved the watches to epoll. */
	if (!slot || reactor->backend != &uring_backend)
		return 0;
	mark_unarmed(reactor->uring, slot);
	if (result == -ECANCELED)
		return 0;
	if (result < 0)
		result = result == -EBADF ? POLLNVAL : POLLERR;
	return watch_run(slot->watch, (short)result);
}

/* Peeking at an empty ring takes liburing's slow path. */
static bool has_completions(const struct uring *uring)
{
	return io_uring_cq_ready(&uring->ring) > 0 || io_uring_cq_has_overflow(&uring->ring);
}

FAST_PATH static unsigned uring_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	(void)now;
	(void)thorough; /* reading the ring costs no system call */
	struct uring *uring = reactor->uring;
	follow_thread(reactor);
	arm(uring, &uring->unarmed);
	submit_any(uring);
	unsigned kinds = 0;
	struct io_uring_cqe *cqe;
	for (int i = 0; i < RING_ENTRIES && has_completions(uring) &&
			io_uring_peek_cqe(&uring->ring, &cqe) == 0;
	     i++) {
		uint64_t id = cqe->user_data;
		int result = cqe->res;
		io_uring_cqe_seen(&uring->ring, cqe);
		kinds |= run_completion(reactor, id, result);
	}
	return kinds;
}

FAST_PATH static bool uring_sleep(struct reactor *reactor)
{
	struct uring *uring = reactor->uring;
	if (!arm_all(uring))
		return true;
	/* Valgrind 3.19 does not know that io_uring_enter may block. It would hold back all other
	 * threads and all signals until that call returns. */
	if (uring->is_under_valgrind) {
		submit_any(uring);
		return poll(&(struct pollfd){uring->ring.ring_fd, POLLIN, 0}, 1, -1) >= 0;
	}
	int rc = io_uring_submit_and_wait(&uring->ring, 1);
	/* If the call submitted an entry, it returns the count even when a signal ended the wait.
	 */
	return rc != -EINTR && (rc < 0 || io_uring_cq_ready(&uring->ring) > 0);
}

const struct backend uring_backend = {
	.name = "io_uring",
	.open = uring_open,
	.close = uring_close,
	.watch = uring_watch,
	.unwatch = uring_unwatch,
	.poll = uring_poll,
	.sleep = uring_sleep,
};
