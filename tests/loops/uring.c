/* An application's own io_uring as a host. */
#include <liburing.h>
#include <poll.h>

#include "host.h"

enum request {
	FABRT_READABLE,
	TIMER,
};

static struct io_uring ring;
static fabrt_t *attached;
static void (*timer_fn)(void);

static void open_loop(void)
{
	if (!io_uring_is_allowed())
		cr_skip_test("io_uring is forbidden here");
	assert_ok(io_uring_queue_init(4, &ring, 0));
}

static void close_loop(void)
{
	io_uring_queue_exit(&ring);
}

static void attach(fabrt_t *rt)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	attached = rt;
	io_uring_prep_poll_add(sqe, fabrt_fd(rt), POLLIN);
	io_uring_sqe_set_data64(sqe, FABRT_READABLE);
}

/* Closing the ring cancels the poll request. */
static void detach(void)
{
	attached = NULL;
}

static void after(unsigned delay_ms, void (*fn)(void))
{
	static struct __kernel_timespec delay;
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	timer_fn = fn;
	delay = (struct __kernel_timespec){delay_ms / 1000, delay_ms % 1000 * 1000000L};
	io_uring_prep_timeout(sqe, &delay, 0, 0);
	io_uring_sqe_set_data64(sqe, TIMER);
}

static void complete(const struct io_uring_cqe *cqe)
{
	if (cqe->user_data == TIMER) {
		assert_status(cqe->res, -ETIME);
		timer_fn();
		return;
	}
	cr_assert(cqe->res > 0 && (cqe->res & POLLIN), "the poll ended with %d", cqe->res);
	cr_assert_geq(fabrt_step(attached, 0), 0);
	attach(attached);
}

static void iterate(void)
{
	struct io_uring_cqe *cqe;
	int rc = io_uring_submit_and_wait(&ring, 1);

	cr_assert(rc >= 0 || rc == -EINTR, "%s", status_name(rc));
	if (io_uring_peek_cqe(&ring, &cqe) == 0) {
		complete(cqe);
		io_uring_cqe_seen(&ring, cqe);
	}
}

const struct host uring_host = {open_loop, close_loop, attach, detach, after, iterate};
