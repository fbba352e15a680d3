#include "rail/fabric/endpoint.h"

#include <rdma/fi_errno.h>

#include "rail/fabric/memory.h"
#include "rail/fabric/packets.h"
#include "runtime/log.h"

#define ERRORS_EVERY (10 * MILLISECOND)

/* The oldest headers lack these. */
enum {
	OPTION_CUDA_API_PERMITTED = 10,
	OPTION_MAX_MSG_SIZE = 12,
	OPTION_MAX_RMA_SIZE = 14
};

static size_t size_limit(const struct fabric *fabric, int option)
{
	size_t size = 0;
	bool told = fi_getopt(&fabric->ep->fid, FI_OPT_ENDPOINT, option, &size,
			      &(size_t){sizeof size}) == 0;
	return told ? size : fabric->info->ep_attr->max_msg_size;
}

/* A library that is too old to say is too old to write with the NIC. */
static bool emulates(const struct fabric *fabric, int option)
{
	bool answer = true;
	if (option)
		fi_getopt(&fabric->ep->fid, FI_OPT_ENDPOINT, option, &answer,
			  &(size_t){sizeof answer});
	return option && answer;
}

static int learn_limits(struct fabric *fabric)
{
	const struct provider *provider = fabric->provider;
	if (emulates(fabric, provider->emulates_read_option) ||
	    emulates(fabric, provider->emulates_write_option)) {
		log_line(&fabric->loop->settings, LOG_INFO,
			 "emulating transfers: %s does not both read and write by itself",
			 fabric->info->domain_attr->name);
		fabric->caps.max_piece = 0;
	}
	fabric->queue.size = provider->queues_are_elastic ? SIZE_MAX : fabric->info->tx_attr->size;
	return fabric_learn_limits(fabric, size_limit(fabric, OPTION_MAX_MSG_SIZE),
				   size_limit(fabric, OPTION_MAX_RMA_SIZE));
}

static int bind_event_queue(struct fabric *fabric)
{
	struct fid_eq *eq = fabric->eq;
	int rc = eq ? 0 : fi_eq_open(fabric->fabric, &(struct fi_eq_attr){0}, &eq, NULL);
	if (rc < 0)
		return rc;
	fabric->eq = eq;
	return fi_ep_bind(fabric->ep, &eq->fid, 0);
}

/* What they mean for a link shows in its posts, or in its silence. */
static void log_errors(struct fabric *fabric)
{
	struct fi_eq_err_entry error = {0};
	fabric->eq_due = fabric->loop->now + ERRORS_EVERY;
	for (; fi_eq_readerr(fabric->eq, &error, 0) > 0; error = (struct fi_eq_err_entry){0})
		log_line(&fabric->loop->settings, LOG_WARN, "rail %u: %s", fabric->rail.index,
			 fi_strerror(error.err));
}

/* Or the provider may copy device memory with the CPUs, so that a post waits for the peer's; and
 * efa would fail each post from CUDA memory that was mapped piece by piece. */
static void leave_devices_to_the_nic(struct fabric *fabric)
{
	struct fid *ep = &fabric->ep->fid;
	fi_setopt(ep, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &(int){FI_HMEM_P2P_REQUIRED},
		  sizeof(int));
	fi_setopt(ep, FI_OPT_ENDPOINT, OPTION_CUDA_API_PERMITTED, &(bool){false}, sizeof(bool));
}

static int enable(struct fabric *fabric, struct fi_info *info)
{
	int rc = fi_endpoint(fabric->domain, info, &fabric->ep, NULL);
	if (rc < 0)
		fabric->ep = NULL;
	if (rc == 0)
		rc = fi_ep_bind(fabric->ep, &fabric->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(fabric->ep, &fabric->av->fid, 0);
	if (rc == 0 && fabric->provider->needs_event_queue)
		rc = bind_event_queue(fabric);
	if (rc == 0 && fabric->caps.reaches_devices)
		leave_devices_to_the_nic(fabric);
	if (rc == 0)
		rc = fi_enable(fabric->ep);
	return rc < 0 ? fabric_fail(rc, "open an endpoint") : 0;
}

static int post_receives(struct fabric *fabric)
{
	fabric->cq_claimed =
		min_u64(min_u64(SHARED_RECEIVES, fabric->info->rx_attr->size), fabric->cq_size / 2);
	return packets_post_receives(fabric, NULL, fabric->cq_claimed);
}

int endpoint_open(struct fabric *fabric, struct fi_info *info)
{
	int rc = enable(fabric, info);
	if (rc == 0)
		rc = learn_limits(fabric);
	if (rc == 0)
		rc = fabric_read_name(fabric, &fabric->ep->fid);
	if (rc == 0 && fabric->provider->uses_sockets)
		rc = tcp_guard_start(&fabric->tcp_guard, &fabric->rail.name,
				     provider_min_request_size(fabric->provider));
	if (rc == 0)
		rc = post_receives(fabric);
	if (rc == 0)
		neighbours_join(fabric);
	else
		endpoint_close(fabric);
	return rc;
}

void endpoint_close(struct fabric *fabric)
{
	if (!fabric->ep)
		return;
	/* The provider frees a connection that has made no request only when it sees it end. */
	for (unsigned left = tcp_guard_stop(&fabric->tcp_guard); left > 0; left--)
		fi_cq_read(fabric->cq, NULL, 0);
	registrations_close_bound(fabric);
	CLOSE_IF_OPEN(fabric->ep);
	fabric->queue.size = fabric->queue.posts;
}

/* The provider accepts as it reads the completion queue, which cannot be left alone. So while it
 * has no fd to accept with, that queue's fd is never quiet, and the rail naps instead. */
static void guard(struct fabric *fabric)
{
	struct loop *loop = fabric->loop;
	if (!tcp_guard_admit(&fabric->tcp_guard) && loop->now >= fabric->paused_until) {
		fabric->paused_until = loop->now + GUARD_PAUSE;
		loop_unwatch(loop, &fabric->cq_watch);
		fabric->rail.events->out_of_fds(fabric->rail.owner);
	}
	if (!fabric->caps.is_polled && !fabric->cq_watch.slot && loop->now >= fabric->paused_until)
		loop_watch(loop, &fabric->cq_watch);
	errno = 0; /* 1.17 takes a stale EAGAIN for the result of reading a socket that has ended */
}

bool endpoint_poll(struct fabric *fabric)
{
	if (fabric->eq && fabric->loop->now >= fabric->eq_due)
		log_errors(fabric);
	if (fabric->tcp_guard.listener < 0)
		return false;
	bool swept = tcp_guard_sweep(&fabric->tcp_guard);
	guard(fabric);
	return swept;
}

bool endpoint_arm(struct fabric *fabric)
{
	if (fabric->tcp_guard.listener >= 0)
		tcp_guard_admit(&fabric->tcp_guard);
	return !fabric->tcp_guard.sweep_due || !fabric->cq_watch.slot;
}
