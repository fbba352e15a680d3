#include "system/process.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "core/config.h"
#include "core/report.h"
#include "core/rng.h"

enum {
	FIRST_ADDRESS = 10 << 24 | 1
};

struct process *running;

void process_start(struct process *process, unsigned host, void (*turn)(struct process *process))
{
	*process = (struct process){.host = host, .turn = turn};
	list_init(&process->blocks);
	list_init(&process->descriptors);
}

bool process_is_stalled(const struct process *process)
{
	return clock_now() < process->stalled_until;
}

static void on_wake_up(struct timer *event)
{
	struct process *process = container_of(event, struct process, wake_up);
	if (process->ended)
		return;
	if (process_is_stalled(process))
		schedule_work(event, process->stalled_until, on_wake_up);
	else
		process->turn(process);
}

void process_wake(struct process *process)
{
	if (!timer_running(&process->wake_up))
		schedule_work(&process->wake_up, clock_now() + 1 + rng_scaled(config.turn_delay),
			      on_wake_up);
}

void process_exit(struct process *process)
{
	CHECK(list_empty(&process->descriptors), "host %u has leaked an fd", process->host);
	CHECK(list_empty(&process->blocks), "host %u has leaked memory", process->host);
	process_kill(process);
}

void process_kill(struct process *process)
{
	process->ended = true;
	schedule_timer(&process->timer, NEVER, NULL);
	descriptors_reclaim(process);
	heap_reclaim(process);
}

bool process_is_denied(const char *what)
{
	if (clock_now() >= running->short_until || !rng_percent(running->shortage_chance))
		return false;
	TRACE("host %u is denied: %s", running->host, what);
	tally("denied", what);
	return true;
}

union ip host_address(unsigned host, uint16_t port)
{
	union ip address = {0};
	address.v4.sin_family = AF_INET;
	address.v4.sin_addr.s_addr = htonl(FIRST_ADDRESS + hardware.machine[host]);
	ip_set_port(&address, (uint16_t)(host * PORTS_PER_HOST + port));
	return address;
}

unsigned host_at(const union ip *address)
{
	unsigned host = ip_port(address) / PORTS_PER_HOST;
	unsigned machine = ntohl(address->v4.sin_addr.s_addr) - FIRST_ADDRESS;
	CHECK(host < config.hosts && machine == hardware.machine[host],
	      "the library names a host that it was never told of");
	return host;
}

/* ---- File descriptors ---- */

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

/* ---- The allocator behind runtime/heap.h ---- */

/* New and freed blocks are filled with JUNK, so that a use before initialisation or after free
 * fails, and fails alike in each run. Only frames and copies exceed MAX_JUNK, and filling those
 * would take most of the time. */
enum {
	JUNK = 0xa5,
	MAX_JUNK = 4096,
};

struct block {
	struct list node;
	struct process *owner;
	size_t size;
	_Alignas(max_align_t) uint8_t bytes[];
};

void *heap_alloc(size_t size)
{
	if (process_is_denied("memory"))
		return NULL;
	struct block *block = malloc(sizeof *block + size);
	CHECK(block, "the real heap has no %zu bytes", size);
	block->owner = running;
	block->size = size;
	list_append(&running->blocks, &block->node);
	return memset(block->bytes, JUNK, min_u64(size, MAX_JUNK));
}

void *heap_alloc_zeroed(size_t size)
{
	void *bytes = heap_alloc(size);
	return bytes ? memset(bytes, 0, size) : NULL;
}

/* Always moves the block. */
void *heap_resize(void *block, size_t size)
{
	void *moved = heap_alloc(size);
	if (moved && block) {
		memcpy(moved, block, min_u64(size, container_of(block, struct block, bytes)->size));
		heap_free(block);
	}
	return moved;
}

void heap_free(void *block)
{
	if (!block)
		return;
	struct block *whole = container_of(block, struct block, bytes);
	CHECK(whole->owner == running, "a block is freed twice, or by another runtime");
	list_remove(&whole->node);
	memset(whole, JUNK, sizeof *whole + min_u64(whole->size, MAX_JUNK));
	/* Keeps the compiler from dropping the fill. */
	__asm__ volatile("" : : "r"(whole) : "memory");
	free(whole);
}

void heap_release(void *block, size_t size)
{
	CHECK(size == container_of(block, struct block, bytes)->size, "a block has another size");
	heap_free(block);
}

void heap_reclaim(struct process *process)
{
	list_each (node, &process->blocks)
		free(container_of(node, struct block, node));
	list_init(&process->blocks);
}
