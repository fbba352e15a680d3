/* The reactor behind runtime/reactor.h, for a host loop only. It wakes the host only when that
 * header promises to, so a wake-up that the library forgets to ask for never comes. */
#include "runtime/reactor.h"

#include "core/report.h"
#include "core/rng.h"
#include "runtime/error.h"
#include "system/process.h"

enum {
	HOST_FD = 999,
	MAX_POLLS_IN_A_CALL = 10000
};

struct reactor {
	struct process *process;
	unsigned polls; /* since the host loop last called the library */
};

int reactor_open(struct reactor **reactor, const struct settings *settings)
{
	(void)settings;
	*reactor = heap_alloc(sizeof **reactor);
	if (!*reactor)
		return fail(-ENOMEM, "no memory for a reactor");
	**reactor = (struct reactor){.process = running};
	return 0;
}

void reactor_close(struct reactor *reactor)
{
	heap_free(reactor);
}

int reactor_watch(struct reactor *reactor, struct watch *watch)
{
	(void)reactor;
	struct descriptor *descriptor = descriptor_find(watch->fd);
	CHECK(!descriptor->watch, "fd %d is watched twice", watch->fd);
	if (process_is_denied("watch"))
		return fail(-ENOMEM, "no memory to watch an fd");
	descriptor->watch = watch;
	watch->slot = descriptor;
	return 0;
}

void reactor_unwatch(struct reactor *reactor, struct watch *watch)
{
	(void)reactor;
	struct descriptor *descriptor = watch->slot;
	if (!descriptor)
		return;
	descriptor->watch = NULL;
	descriptor->wakes_host = false;
	watch->slot = NULL;
}

unsigned reactor_poll(struct reactor *reactor, uint64_t now, bool thorough)
{
	(void)now;
	(void)thorough;
	CHECK(++reactor->polls < MAX_POLLS_IN_A_CALL, "host %u spins", reactor->process->host);
	/* The ready fds are gathered first, because one watch's callback may end another watch. */
	struct descriptor *ready[64];
	size_t count = 0;
	list_each (node, &reactor->process->descriptors) {
		struct descriptor *descriptor = container_of(node, struct descriptor, node);
		if (count < COUNT_OF(ready) && descriptor_ready(descriptor))
			ready[count++] = descriptor;
	}
	unsigned kinds = 0;
	while (count > 0) {
		size_t pick = rng_below(count);
		struct descriptor *descriptor = ready[pick];
		ready[pick] = ready[--count];
		if (!descriptor->watch)
			continue;
		kinds |= 1U << descriptor->watch->kind;
		descriptor->watch->ready(descriptor->watch, descriptor_ready(descriptor));
	}
	return kinds;
}

bool reactor_sleep(struct reactor *reactor, uint64_t deadline)
{
	(void)deadline;
	report_failure("host %u blocks in a call that must not wait", reactor->process->host);
}

void reactor_wake(struct reactor *reactor)
{
	process_wake(reactor->process);
}

int reactor_host_fd(struct reactor *reactor)
{
	(void)reactor;
	return HOST_FD;
}

void reactor_wake_host(struct reactor *reactor)
{
	process_wake(reactor->process);
}

void reactor_enter(struct reactor *reactor)
{
	reactor->polls = 0;
	list_each (node, &reactor->process->descriptors)
		container_of(node, struct descriptor, node)->wakes_host = false;
}

static void on_timer(struct timer *event)
{
	process_wake(container_of(event, struct process, timer));
}

void reactor_leave(struct reactor *reactor, uint64_t deadline)
{
	schedule_timer(&reactor->process->timer, deadline, on_timer);
	list_each (node, &reactor->process->descriptors) {
		struct descriptor *descriptor = container_of(node, struct descriptor, node);
		descriptor->wakes_host = descriptor->watch != NULL;
		descriptor_signal(descriptor);
	}
}
