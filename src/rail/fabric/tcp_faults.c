#include "rail/fabric/tcp_faults.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define STALL_CHECK_INTERVAL (100 * MILLISECOND)

enum {
	TRAILER_OFFSETS = 1 << 14, /* more than a link has reads in flight */
	/* MADV_POPULATE_READ and MADV_POPULATE_WRITE, from Linux 5.14. */
	POPULATE_READ = 22,
	POPULATE_WRITE = 23,
};

static uint8_t trailers[TRAILER_OFFSETS + TRAILER_SIZE];

/* The table is part of the wire format. */
static void fill_trailers(void)
{
	uint32_t state = 1;
	for (size_t i = 0; i < sizeof trailers; i++) {
		state = state * 1664525 + 1013904223;
		trailers[i] = (uint8_t)(state >> 24);
	}
}

int tcp_faults_open(struct fabric *fabric)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, fill_trailers);
	struct fid_mr *mr;
	int rc = fi_mr_reg(fabric->domain, trailers, sizeof trailers, FI_REMOTE_READ, 0,
			   TRAILER_RKEY, 0, &mr, NULL);
	if (rc < 0)
		return fabric_fail(rc, "register memory");
	fabric->trailer_mr = mr;
	return 0;
}

/* ---- This side's memory ---- */

/* Faults the pages in, without a signal if that fails. Returns true if the kernel cannot tell. */
static bool can_access(void *addr, size_t len, bool to_write)
{
	size_t skew = (uintptr_t)addr % (size_t)getpagesize();
	return madvise(address_plus(addr, -skew), len + skew,
		       to_write ? POPULATE_WRITE : POPULATE_READ) == 0 ||
	       (errno != EFAULT && errno != EHWPOISON);
}

/* Truncation removes the end of a mapping, so the last byte stands for the rest. */
bool tcp_faults_is_mapped(const struct rma_request *request)
{
	return can_access(address_plus(request->local, request->len - 1), 1, !request->is_write);
}

/* ---- Trailers ---- */

static uint64_t bytes_received(struct fabric_link *link)
{
	struct link_progress progress = {0};
	link_ops(&link->link)->progress(&link->link, &progress);
	return progress.received;
}

static void on_trailer_read(struct post *post, size_t received)
{
	(void)received;
	fabric_link_of(post->link)->faults.is_testing = false;
}

static void on_stall_check(struct timer *timer)
{
	struct fabric_link *link = container_of(timer, struct fabric_link, faults.timer);
	struct link_faults *faults = &link->faults;
	if (link->reads == 0 || link->failure)
		return;
	loop_timer(fabric_of(link->link.rail)->loop, timer, STALL_CHECK_INTERVAL);
	if (faults->is_testing) {
		faults->is_suspect = !faults->has_read && bytes_received(link) > faults->received;
	} else if (!faults->has_read) {
		faults->received = bytes_received(link);
		faults->test =
			(struct rma_request){.post.done = on_trailer_read, .is_checked = true};
		faults->is_testing = tcp_faults_post_rma(&link->link, &faults->test, false) == 0;
	}
	faults->has_read = false;
}

int tcp_faults_post_rma(struct link *link, struct rma_request *request, bool more)
{
	struct link_faults *faults = &fabric_link_of(link)->faults;
	request->trailer.is_read = request->is_checked && !request->is_write;
	if (request->trailer.is_read) {
		request->trailer.offset = (uint16_t)(faults->next_offset++ % TRAILER_OFFSETS);
		memset(request->trailer.bytes, 0, TRAILER_SIZE);
		if (!timer_running(&faults->timer)) {
			timer_init(&faults->timer, on_stall_check);
			loop_timer(fabric_of(link->rail)->loop, &faults->timer,
				   STALL_CHECK_INTERVAL);
		}
	}
	return post_rma(link, request, more);
}

NOINLINE int tcp_faults_check(struct fabric_link *link, struct rma_request *request, int status)
{
	struct link_faults *faults = &link->faults;
	bool is_gone_here = status == -EFAULT;
	if (status == 0 && request->trailer.is_read && !link->is_corrupt &&
	    memcmp(request->trailer.bytes, trailers + request->trailer.offset, TRAILER_SIZE) != 0)
		status = -EFAULT;
	request->has_faulted = status == -EFAULT && !link->is_corrupt;
	link->is_corrupt |= status == -EFAULT;
	if (request->is_write)
		return status;
	/* The buffer may hold bytes of the target's other messages. */
	if ((link->is_corrupt || (status < 0 && faults->is_suspect)) && !is_gone_here &&
	    request->len > 0 && can_access(request->local, request->len, true))
		memset(request->local, 0, request->len);
	faults->has_read = true;
	faults->is_suspect &= status < 0;
	return status;
}
