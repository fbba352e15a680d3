#include "mem/flushes.h"

#include <time.h>

#include "runtime/backoff.h"
#include "runtime/error.h"
#include "runtime/log.h"

/* The first read also connects the rail to itself. */
#define FIRST_READ_TIMEOUT (250 * MILLISECOND)
/* PCIe's default completion timeout. A write that stayed on the bus for longer would fail the reads
 * behind it, which is fatal to the host. */
#define MAX_TIME_ON_BUS (50 * MILLISECOND)
/* How long a rail is not read after a failure. */
#define MIN_BACKOFF SECOND
#define MAX_BACKOFF (16 * SECOND)

static struct flush_target *target_at(struct list *in_device)
{
	return container_of(in_device, struct flush_target, in_device);
}

static bool try_read(const struct mr *mr, uint64_t timeout, const struct settings *settings)
{
	struct rail *rail = mr->rail;
	if (rail->failed_flushes > 0 && clock_now() < rail->next_flush_at)
		return false;
	if (rail->ops->flush(mr, timeout) == 0) {
		rail->failed_flushes = 0;
		return true;
	}
	log_line(settings, LOG_WARN, "rail %u: %s", rail->index, error_text());
	rail->next_flush_at =
		clock_now() + backoff(MIN_BACKOFF, MAX_BACKOFF, rail->failed_flushes++);
	return false;
}

void flush_target_add(struct list *targets, struct flush_target *target, const struct mr *mr,
		      const struct settings *settings)
{
	*target = (struct flush_target){.mr = mr, .completions = mr->rail->completions};
	list_init(&target->in_device);
	list_init(&target->spares);
	if (!mr->needs_flush)
		return;
	struct flush_target *first = NULL;
	list_each (node, targets)
		if (target_at(node)->mr->rail == mr->rail)
			first = target_at(node);
	if (first)
		list_append(&first->spares, &target->spares);
	else
		list_append(targets, &target->in_device);
	if (!first || mr->rail->failed_flushes > 0)
		try_read(mr, FIRST_READ_TIMEOUT, settings);
}

void flush_target_remove(struct flush_target *target)
{
	if (list_linked(&target->in_device) && !list_empty(&target->spares)) {
		struct flush_target *spare =
			list_first(&target->spares, struct flush_target, spares);
		spare->completions = target->completions;
		list_append(&target->in_device, &spare->in_device);
	}
	list_remove(&target->in_device);
	list_remove(&target->spares);
}

/* A rail whose count of completions has not grown is left out. So a NIC that has failed delays only
 * the syncs around the end of its links, and its peers can go on using other rails. */
void flush_device(struct flush *flush, struct list *targets, const struct settings *settings)
{
	list_each (node, targets) {
		struct flush_target *target = target_at(node);
		struct rail *rail = target->mr->rail;
		if (target->completions == rail->completions)
			continue;
		target->completions = rail->completions;
		if (flush->wait_until)
			continue; /* the wait covers every rail */
		uint64_t start = clock_now();
		if (!try_read(target->mr, MAX_TIME_ON_BUS, settings))
			flush->wait_until = start + MAX_TIME_ON_BUS;
	}
}

void flush_finish(const struct flush *flush)
{
	for (uint64_t now; flush->wait_until && (now = clock_now()) < flush->wait_until;)
		nanosleep(&(struct timespec){.tv_nsec = (long)(flush->wait_until - now)}, NULL);
}
