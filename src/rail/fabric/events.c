#include "rail/fabric/events.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdalign.h>

#include "rail/fabric/progress.h"

/* Reading the event queue on every turn would cost up to a quarter of a round trip. */
#define EVENTS_EVERY (500 * MICROSECOND)

enum {
	BURST = 64,
	MAX_TOKEN = 256
};

static void handle_request(struct fabric *fabric, const struct fi_eq_cm_entry *entry, size_t len)
{
	struct connection_request asked = {
		.request.request = {.rail = &fabric->rail, .token = entry->data, .len = len},
		.info = entry->info,
	};
	tcp_guard_count_request(&fabric->tcp_guard);
	fabric->rail.events->requested(fabric->rail.owner, &asked.request.request);
	/* An endpoint takes the request over, and verbs has destroyed the two together. */
	if (!asked.request.accepted && (!asked.has_endpoint || fabric->provider->uses_sockets))
		fi_reject(fabric->listener, entry->info->handle, NULL, 0);
	fi_freeinfo(entry->info);
}

static void handle_event(struct fabric *fabric, uint32_t event, const struct fi_eq_cm_entry *entry,
			 size_t len)
{
	if (event == FI_CONNREQ) {
		handle_request(fabric, entry, len);
		return;
	}
	struct fabric_link *link = entry->fid->context;
	if (event == FI_CONNECTED && link->state == LINK_OPEN)
		link->link.events->up(link->link.owner, entry->data, len);
	else if (event == FI_SHUTDOWN)
		link_break(link, -ECONNRESET);
}

static void handle_error(struct fabric *fabric)
{
	uint8_t refusal[MAX_TOKEN];
	struct fi_eq_err_entry error = {.err_data = refusal, .err_data_size = sizeof refusal};
	if (fi_eq_readerr(fabric->eq, &error, 0) > 0 && error.fid &&
	    error.fid->fclass == FI_CLASS_EP)
		link_break(error.fid->context, fabric_status(-error.err));
}

/* Whether the provider may work on its connections now. */
static bool may_read_events(struct fabric *fabric)
{
	if (timer_running(&fabric->eq_pause))
		return false;
	if (tcp_guard_admit(&fabric->tcp_guard)) {
		/* 1.17 takes a stale EAGAIN for the result of reading a socket that has ended. */
		errno = 0;
		return true;
	}
	loop_unwatch(fabric->loop, &fabric->eq_watch);
	loop_timer(fabric->loop, &fabric->eq_pause, GUARD_PAUSE);
	fabric->rail.events->out_of_fds(fabric->rail.owner);
	return false;
}

static bool read_event(struct fabric *fabric)
{
	alignas(struct fi_eq_cm_entry) uint8_t bytes[sizeof(struct fi_eq_cm_entry) + MAX_TOKEN];
	const struct fi_eq_cm_entry *entry = (const void *)bytes;
	uint32_t event;
	errno = 0;
	ssize_t len = fi_eq_read(fabric->eq, &event, bytes, sizeof bytes, 0);
	if (len == -FI_EAVAIL)
		handle_error(fabric);
	else if (len >= (ssize_t)sizeof *entry)
		handle_event(fabric, event, entry, (size_t)len - sizeof *entry);
	else if (tcp_guard_sweep(&fabric->tcp_guard))
		return true; /* the provider has sockets to close */
	return len > 0 || len == -FI_EAVAIL;
}

bool eq_read(struct fabric *fabric)
{
	int count = 0;
	while (count < BURST && may_read_events(fabric) && read_event(fabric))
		count++;
	fabric->eq_due = count > 0 ? 0 : fabric->loop->now + EVENTS_EVERY;
	fabric->eq_armed = false;
	return count > 0;
}

/* Even a starved provider must get to close the connections that have ended, which frees fds. */
static void on_pause_over(struct timer *timer)
{
	struct fabric *fabric = container_of(timer, struct fabric, eq_pause);
	int count = 0;
	do
		tcp_guard_admit(&fabric->tcp_guard);
	while (read_event(fabric) && ++count < BURST);
	fabric->eq_due = 0;
	if (loop_watch(fabric->loop, &fabric->eq_watch) < 0)
		loop_timer(fabric->loop, &fabric->eq_pause, GUARD_PAUSE);
}

bool eq_poll(struct fabric *fabric)
{
	return fabric->loop->now >= fabric->eq_due && eq_read(fabric);
}

bool eq_arm(struct fabric *fabric)
{
	if (fabric->eq_due == 0)
		return false;
	if (fabric->eq_armed || !may_read_events(fabric))
		return true;
	fabric->eq_armed = progress_may_wait(fabric, &fabric->eq->fid);
	if (!fabric->eq_armed)
		fabric->eq_due = 0;
	return fabric->eq_armed;
}

static void on_ready(struct watch *watch, short events)
{
	(void)events;
	container_of(watch, struct fabric, eq_watch)->eq_due = 0;
}

int eq_open(struct fabric *fabric)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
	timer_init(&fabric->eq_pause, on_pause_over);
	fabric->eq_watch.ready = on_ready;
	int rc = fi_eq_open(fabric->fabric, &attr, &fabric->eq, NULL);
	if (rc == 0)
		return progress_watch(fabric, &fabric->eq->fid, &fabric->eq_watch);
	fabric->eq = NULL;
	return fabric_fail(rc, "open an event queue");
}

void eq_stop(struct fabric *fabric)
{
	loop_timer_stop(fabric->loop, &fabric->eq_pause);
	loop_unwatch(fabric->loop, &fabric->eq_watch);
}
