#include "system/descriptor.h"

#include <poll.h>

#include "core/report.h"

static int next_fd;

void descriptors_reset(void)
{
	next_fd = 1000;
}

int descriptor_open(struct descriptor *descriptor, const struct descriptor_type *type)
{
	*descriptor = (struct descriptor){.type = type, .owner = running, .fd = next_fd++};
	list_append(&running->descriptors, &descriptor->node);
	return descriptor->fd;
}

void descriptor_close(struct descriptor *descriptor)
{
	CHECK(!descriptor->watch, "fd %d is closed while it is watched", descriptor->fd);
	list_remove(&descriptor->node);
	descriptor->type->release(descriptor);
	descriptor->owner = NULL;
}

void descriptors_reclaim(struct process *process)
{
	list_each (node, &process->descriptors) {
		struct descriptor *descriptor = container_of(node, struct descriptor, node);
		descriptor->watch = NULL;
		descriptor_close(descriptor);
	}
}

struct descriptor *descriptor_find(int fd)
{
	list_each (node, &running->descriptors) {
		struct descriptor *descriptor = container_of(node, struct descriptor, node);
		if (descriptor->fd == fd)
			return descriptor;
	}
	report_failure("host %u uses fd %d, which it does not have open", running->host, fd);
}

short descriptor_ready(const struct descriptor *descriptor)
{
	if (!descriptor->watch)
		return 0;
	return (short)(descriptor->type->events(descriptor) &
		       (descriptor->watch->events | POLLERR | POLLHUP));
}

void descriptor_signal(struct descriptor *descriptor)
{
	if (descriptor->wakes_host && descriptor_ready(descriptor))
		process_wake(descriptor->owner);
}
