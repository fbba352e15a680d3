#include "queue.h"

#include <stdlib.h>
#include <string.h>

enum {
	POLLS = 3,
	DURATION_NS = 50000,
};

struct queued {
	struct queued *next;
	struct copy copy;
	uint64_t due_poll, due_time;
	bool fails, is_counted;
};

static struct queue *all;
static struct event *events;
static uint64_t polls;

struct queue *queue_new(void *context)
{
	struct queue *queue = standin_allocate(sizeof *queue);
	*queue = (struct queue){all, .context = context};
	all = queue;
	resource_count(RESOURCE_STREAM, 1);
	return queue;
}

void queue_free(struct queue *queue)
{
	REQUIRE(!queue->first, "nothing could tell any more when this stream's copies end");
	for (struct event *event = events; event; event = event->next)
		if (event->queue == queue)
			event->queue = NULL;
	struct queue **place = &all;
	while (*place != queue)
		place = &(*place)->next;
	*place = queue->next;
	free(queue);
	resource_count(RESOURCE_STREAM, -1);
}

struct queue *queue_named(const void *handle)
{
	struct queue *queue = all;
	while (queue && queue != handle)
		queue = queue->next;
	REQUIRE(queue, "%p is no stream that the caller has created", handle);
	return queue;
}

struct queue *queues(void)
{
	return all;
}

bool queue_start(struct queue *queue, struct copy copy)
{
	struct standin_board *board = standin_board();
	if (call_must_fail() || countdown_expires(&board->refuse_copy_in))
		return false;
	struct queued *queued = standin_allocate(sizeof *queued);
	*queued = (struct queued){NULL,
				  copy,
				  polls + POLLS,
				  now_ns() + DURATION_NS,
				  countdown_expires(&board->fail_copy_in),
				  !caller_is_application()};
	*(queue->first ? &queue->last->next : &queue->first) = queued;
	queue->last = queued;
	queue->started++;
	copy.block->copies++;
	copy.pin->copies++;
	board->copies_started += queued->is_counted;
	return true;
}

static void move_bytes(const struct copy *copy)
{
	bus_land_old_writes(copy->block->arena);
	uint8_t *device = block_bytes(copy->block, copy->address);
	if (copy->to_device)
		memcpy(device, copy->host, copy->len);
	else
		memcpy(copy->host, device, copy->len);
}

static void end_first(struct queue *queue)
{
	struct queued *queued = queue->first;
	queue->first = queued->next;
	queue->ended++;
	if (!queued->fails)
		move_bytes(&queued->copy);
	else if (!queue->first_failure)
		queue->first_failure = queue->ended;
	queued->copy.block->copies--;
	queued->copy.pin->copies--;
	standin_board()->copies_ended += queued->is_counted;
	standin_board()->bytes_copied += queued->is_counted ? queued->copy.len : 0;
	free(queued);
}

static bool may_end(const struct queued *queued)
{
	struct standin_board *board = standin_board();
	if (polls < queued->due_poll || now_ns() < queued->due_time)
		return false;
	if (!board->holds_copies)
		return true;
	if (board->bytes_to_pass < queued->copy.len)
		return false;
	board->bytes_to_pass -= queued->copy.len;
	return true;
}

static enum queue_state state_of(struct queue *queue, uint64_t count)
{
	if (queue->ended < count)
		return QUEUE_BUSY;
	if (!queue->first_failure || queue->first_failure > count)
		return QUEUE_DONE;
	queue->first_failure = 0;
	return QUEUE_FAILED;
}

enum queue_state queue_poll(struct queue *queue, uint64_t count)
{
	polls++;
	while (queue->first && queue->ended < count && may_end(queue->first))
		end_first(queue);
	return state_of(queue, count);
}

enum queue_state queue_wait(struct queue *queue, uint64_t count)
{
	require_may_wait();
	while (queue->first && queue->ended < count)
		end_first(queue);
	return state_of(queue, count);
}

struct event *event_new(const void *context)
{
	struct event *event = standin_allocate(sizeof *event);
	*event = (struct event){events, .context = context};
	events = event;
	resource_count(RESOURCE_EVENT, 1);
	return event;
}

static struct event **place_of(const void *handle)
{
	struct event **place = &events;
	while (*place && *place != handle)
		place = &(*place)->next;
	REQUIRE(*place, "%p is no event", handle);
	return place;
}

void event_free(struct event *event)
{
	*place_of(event) = event->next;
	free(event);
	resource_count(RESOURCE_EVENT, -1);
}

struct event *event_named(const void *handle)
{
	return *place_of(handle);
}

void event_record(struct event *event, struct queue *queue)
{
	event->queue = queue;
	event->count = queue->started;
}

enum queue_state event_poll(const struct event *event)
{
	return event->queue ? queue_poll(event->queue, event->count) : QUEUE_DONE;
}
