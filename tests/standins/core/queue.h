/* A stream of asynchronous copies. A copy takes several polls and some time, and touches its
 * buffers only in the poll that ends it. */
#pragma once

#include "memory.h"
#include "pins.h"

struct copy {
	struct block *block;
	uint64_t address;
	struct pin *pin;
	uint8_t *host;
	size_t len;
	bool to_device;
};

enum queue_state {
	QUEUE_DONE,
	QUEUE_BUSY,
	QUEUE_FAILED, /* reported only once */
};

struct queue {
	struct queue *next;
	void *context;
	struct queued *first, *last;
	uint64_t started, ended;
	uint64_t first_failure; /* the number of the first failed copy, or 0 */
};

/* A position in a queue. */
struct event {
	struct event *next;
	const void *context;
	struct queue *queue; /* NULL if the event waits for nothing */
	uint64_t count;
};

struct queue *queue_new(void *context);
void queue_free(struct queue *queue);
/* A handle that names no queue is a violation. */
struct queue *queue_named(const void *handle);
/* Returns the first queue. Follow `next` for the others. */
struct queue *queues(void);

/* Returns false if a switch refuses the copy. */
bool queue_start(struct queue *queue, struct copy copy);
/* These two return the state of the first @count copies that the queue has ever started. */
enum queue_state queue_poll(struct queue *queue, uint64_t count);
enum queue_state queue_wait(struct queue *queue, uint64_t count);

struct event *event_new(const void *context);
void event_free(struct event *event);
/* A handle that names no event is a violation. */
struct event *event_named(const void *handle);
void event_record(struct event *event, struct queue *queue);
enum queue_state event_poll(const struct event *event);
