#include "runtime/events.h"

#include "runtime/error.h"
#include "runtime/heap.h"

struct listener {
	struct list node;
	fabrt_event_fn fn; /* NULL once removed: an event may be on its way through the list */
	void *arg;
};

static void sweep(struct loop *loop, bool all)
{
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (all || !listener->fn) {
			list_remove(node);
			heap_free(listener);
		}
	}
}

int events_listen(struct loop *loop, fabrt_event_fn fn, void *arg)
{
	struct listener *listener = heap_alloc(sizeof *listener);
	if (!listener)
		return fail(-ENOMEM, "no memory for a listener");
	*listener = (struct listener){.fn = fn, .arg = arg};
	list_append(&loop->listeners, &listener->node);
	return 0;
}

int events_unlisten(struct loop *loop, fabrt_event_fn fn, void *arg)
{
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (listener->fn != fn || listener->arg != arg)
			continue;
		listener->fn = NULL;
		if (!loop->emitting)
			sweep(loop, false);
		return 0;
	}
	return fail(-ENOENT, "no listener has that function and argument");
}

void events_clear(struct loop *loop)
{
	sweep(loop, true);
}

RARE void events_emit(struct loop *loop, fabrt_event_t event, fabrt_result_t *result)
{
	result->rt = loop->rt;
	loop->emitting = true;
	struct list *last = loop->listeners.prev; /* one added meanwhile misses this event */
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (listener->fn) {
			loop->callbacks++;
			listener->fn(listener->arg, event, result);
		}
		if (node == last)
			break;
	}
	loop->emitting = false;
	sweep(loop, false);
}
