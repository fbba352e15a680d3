#include "rail/local/door.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "runtime/error.h"
#include "runtime/heap.h"

#define REST (10 * MILLISECOND)

enum {
	/* A real one speaks right after it has connected, and tries again if it is displaced. */
	MAX_CALLERS = 64,
	ACCEPTS_IN_A_TURN = 32,
};

struct caller {
	struct list node;
	struct door *door;
	struct watch watch;
	uint64_t deadline;
};

/* A listener that is not accepted from stays readable, so watching it would spin. */
static void rest(struct door *door)
{
	loop_unwatch(door->loop, &door->listener);
	loop_timer(door->loop, &door->rest, REST);
}

static void on_rested(struct timer *timer)
{
	struct door *door = container_of(timer, struct door, rest);
	if (loop_watch(door->loop, &door->listener) < 0)
		rest(door);
}

/* Returns its socket. */
static int forget(struct caller *caller)
{
	int fd = caller->watch.fd;
	loop_unwatch(caller->door->loop, &caller->watch);
	list_remove(&caller->node);
	caller->door->caller_count--;
	heap_free(caller);
	return fd;
}

static void dismiss_oldest(struct door *door)
{
	fd_close(forget(container_of(list_pop(&door->callers), struct caller, node)));
}

static void starve(struct door *door)
{
	if (door->caller_count > 0) {
		dismiss_oldest(door);
		return;
	}
	rest(door);
	door->rail->events->out_of_fds(door->rail->owner);
}

/* The fds of a peer that is dropped come back only later. Without a pause for that, all who wait
 * behind it would fail too. */
static void answer(struct door *door, struct local_request *local)
{
	local->request =
		(struct conn_request){door->rail, local->greeting.token, local->greeting.len};
	if (local->status == 0)
		door->rail->events->requested(door->rail->owner, &local->request);
	greeting_discard(&local->greeting);
	fd_close(local->socket);
	if (local->status == -EMFILE)
		starve(door);
}

static void on_spoken(struct watch *watch, short events)
{
	(void)events;
	struct caller *caller = container_of(watch, struct caller, watch);
	struct door *door = caller->door;
	struct local_request local;
	local.status = greeting_receive(watch->fd, &local.greeting);
	if (local.status == -EAGAIN)
		return;
	local.socket = forget(caller);
	answer(door, &local);
}

static void on_expiry(struct timer *timer)
{
	struct door *door = container_of(timer, struct door, expiry);
	list_each (node, &door->callers) {
		struct caller *caller = container_of(node, struct caller, node);
		if (caller->deadline > door->loop->now) {
			loop_timer(door->loop, timer, caller->deadline - door->loop->now);
			return;
		}
		fd_close(forget(caller));
	}
}

static void await_greeting(struct door *door, int fd)
{
	uint64_t patience = door->loop->settings.peer_timeout_ms * MILLISECOND;
	if (door->caller_count == MAX_CALLERS)
		dismiss_oldest(door);
	struct caller *caller = heap_alloc(sizeof *caller);
	if (!caller) {
		fd_close(fd);
		return;
	}
	*caller = (struct caller){
		.door = door,
		.watch = {.fd = fd, .events = POLLIN, .ready = on_spoken},
		.deadline = door->loop->now + patience,
	};
	list_append(&door->callers, &caller->node);
	door->caller_count++;
	if (loop_watch(door->loop, &caller->watch) < 0)
		fd_close(forget(caller));
	else if (!timer_running(&door->expiry))
		loop_timer(door->loop, &door->expiry, patience);
}

static void on_connection(struct watch *watch, short events)
{
	(void)events;
	struct door *door = container_of(watch, struct door, listener);
	for (int i = 0; i < ACCEPTS_IN_A_TURN && watch->slot; i++) {
		struct local_request local = {.socket = greeting_accept(watch->fd)};
		if (local.socket < 0) {
			/* Only the first is known to be waiting. */
			if (i == 0 && local.socket != -EAGAIN && local.socket != -ECONNABORTED)
				starve(door);
			return;
		}
		local.status = greeting_receive(local.socket, &local.greeting);
		if (local.status == -EAGAIN)
			await_greeting(door, local.socket);
		else
			answer(door, &local);
	}
}

void door_init(struct door *door, struct rail *rail, struct loop *loop)
{
	*door = (struct door){
		.rail = rail,
		.loop = loop,
		.listener = {.fd = -1, .events = POLLIN, .ready = on_connection},
	};
	timer_init(&door->rest, on_rested);
	timer_init(&door->expiry, on_expiry);
	list_init(&door->callers);
}

/* Random, so that no other host has it, and nobody can take it first. */
static struct rail_name new_name(struct loop *loop)
{
	uint64_t random[2];
	struct rail_name name;
	entropy_take(&loop->entropy, random, sizeof random);
	name.len = (uint8_t)snprintf((char *)name.bytes, sizeof name.bytes,
				     "fabrt-%016" PRIx64 "%016" PRIx64, random[0], random[1]);
	return name;
}

int door_open(struct door *door)
{
	struct rail_name name = new_name(door->loop);
	int fd = greeting_listen(&name);
	if (fd < 0)
		return fail(fd, "cannot listen on a Unix socket: %s", status_text(fd));
	door->listener.fd = fd;
	int rc = loop_watch(door->loop, &door->listener);
	if (rc < 0)
		door_close(door);
	else
		door->rail->name = name;
	return rc;
}

void door_close(struct door *door)
{
	while (door->caller_count > 0)
		dismiss_oldest(door);
	loop_timer_stop(door->loop, &door->rest);
	loop_timer_stop(door->loop, &door->expiry);
	loop_unwatch(door->loop, &door->listener);
	fd_close(door->listener.fd);
	door->listener.fd = -1;
}
