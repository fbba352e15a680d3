/* Runs fabrt inside the application's own io_uring. A poll request watches fabrt_fd(), and is
 * submitted again after each fabrt_step().
 *
 *     loop-uring server:7400 */
#include "../support.h"
#include "traffic.h"

#include <err.h>
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* At most one request of each kind is in the ring, so io_uring_get_sqe cannot fail. */
enum request {
	FABRT_READABLE,
	TICK,
	REQUEST_KINDS,
};

/* The poll is not multishot. Its completions could pile up during a step, and the timer's
 * completion would wait behind them. */
static void arm_fabrt(struct io_uring *ring, fabrt_t *rt)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

	io_uring_prep_poll_add(sqe, check(fabrt_fd(rt)), POLLIN);
	io_uring_sqe_set_data64(sqe, FABRT_READABLE);
}

static void arm_timer(struct io_uring *ring)
{
	static struct __kernel_timespec tick = {.tv_nsec = TICK_MS * 1000000L};
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

	io_uring_prep_timeout(sqe, &tick, 0, 0);
	io_uring_sqe_set_data64(sqe, TICK);
}

static enum request await_completion(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;
	int rc;

	do
		rc = io_uring_submit_and_wait(ring, 1);
	while (rc == -EINTR || (rc >= 0 && io_uring_peek_cqe(ring, &cqe) < 0));
	if (rc >= 0 && cqe->res != -ETIME) /* A timeout that fires reports -ETIME. */
		rc = cqe->res;
	if (rc < 0)
		errx(EXIT_FAILURE, "io_uring: %s", strerror(-rc));

	enum request request = (enum request)io_uring_cqe_get_data64(cqe);
	io_uring_cqe_seen(ring, cqe);
	return request;
}

static void run(struct traffic *traffic, struct io_uring *ring)
{
	arm_fabrt(ring, traffic->rt);
	arm_timer(ring);
	for (;;) {
		if (await_completion(ring) == FABRT_READABLE) {
			check(fabrt_step(traffic->rt, 0));
			arm_fabrt(ring, traffic->rt);
		} else if (traffic_tick(traffic)) {
			arm_timer(ring);
		} else {
			return;
		}
	}
}

int main(int argc, char **argv)
{
	struct traffic traffic;
	struct io_uring ring;

	traffic_start(&traffic, argc, argv);
	int rc = io_uring_queue_init(REQUEST_KINDS, &ring, 0);
	if (rc < 0)
		errx(EXIT_FAILURE, "cannot create an io_uring: %s; loop-epoll needs none",
		     strerror(-rc));

	run(&traffic, &ring);

	io_uring_queue_exit(&ring);
	check(fabrt_close(traffic.rt));
	return EXIT_SUCCESS;
}
