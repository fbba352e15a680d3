#include "mem/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "runtime/backoff.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* No driver has an fd that signals the end of a copy, so a sleeping loop polls, with backoff. */
#define MIN_POLL_INTERVAL (10 * MICROSECOND)
#define MAX_POLL_INTERVAL MILLISECOND
#define TOTAL_BUFFER_SIZE (STAGING_BUFFER_SIZE * 2 * DIRECTIONS)

/* Starting a copy takes microseconds, and a turn must be short. */
enum {
	MAX_BATCH_COPIES = 256
};

struct batch {
	struct list copies;
	uint8_t *buffer;
	size_t used;
	unsigned count;
	int status;
};

struct pipeline {
	struct batch batches[2], *filling, *running;
	struct list waiting; /* copies that did not fit; a store's data waits on the heap */
};

struct staging {
	struct loop *loop;
	struct device *device;
	uint8_t *buffers;
	struct pipeline pipelines[DIRECTIONS];
	struct poller poller;
	struct task launch;
	uint64_t sleeps; /* since the last batch was launched */
};

static struct copy *copy_at(struct list *node)
{
	return container_of(node, struct copy, node);
}

static bool is_idle(const struct batch *batch)
{
	return list_empty(&batch->copies);
}

/* ---- Filling ---- */

static bool fits(const struct batch *batch, const struct copy *copy)
{
	return batch->count < MAX_BATCH_COPIES && copy->len <= STAGING_BUFFER_SIZE - batch->used;
}

static void add(struct batch *batch, struct copy *copy, const void *data)
{
	copy->host = batch->buffer + batch->used;
	if (data)
		memcpy(copy->host, data, copy->len);
	batch->used += copy->len;
	batch->count++;
	list_move(&batch->copies, &copy->node);
}

static void add_waiting(struct pipeline *pipeline)
{
	list_each (node, &pipeline->waiting) {
		struct copy *copy = copy_at(node);
		uint8_t *kept = copy->host;
		if (!fits(pipeline->filling, copy))
			return;
		add(pipeline->filling, copy, kept);
		heap_free(kept);
	}
}

static int submit(struct device *device, enum direction direction, struct copy *copy,
		  const void *data)
{
	if (!device->staging)
		return -ENOTSUP;
	struct pipeline *pipeline = &device->staging->pipelines[direction];
	list_init(&copy->node);
	if (list_empty(&pipeline->waiting) && fits(pipeline->filling, copy)) {
		add(pipeline->filling, copy, data);
	} else {
		copy->host = data ? heap_alloc(copy->len) : NULL;
		if (data && !copy->host)
			return -ENOMEM;
		if (data)
			memcpy(copy->host, data, copy->len);
		list_append(&pipeline->waiting, &copy->node);
	}
	loop_defer_send(device->staging->loop, &device->staging->launch);
	return 0;
}

int staging_store(struct device *device, struct copy *copy, const void *data)
{
	return submit(device, TO_DEVICE, copy, data);
}

int staging_fetch(struct device *device, struct copy *copy)
{
	return submit(device, TO_HOST, copy, NULL);
}

/* ---- Running ---- */

static bool continues(const struct copy *copy, const struct copy *first, size_t len)
{
	return copy->region == first->region && copy->addr == first->addr + len;
}

/* Merges copies that are adjacent on the device, since they are adjacent in the buffer too. */
static int start_copies(struct device *device, enum direction direction, const struct batch *batch)
{
	int rc = 0;
	for (struct list *node = batch->copies.next; node != &batch->copies && rc == 0;) {
		const struct copy *first = copy_at(node);
		size_t len = 0;
		for (; node != &batch->copies && continues(copy_at(node), first, len);
		     node = node->next)
			len += copy_at(node)->len;
		rc = device->ops->copy(device, direction, first->addr, first->host, len);
	}
	return rc;
}

static void note_failure(const struct staging *staging, struct batch *batch, int rc)
{
	if (rc == 0 || batch->status < 0)
		return;
	batch->status = rc == -EACCES ? rc : -EIO;
	log_line(&staging->loop->settings, LOG_WARN, "%s", error_text());
}

