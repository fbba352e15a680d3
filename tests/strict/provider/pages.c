#include "pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* To detect unmapping, one page of the range is locked as a mark. A new mapping at the same address
 * lacks the lock. */
struct pages {
	struct list node; /* linked only if there is a mark */
	uint8_t *mark;	  /* or NULL */
	bool was_unmapped;
	size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list marked = {&marked, &marked};
static size_t pinned;

static struct pages *pages_of(struct list *node)
{
	return container_of(node, struct pages, node);
}

static bool is_locked(void *page)
{
	return msync(page, 1, MS_ASYNC | MS_INVALIDATE) < 0 && errno == EBUSY;
}

/* The sanitizers replace mlock and munlock with no-ops, so this makes the system calls directly. */
static void set_mark(struct pages *pages, uint8_t *page)
{
	if (!is_locked(page))
		list_each (node, &marked)
			pages_of(node)->was_unmapped |= pages_of(node)->mark == page;
	if (syscall(SYS_mlock2, page, 1, MLOCK_ONFAULT) < 0)
		return;
	pages->mark = page;
	list_append(&marked, &pages->node);
}

static void clear_mark(struct pages *pages)
{
	list_remove(&pages->node);
	list_each (node, &marked)
		if (pages_of(node)->mark == pages->mark)
			return;
	syscall(SYS_munlock, pages->mark, 1);
}

static bool exceeds_limit(size_t size)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
	       size > limit.rlim_cur;
}

int pages_pin(const struct knobs *knobs, void *base, size_t len, struct pages **made)
{
	size_t page_size = (size_t)getpagesize(), lead = (uintptr_t)base % page_size;
	uint8_t *first = (uint8_t *)base - lead;
	if (msync(first, lead + len, MS_ASYNC) < 0)
		return -FI_EFAULT;
	size_t size = (lead + len + page_size - 1) / page_size * page_size;
	pthread_mutex_lock(&lock);
	bool refused = knobs->obeys_memlock && exceeds_limit(pinned + size);
	if (!refused) {
		pinned += size;
		*made = duplicate(&(struct pages){.size = size}, sizeof **made);
		if (knobs->watches_mappings)
			set_mark(*made, first);
	}
	pthread_mutex_unlock(&lock);
	return refused ? -FI_ENOMEM : 0;
}

void pages_unpin(struct pages *pages)
{
	pthread_mutex_lock(&lock);
	pinned -= pages->size;
	if (pages->mark)
		clear_mark(pages);
	pthread_mutex_unlock(&lock);
	free(pages);
}

bool pages_were_unmapped(const struct pages *pages)
{
	return pages->mark && (pages->was_unmapped || !is_locked(pages->mark));
}
