#include "mem/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* No driver has an fd that tells of a copy's end. */
#define SHORTEST_NAP (10 * MICROSECOND)
#define LONGEST_NAP MILLISECOND
#define ALL_BUFFERS (STAGING_BUFFER_SIZE * 2 * DIRECTIONS)

/* Starting one takes microseconds, and a turn must be short. */
enum {
	MAX_IN_A_BATCH = 256
};

struct batch {
	struct list copies;
	uint8_t *buffer;
	size_t used;
	unsigned count;
	int status;
};

struct flow {
	struct batch batches[2], *filling, *running;
	struct list waiting; /* for room; a store's data is on the heap meanwhile */
};

struct staging {
	struct loop *loop;
	struct device *device;
	uint8_t *buffers;
	struct flow flows[DIRECTIONS];
	struct poller source;
	struct task launch;
	uint64_t nap;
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
	return batch->count < MAX_IN_A_BATCH && copy->len <= STAGING_BUFFER_SIZE - batch->used;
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

static void take_waiting(struct flow *flow)
{
	list_each (node, &flow->waiting) {
		struct copy *copy = copy_at(node);
		uint8_t *kept = copy->host;
		if (!fits(flow->filling, copy))
			return;
		add(flow->filling, copy, kept);
		heap_free(kept);
	}
}

static int submit(struct device *device, enum direction direction, struct copy *copy,
		  const void *data)
{
	if (!device->staging)
		return -ENOTSUP;
	struct flow *flow = &device->staging->flows[direction];
	list_init(&copy->node);
	if (list_empty(&flow->waiting) && fits(flow->filling, copy)) {
		add(flow->filling, copy, data);
	} else {
		copy->host = data ? heap_alloc(copy->len) : NULL;
		if (data && !copy->host)
			return -ENOMEM;
		if (data)
			memcpy(copy->host, data, copy->len);
		list_append(&flow->waiting, &copy->node);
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

/* Neighbours on the device go as one, as they are neighbours in the buffer too. */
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
	struct flow *flow = &staging->flows[direction];
	struct batch *batch = flow->filling;
	if (!is_idle(flow->running) || is_idle(batch))
		return;
	flow->filling = flow->running;
	flow->running = batch;
	flow->filling->used = flow->filling->count = 0;
	batch->status = 0;
	if (!staging->device->copies_with_cpu)
		note_failure(staging, batch, start_copies(staging->device, direction, batch));
	take_waiting(flow);
	staging->nap = SHORTEST_NAP;
}

static void launch_all(struct task *task)
{
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		launch(container_of(task, struct staging, launch), direction);
}

/* The next batch runs while this one is reported. Its buffer is the one that fills then, which
 * harms no fetched data: a fetch writes there only once it is launched. */
static bool finish(struct staging *staging, enum direction direction)
{
	struct device *device = staging->device;
	struct batch *batch = staging->flows[direction].running;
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

static bool poll_copies(struct poller *source)
{
	struct staging *staging = container_of(source, struct staging, source);
	bool stored = finish(staging, TO_DEVICE);
	return finish(staging, TO_HOST) || stored;
}

static bool arm(struct poller *source)
{
	struct staging *staging = container_of(source, struct staging, source);
	source->poll_at = 0;
	if (is_idle(staging->flows[TO_DEVICE].running) && is_idle(staging->flows[TO_HOST].running))
		return true;
	source->poll_at = staging->loop->now + staging->nap;
	staging->nap = min_u64(2 * staging->nap, LONGEST_NAP);
	return true;
}

/* ---- Opening and closing ---- */

static int map_buffers(struct device *device, uint8_t **buffers)
{
	*buffers =
		mmap(NULL, ALL_BUFFERS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (*buffers == MAP_FAILED)
		return fail(-ENOMEM, "no memory for a device's staging buffers");
	/* Or after a fork, a write here could leave the pinned page to the child. */
	madvise(*buffers, ALL_BUFFERS, MADV_DONTFORK);
	int rc = device->ops->pin ? device->ops->pin(device, *buffers, ALL_BUFFERS) : 0;
	if (rc < 0)
		munmap(*buffers, ALL_BUFFERS);
	return rc;
}

static void init_flow(struct flow *flow, uint8_t *buffers)
{
	for (size_t i = 0; i < COUNT_OF(flow->batches); i++) {
		list_init(&flow->batches[i].copies);
		flow->batches[i].buffer = buffers + i * STAGING_BUFFER_SIZE;
	}
	flow->filling = &flow->batches[0];
	flow->running = &flow->batches[1];
	list_init(&flow->waiting);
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
		init_flow(&staging->flows[direction],
			  staging->buffers + direction * 2 * STAGING_BUFFER_SIZE);
	staging->source = (struct poller){.poll = poll_copies, .arm = arm};
	list_append(&loop->pollers, &staging->source.node);
	task_init(&staging->launch, launch_all);
	*opened = staging;
	return 0;
}

void staging_close(struct staging *staging)
{
	if (!staging)
		return;
	task_cancel(&staging->launch);
	list_remove(&staging->source.node);
	if (staging->device->ops->unpin)
		staging->device->ops->unpin(staging->device, staging->buffers);
	munmap(staging->buffers, ALL_BUFFERS);
	heap_free(staging);
}
