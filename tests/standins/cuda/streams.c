/* Streams, events and copies. */
#include <string.h>

#include "driver.h"

enum {
	STREAM_NON_BLOCKING = 1,
};

static int status_of(enum queue_state state)
{
	static const int statuses[] = {
		[QUEUE_DONE] = SUCCESS, [QUEUE_BUSY] = NOT_READY, [QUEUE_FAILED] = LAUNCH_FAILED};
	return statuses[state];
}

static struct queue *current_stream(const void *handle)
{
	struct queue *queue = queue_named(handle);
	REQUIRE(queue->context == context_current(), "the stream's context is not the current one");
	return queue;
}

EXPORT int cuStreamCreate(void **stream, unsigned flags)
{
	ENTER();
	struct context *context = context_current();
	int error = flags > STREAM_NON_BLOCKING ? INVALID_VALUE : early_error();
	if (error)
		return error;
	/* A blocking stream would wait for the kernels on the application's default stream. */
	if (flags != STREAM_NON_BLOCKING)
		require_application();
	*stream = queue_new(context);
	return SUCCESS;
}

EXPORT int cuStreamDestroy_v2(void *stream)
{
	ENTER();
	queue_free(queue_named(stream));
	return SUCCESS;
}

/* Mode 0 is global. In that mode, a query would invalidate another thread's stream capture. */
static _Thread_local int capture_mode;

EXPORT int cuThreadExchangeStreamCaptureMode(int *mode)
{
	int before = capture_mode;
	capture_mode = *mode;
	*mode = before;
	return 0;
}

EXPORT int cuStreamQuery(void *stream)
{
	ENTER();
	struct queue *queue = queue_named(stream);
	return status_of(queue_poll(queue, queue->started));
}

EXPORT int cuStreamSynchronize(void *stream)
{
	ENTER();
	struct queue *queue = queue_named(stream);
	return status_of(queue_wait(queue, queue->started));
}

EXPORT int cuEventCreate(void **made, unsigned flags)
{
	ENTER();
	(void)flags;
	const struct context *context = context_current();
	int error = early_error();
	if (error)
		return error;
	*made = event_new(context);
	return SUCCESS;
}

EXPORT int cuEventDestroy_v2(void *handle)
{
	ENTER();
	event_free(event_named(handle));
	return SUCCESS;
}

EXPORT int cuEventRecord(void *handle, void *stream)
{
	ENTER();
	struct event *event = event_named(handle);
	struct queue *queue = current_stream(stream);
	REQUIRE(event->context == queue->context, "the event and the stream differ in context");
	int error = early_error();
	if (error)
		return error;
	event_record(event, queue);
	return SUCCESS;
}

EXPORT int cuEventQuery(void *handle)
{
	ENTER();
	return status_of(event_poll(event_named(handle)));
}

EXPORT int cuEventSynchronize(void *handle)
{
	ENTER();
	const struct event *event = event_named(handle);
	require_may_wait();
	return event->queue ? status_of(queue_wait(event->queue, event->count)) : SUCCESS;
}

EXPORT int cuCtxSynchronize(void)
{
	ENTER();
	const struct context *context = context_current();
	int status = SUCCESS;
	require_may_wait();
	for (struct queue *queue = queues(); queue; queue = queue->next)
		if (queue->context == context && queue_wait(queue, queue->started) == QUEUE_FAILED)
			status = LAUNCH_FAILED;
	return status;
}

static int start_copy(const void *stream, struct copy copy)
{
	struct queue *queue = current_stream(stream);
	if (!copy.len)
		return SUCCESS;
	copy.block = current_block(copy.address, copy.len);
	copy.pin = pin_holding(driver_tag(), copy.host, copy.len);
	REQUIRE(copy.pin->is_portable || copy.pin->context == queue->context,
		"the host buffer is pinned in another context only");
	return queue_start(queue, copy) ? SUCCESS : UNKNOWN;
}

EXPORT int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t len, void *stream)
{
	ENTER();
	return start_copy(stream, (struct copy){.address = to,
						.host = (uint8_t *)from,
						.len = len,
						.to_device = true});
}

EXPORT int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t len, void *stream)
{
	ENTER();
	return start_copy(stream, (struct copy){.address = from, .host = to, .len = len});
}

/* These two wait for no stream, and so see the memory as a kernel launched now would. */
EXPORT int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t len)
{
	ENTER();
	require_may_wait();
	if (len)
		memcpy(block_bytes(current_block(to, len), to), from, len);
	return SUCCESS;
}

EXPORT int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t len)
{
	ENTER();
	require_may_wait();
	if (len)
		memcpy(to, block_bytes(current_block(from, len), from), len);
	return SUCCESS;
}
