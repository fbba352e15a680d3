#include "mem/flushes.h"

#include <time.h>

#include "runtime/error.h"
#include "runtime/log.h"

/* The first read also connects the rail to itself. */
#define FIRST_READ_TIMEOUT (2 * SECOND)
/* PCIe's default completion timeout. A write that stayed on the bus for longer would fail the reads
 * behind it, which is fatal to the host. */
#define MAX_TIME_ON_BUS (50 * MILLISECOND)

static struct flush_target *target_at(struct list *in_device)
{
	return container_of(in_device, struct flush_target, in_device);
}

int flush_target_add(struct list *targets, struct flush_target *target, const struct mr *mr)
{
	*target = (struct flush_target){.mr = mr, .completions = mr->rail->completions};
	list_init(&target->in_device);
	list_init(&target->spares);
	if (!mr->needs_flush)
		return 0;
	list_each (node, targets) {
		if (target_at(node)->mr->rail == mr->rail) {
			list_append(&target_at(node)->spares, &target->spares);
			return 0;
		}
	}
	int rc = mr->rail->ops->flush(mr, FIRST_READ_TIMEOUT);
	if (rc == 0)
		list_append(targets, &target->in_device);
	return rc;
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

static void let_writes_land(void)
{
	struct timespec left = {.tv_nsec = MAX_TIME_ON_BUS};
	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

/* Only a completion, of a read or of the probe behind a write, reveals that a NIC has written. So a
 * NIC that has failed is read at most once, and its peers can go on using other rails. */
void flush_all(struct list *targets, const struct settings *settings)
{
	list_each (node, targets) {
		struct flush_target *target = target_at(node);
		struct rail *rail = target->mr->rail;
		if (target->completions == rail->completions)
			continue;
		target->completions = rail->completions;
		if (rail->ops->flush(target->mr, MAX_TIME_ON_BUS) == 0)
			continue;
		log_line(settings, LOG_WARN, "rail %u: %s", rail->index, error_text());
		let_writes_land();
	}
}
