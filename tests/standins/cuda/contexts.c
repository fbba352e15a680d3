/* Contexts, and each thread's stack of them. */
#include "driver.h"

enum {
	MAX_CONTEXTS = 16,
	MAX_STACK_DEPTH = 16,
	SYNC_MEMOPS_FLAG = 0x80,
};

/* The primary contexts come first. */
static struct context contexts[MAX_CONTEXTS];
/* cuCtxSetCurrent sets stack[0] without a push. */
static _Thread_local struct context *stack[MAX_STACK_DEPTH];

static struct context **top(void)
{
	return &stack[*contexts_pushed()];
}

struct context *context_current(void)
{
	REQUIRE(*top(), "no context is current on this thread");
	REQUIRE((*top())->users, "the current context has been destroyed");
	return *top();
}

static struct context *context_named(const void *handle)
{
	for (int i = 0; i < MAX_CONTEXTS; i++)
		if (handle == &contexts[i] && contexts[i].users)
			return &contexts[i];
	standin_violation("%p is no live context", handle);
}

static struct context *retain(struct context *context, int device)
{
	context->device = device;
	context->users++;
	resource_count(RESOURCE_CONTEXT, 1);
	return context;
}

static void release(struct context *context)
{
	REQUIRE(context->users, "the context is released more often than it was retained");
	resource_count(RESOURCE_CONTEXT, -1);
	if (--context->users)
		return;
	for (const struct queue *queue = queues(); queue; queue = queue->next)
		REQUIRE(queue->context != context, "a stream would outlive its context");
	REQUIRE(!pin_of_context(context), "a pinned buffer would outlive its context");
	for (struct block *block; (block = block_of_context(context));)
		block_free(block);
	*context = (struct context){0};
}

static void push(struct context *context)
{
	REQUIRE(++*contexts_pushed() < MAX_STACK_DEPTH, "contexts are pushed and never popped");
	*top() = context;
}

static void pop(void)
{
	if (*contexts_pushed()) {
		--*contexts_pushed();
		return;
	}
	REQUIRE(*top(), "there is no context to pop");
	require_application();
	*top() = NULL;
}

EXPORT int cuDevicePrimaryCtxRetain(void **context, int device)
{
	ENTER();
	int error = early_error_for(device);
	if (!error)
		*context = retain(&contexts[device], device);
	return error;
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int device)
{
	ENTER();
	REQUIRE(device >= 0 && device < DEVICES, "%d is no device", device);
	release(&contexts[device]);
	return SUCCESS;
}

EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
	ENTER();
	int error = early_error_for(device);
	if (error)
		return error;
	*flags = contexts[device].flags;
	*active = contexts[device].users > 0;
	return SUCCESS;
}

EXPORT int cuCtxCreate_v2(void **made, unsigned flags, int device)
{
	ENTER();
	require_application();
	int error = early_error_for(device);
	for (int i = DEVICES; !error && i < MAX_CONTEXTS; i++) {
		if (contexts[i].users)
			continue;
		contexts[i].flags = flags;
		push(retain(&contexts[i], device));
		*made = &contexts[i];
		return SUCCESS;
	}
	return error ? error : OUT_OF_MEMORY;
}

EXPORT int cuCtxDestroy_v2(void *handle)
{
	ENTER();
	struct context *context = context_named(handle);
	require_application();
	REQUIRE(context - contexts >= DEVICES, "a primary context is released, not destroyed");
	if (*top() == context)
		pop();
	release(context);
	return SUCCESS;
}

EXPORT int cuCtxPushCurrent_v2(void *context)
{
	ENTER();
	int error = early_error();
	if (!error)
		push(context_named(context));
	return error;
}

EXPORT int cuCtxPopCurrent_v2(void **context)
{
	ENTER();
	if (context)
		*context = *top();
	pop();
	return SUCCESS;
}

EXPORT int cuCtxSetCurrent(void *context)
{
	ENTER();
	require_application();
	if (context)
		*top() = context_named(context);
	else if (*top())
		pop();
	return SUCCESS;
}

EXPORT int cuCtxGetCurrent(void **context)
{
	ENTER();
	int error = early_error();
	if (!error)
		*context = *top();
	return error;
}

EXPORT int cuCtxGetFlags(unsigned *flags)
{
	ENTER();
	int error = early_error();
	if (!error)
		*flags = context_current()->flags;
	return error;
}

EXPORT int cuCtxSetFlags(unsigned flags)
{
	ENTER();
	struct context *context = context_current();
	int error = early_error();
	if (error)
		return error;
	if (context->flags & ~flags)
		require_application();
	context->flags = flags;
	context->syncs_memops = flags & SYNC_MEMOPS_FLAG;
	return SUCCESS;
}
