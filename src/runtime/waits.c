#include "runtime/waits.h"

#include <fcntl.h>
#include <poll.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/op.h"

struct wait {
	struct op op;
	struct timer delay;
	struct watch watch;
	short events;
};

_Static_assert(sizeof(struct wait) <= OP_SIZE, "a wait must fit in the table of operations");

static void end_wait(struct op *op, int status)
{
	struct wait *wait = container_of(op, struct wait, op);
	loop_timer_stop(op->loop, &wait->delay);
	loop_unwatch(op->loop, &wait->watch);
	op_end(op, status);
}

static void report_wait(struct task *task)
{
	struct wait *wait = container_of(task, struct wait, op.report);
	wait->op.loop->wait_count--;
	op_report_alone(&wait->op, (unsigned short)wait->events);
}

static void on_delay(struct timer *timer)
{
	end_wait(&container_of(timer, struct wait, delay)->op, 0);
}

static void on_ready(struct watch *watch, short events)
{
	struct wait *wait = container_of(watch, struct wait, watch);
	/* io_uring reports POLLRDHUP unasked. Pass it on only if there is no other event. */
	wait->events = (short)(events & (watch->events | POLLERR | POLLHUP | POLLNVAL));
	if (!wait->events)
		wait->events = POLLRDHUP;
	end_wait(&wait->op, 0);
}

static struct wait *new_wait(struct loop *loop, const struct op_type *type)
{
	struct op *op = op_new(loop, type, report_wait);
	if (!op)
		return NULL;
	struct wait *wait = container_of(op, struct wait, op);
	timer_init(&wait->delay, on_delay);
	wait->watch = (struct watch){.ready = on_ready};
	wait->events = 0;
	return wait;
}

static void accept_wait(struct wait *wait, const fabrt_op_t *options)
{
	wait->op.loop->wait_count++;
	op_accept(&wait->op, options);
}

int wait_after(struct loop *loop, uint64_t microseconds, const fabrt_op_t *options)
{
	static const struct op_type type = {"timer", end_wait};
	struct wait *wait = new_wait(loop, &type);
	if (!wait)
		return -ENOMEM;
	loop_timer(loop, &wait->delay, min_u64(microseconds, NEVER / MICROSECOND) * MICROSECOND);
	accept_wait(wait, options);
	return 0;
}

int wait_ready(struct loop *loop, int fd, short events, const fabrt_op_t *options)
{
	static const struct op_type type = {"wait for an fd", end_wait};
	const int known = POLLIN | POLLPRI | POLLOUT | POLLERR | POLLHUP | POLLRDHUP | POLLRDNORM |
			  POLLRDBAND | POLLWRNORM | POLLWRBAND;
	if (events & ~known)
		return fail(-EINVAL, "0x%hx is not a set of poll(2) events", events);
	if (fcntl(fd, F_GETFD) < 0)
		return fail_errno("cannot wait for fd %d", fd);
	struct wait *wait = new_wait(loop, &type);
	if (!wait)
		return -ENOMEM;
	wait->watch.fd = fd;
	wait->watch.events = events;
	int rc = loop_watch(loop, &wait->watch);
	if (rc < 0)
		op_free(&wait->op);
	else
		accept_wait(wait, options);
	return rc;
}

struct posted {
	struct posted_task task;
	struct task report;
	struct loop *loop;
	struct callback callback;
};

static void report_posted(struct task *task)
{
	struct posted posted = *container_of(task, struct posted, report);
	heap_free(container_of(task, struct posted, report));
	fabrt_result_t result = {0};
	if (posted.loop->closing)
		result = (fabrt_result_t){.status = -ECANCELED,
					  .detail = "post failed: the runtime is closing"};
	callback_run(posted.loop, posted.callback, &result);
}

static void run_posted(struct posted_task *task)
{
	struct posted *posted = container_of(task, struct posted, task);
	task_init(&posted->report, report_posted);
	loop_deliver(posted->loop, &posted->report);
}

int wait_post(struct loop *loop, fabrt_done_fn done, void *arg)
{
	struct posted *posted = heap_alloc(sizeof *posted);
	if (!posted)
		return fail(-ENOMEM, "no memory for a post");
	*posted = (struct posted){.task.run = run_posted, .loop = loop, .callback = {done, arg}};
	loop_post(loop, &posted->task);
	return 0;
}