static void launch(struct staging *staging, enum direction direction)
{
	struct pipeline *pipeline = &staging->pipelines[direction];
	struct batch *batch = pipeline->filling;
	if (!is_idle(pipeline->running) || is_idle(batch))
		return;
	pipeline->filling = pipeline->running;
	pipeline->running = batch;
	pipeline->filling->used = pipeline->filling->count = 0;
	batch->status = 0;
	if (!staging->device->copies_with_cpu)
		note_failure(staging, batch, start_copies(staging->device, direction, batch));
	add_waiting(pipeline);
	staging->sleeps = 0;
}

static void launch_all(struct task *task)
{
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		launch(container_of(task, struct staging, launch), direction);
}

/* Launches the next batch before it reports this one. This batch's buffer then starts to fill, but
 * its fetched data stays intact, because a fetch writes to the buffer only once it is launched. */
static bool finish(struct staging *staging, enum direction direction)
{
	struct device *device = staging->device;
	struct batch *batch = staging->pipelines[direction].running;
	if (is_idle(batch))
		return false;
	int rc = device->ops->poll(device, direction);
	if (rc == -EAGAIN)
		return false;
	if (rc == 0 && device->copies_with_cpu)
		rc = start_copies(device, direction, batch);
	note_failure(staging, batch, rc);
	int status = batch->status;
	struct list ended, *node;
	list_take(&ended, &batch->copies);
	launch(staging, direction);
	while ((node = list_pop(&ended)))
		copy_at(node)->done(copy_at(node), status, copy_at(node)->host);
	return true;
}

static bool poll_copies(struct poller *poller)
{
	struct staging *staging = container_of(poller, struct staging, poller);
	bool stored = finish(staging, TO_DEVICE);
	return finish(staging, TO_HOST) || stored;
}

static bool arm(struct poller *poller)
{
	struct staging *staging = container_of(poller, struct staging, poller);
	poller->poll_at = 0;
	if (is_idle(staging->pipelines[TO_DEVICE].running) &&
	    is_idle(staging->pipelines[TO_HOST].running))
		return true;
	poller->poll_at = staging->loop->now +
			  backoff(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL, staging->sleeps++);
	return true;
}

/* ---- Opening and closing ---- */

static int map_buffers(struct device *device, uint8_t **buffers)
{
	*buffers = mmap(NULL, TOTAL_BUFFER_SIZE, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (*buffers == MAP_FAILED)
		return fail(-ENOMEM, "no memory for a device's staging buffers");
	/* Otherwise a write after a fork could copy the page and leave the pinned one to the
	 * child. */
	madvise(*buffers, TOTAL_BUFFER_SIZE, MADV_DONTFORK);
	int rc = device->ops->pin ? device->ops->pin(device, *buffers, TOTAL_BUFFER_SIZE) : 0;
	if (rc < 0)
		munmap(*buffers, TOTAL_BUFFER_SIZE);
	return rc;
}

static void init_pipeline(struct pipeline *pipeline, uint8_t *buffers)
{
	for (size_t i = 0; i < COUNT_OF(pipeline->batches); i++) {
		list_init(&pipeline->batches[i].copies);
		pipeline->batches[i].buffer = buffers + i * STAGING_BUFFER_SIZE;
	}
	pipeline->filling = &pipeline->batches[0];
	pipeline->running = &pipeline->batches[1];
	list_init(&pipeline->waiting);
}

int staging_open(struct loop *loop, struct device *device, struct staging **opened)
{
	struct staging *staging = heap_alloc_zeroed(sizeof *staging);
	if (!staging)
		return fail(-ENOMEM, "no memory for a device");
	int rc = map_buffers(device, &staging->buffers);
	if (rc < 0) {
		heap_free(staging);
		return rc;
	}
	staging->loop = loop;
	staging->device = device;
	for (size_t direction = 0; direction < DIRECTIONS; direction++)
		init_pipeline(&staging->pipelines[direction],
			      staging->buffers + direction * 2 * STAGING_BUFFER_SIZE);
	staging->poller = (struct poller){.poll = poll_copies, .arm = arm};
	list_append(&loop->pollers, &staging->poller.node);
	task_init(&staging->launch, launch_all);
	*opened = staging;
	return 0;
}

void staging_close(struct staging *staging)
{
	if (!staging)
		return;
	task_cancel(&staging->launch);
	list_remove(&staging->poller.node);
	if (staging->device->ops->unpin)
		staging->device->ops->unpin(staging->device, staging->buffers);
	munmap(staging->buffers, TOTAL_BUFFER_SIZE);
	heap_free(staging);
}
