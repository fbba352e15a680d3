#include "rail/local/naps.h"

#include <sys/eventfd.h>

void link_rouse(struct local_link *link)
{
	struct local *local = local_of(link->link.rail);
	if (list_linked(&link->node))
		return;
	if (link->state == LOCAL_UP)
		atomic_store_explicit(&link->out.memory->nap, 0, memory_order_relaxed);
	link->busy_at = local->loop->now;
	list_append(&local->awake, &link->node);
	loop_wake_host(local->loop);
}

/* ThreadSanitizer refuses to compile a fence, and could not see into the other process anyway. */
static void full_fence(void)
{
#ifdef __SANITIZE_THREAD__
	__sync_synchronize();
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

void link_nap(struct local_link *link, uint64_t reasons)
{
	link->naps += NAP_ONE;
	atomic_store_explicit(&link->out.memory->nap, link->naps | reasons, memory_order_relaxed);
	full_fence();
	list_remove(&link->node);
}

void link_ring_bell(struct local_link *link, uint64_t news)
{
	full_fence();
	uint64_t nap = atomic_load_explicit(&link->in.memory->nap, memory_order_relaxed);
	if (!(nap & news) || nap == link->rung_for)
		return;
	link->rung_for = nap;
	eventfd_write(link->far.bell_fd, 1);
}

RARE void link_fail(struct local_link *link, int status)
{
	if (link->state >= LOCAL_FAILED)
		return;
	link->state = LOCAL_FAILED;
	link->status = status;
	link_rouse(link);
}
