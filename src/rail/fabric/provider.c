#include "rail/fabric/provider.h"

#include <limits.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "rail/fabric/abi.h"
#include "runtime/error.h"
#include "wire/datagram.h"
#include "wire/frame.h"

#define SHM_INJECT_SIZE (4 * KIB)

/* Frames are copied through packets. A link needs one receive, since its callback replaces it. */
#define PACKETS_OF(size) .max_frame = (size), .receives = 1
/* rxm sends up to 16 KiB eagerly. A larger send to a peer that dies would never complete. */
#define DATAGRAMS PACKETS_OF(16 * KIB - DATAGRAM_PREFIX_SIZE), .reorders = true
/* The NIC moves the data, so native RMA beats a frame even for a small segment. */
#define RDMA(confirmation)                                                                         \
	.max_piece = MIB, .min_native = 4 * KIB, .base_window = 4 * MIB,                           \
	.max_posts_in_flight = 256, .delivery = (confirmation), .pins = true
#define ONLY_MESSAGES .caps = {PACKETS_OF(FRAME_SMALL), .reorders = true}, .follows_control = true
#define ONLY_DATAGRAMS .connectionless = true, .caps = {DATAGRAMS}, .follows_control = true

/* libfabric cannot cancel a post on an FI_EP_RDM endpoint. So a connectionless row has RMA only if
 * the NIC completes each post without the peer's process, and closing an MR ends the peer's access.
 * Otherwise fabrt could not give a buffer back to the application. */
static const struct provider providers[] = {
	{
		.name = "efa",
		.connectionless = true,
		.automatic = true,
		/* A frame fits in one efa packet. If the sender of a longer message died, the
		 * receive that the message had matched would never complete. Unlike efa-direct,
		 * efa offers FI_DELIVERY_COMPLETE. */
		.caps = {PACKETS_OF(FRAME_SMALL), .reorders = true, RDMA(CONFIRMED_BY_COMPLETION)},
		/* RMA to a newly inserted address waits for efa's handshake, which a peer does not
		 * repeat if its address is removed and inserted again. */
		.addresses_kept = UINT_MAX,
		.sends_own_packets = true,
		.tx_size_variable = "FI_EFA_TX_QUEUE_SIZE",
		/* efa pins a buffer of about 9 KB for each slot, on each of up to 32 NICs. */
		.max_queue_size = 1024,
		.wait_fd_stays_ready = true,
		.needs_event_queue = true,
		/* FI_REMOTE_COMM without FI_LOCAL_COMM turns off efa's use of shm, which has no
		 * wait fd and does not ring the doorbell. */
		.fi_caps = FI_REMOTE_COMM,
		.emulates_read_option = ABI_EFA_EMULATED_READ,
		.emulates_write_option = ABI_EFA_EMULATED_WRITE,
		.high_pps_flag = ABI_EFA_WR_HIGH_PPS,
		.high_pps_from = FI_VERSION(2, 6),
	},
	{
		.name = "efa-direct",
		.base_name = "efa",
		.connectionless = true,
		.needs_event_queue = true,
		.caps = {PACKETS_OF(FRAME_SMALL), .reorders = true,
			 RDMA(CONFIRMED_BY_SEND_AFTER_COMPLETION)},
		.high_pps_flag = ABI_EFA_WR_HIGH_PPS,
		.high_pps_from = FI_VERSION(2, 6),
	},
	{
		.name = "cxi",
		.connectionless = true,
		.automatic = true,
		.caps = {DATAGRAMS, RDMA(CONFIRMED_BY_COMPLETION)},
		.has_vni = true,
		.frames_are_eager_from = FI_VERSION(2, 2),
		.eager_size_variable = "FI_CXI_RDZV_THRESHOLD",
		.ignores_dmabuf = true,
		.maps_one_mapping = true,
		/* With the key cache or optimised MRs, a closed MR can stay reachable. Match events
		 * would prevent that too, but with them a few hundred writes abort a busy target.
		 */
		.controls_to_disable = {ABI_CXI_PROV_KEY_CACHE, ABI_CXI_OPTIMIZED_MRS,
					ABI_CXI_MR_MATCH_EVENTS},
	},
	{
		.name = "verbs",
		.automatic = true,
		/* Each link posts its own receive buffers, so frames are small. */
		.caps = {PACKETS_OF(FRAME_SMALL), RDMA(CONFIRMED_BY_SEND_AFTER_POST)},
		.uses_rdma_cm = true,
		.ignores_more = true,
		.takes_plain_dmabuf = true,
		.uncached_flag = ABI_MR_NOCACHE,
		.resolves_in_background_from = FI_VERSION(1, 21),
		.shares_cq_from = FI_VERSION(1, 19),
	},
	{
		.name = "verbs",
		.connectionless = true,
		.automatic = true,
		/* No RMA: under rxm, the MR cache keeps the rkey of a closed MR valid. */
		.caps = {DATAGRAMS},
		.uses_rdma_cm = true,
		.invalid_endpoint_advice =
			"rxm sizes its completion queue for FI_UNIVERSE_SIZE peers, 1024 by "
			"default, "
			"which may be too large for the NIC: set FI_UNIVERSE_SIZE=64, or "
			"endpoint=msg",
		.shared_receives_variable = "FI_OFI_RXM_USE_SRX",
		.resolves_in_background_from = FI_VERSION(1, 21),
	},
	{
		.name = "tcp",
		.automatic = true,
		.caps = {.max_frame = FRAME_LARGE,
			 /* More frames wait in the socket. From 1.18, a receive costs 16 KiB. */
			 .receives = 3,
			 .max_piece = 512 * KIB,
			 /* Below this size, a post's system calls cost more than the two copies
			  * through a frame. */
			 .min_native = 256 * KIB,
			 /* Enough to fill the link. More would overflow the CPU's cache and delay
			  * frames. */
			 .base_window = MIB,
			 .max_posts_in_flight = 128,
			 .reads_delay_frames = true},
		.follows_control = true,
		.uses_sockets = true,
		.sends_in_place = true,
		.queues_are_elastic = true,
		.eq_signals_data_from = FI_VERSION(1, 19),
		.closes_mid_read_from = FI_VERSION(1, 18),
		.leaks_header_only_from = FI_VERSION(1, 18),
		.request_header_size = 32,
	},
	{
		.name = "tcp",
		.connectionless = true,
		.automatic = true,
		.caps = {DATAGRAMS},
		.follows_control = true,
		.uses_sockets = true,
		.queues_are_elastic = true,
		.leaks_header_only_from = FI_VERSION(1, 18),
		.request_header_size = 32,
	},
	{
		.name = "shm",
		.connectionless = true,
		.caps = {PACKETS_OF(4 * (SHM_INJECT_SIZE - DATAGRAM_PREFIX_SIZE))},
		.queues_are_elastic = true,
		/* A larger send completes only when the peer has read it. Until then, 1.17
		 * completes no later send to any peer, so one dead peer would block them all. */
		.max_send = SHM_INJECT_SIZE,
		/* Half of shm's limit. A peer whose address is removed may not be told, and then
		 * cannot reconnect. */
		.addresses_kept = 128,
		.shares_mappings = true,
	},
	{
		.name = "sm2",
		.connectionless = true,
		.refusal = "it can lose a peer that reconnects, and needs the right to ptrace its "
			   "peers: use provider=local",
	},
	{.name = "sockets", ONLY_DATAGRAMS},
	{
		.name = "sockets",
		.refusal = "with endpoint=msg it reads freed memory when a peer connects: use "
			   "provider=tcp",
	},
	/* Only libfabric 1.17 has net, whose fi_trywait does nothing. */
	{.name = "net", ONLY_MESSAGES, .wait_fd_stays_ready = true},
	{.name = "net", ONLY_DATAGRAMS, .wait_fd_stays_ready = true},
	/* Of any other provider, assume only that it delivers messages. */
	{ONLY_MESSAGES},
	{ONLY_DATAGRAMS},
};

const struct provider *provider_at(size_t index)
{
	return index < COUNT_OF(providers) ? &providers[index] : NULL;
}

int provider_min_request_size(const struct provider *provider)
{
	return fi_version() >= provider->leaks_header_only_from ? provider->request_header_size + 1
								: 1;
}

size_t provider_variable(const char *name)
{
	const char *text = name ? getenv(name) : NULL;
	return text ? strtoul(text, NULL, 0) : 0;
}

bool provider_variable_is_on(const char *name)
{
	const char *text = getenv(name);
	return text && (!strcmp(text, "1") || !strcasecmp(text, "true") ||
			!strcasecmp(text, "yes") || !strcasecmp(text, "on"));
}

void provider_library_version(char *text, size_t size)
{
	snprintf(text, size, "%u.%u", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

NOINLINE static bool is_out_of_fds(void)
{
	int fd = eventfd(0, EFD_CLOEXEC);
	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == EMFILE;
}

int fabric_status(ssize_t rc)
{
	/* librdmacm reports ENOMEM if it cannot open its device. Under rxm, a send may do that. */
	if (rc == -FI_ENOMEM && is_out_of_fds())
		return -EMFILE;
	return rc > -FI_ERRNO_OFFSET ? (int)rc : -EIO;
}

static bool is_vague(ssize_t rc)
{
	return rc == -1 || rc == -FI_EIO || rc == -FI_EINVAL || rc == -FI_ENODATA ||
	       rc == -FI_EAGAIN || rc == -FI_EOTHER || status_is_shortage((int)rc);
}

int fabric_fail(ssize_t rc, const char *action)
{
	if (is_vague(rc) && status_is_shortage(-errno))
		rc = -errno;
	/* Never -EAGAIN: that promises the application a FABRT_EVENT_WRITABLE. */
	int status = rc == -FI_EAGAIN ? -EIO : fabric_status(rc);
	if (status == -EMFILE)
		return fail(-EMFILE, "libfabric cannot %s: %s: raise the limit with ulimit -n",
			    action, status_text(-EMFILE));
	return fail(status, "libfabric cannot %s: %s", action, fi_strerror((int)-rc));
}

/* ---- Asking libfabric for a provider ---- */

/* The API version selects behaviour and struct sizes. efa needs 1.18 for RDMA on some devices, so
 * ask for up to 1.20 even with older headers. abi.h pads the structs that have grown since. */
static uint32_t api_version(void)
{
	uint64_t known = max_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 20));
	return (uint32_t)min_u64(known, fi_version());
}

/* Offers every mode that a rail supports. fi_getinfo omits a provider that needs any other. */
static void offer_modes(struct fi_info *hints, const struct provider *provider)
{
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA; /* no remote CQ data is sent */
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
				      (provider->sends_in_place ? 0 : FI_MR_LOCAL) |
				      (provider->connectionless ? FI_MR_ENDPOINT : 0);
}

static bool set_source(struct fi_info *hints, const union ip *host)
{
	hints->addr_format = host->any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	hints->src_addrlen = ip_size(host);
	hints->src_addr = malloc(hints->src_addrlen); /* fi_freeinfo frees it */
	if (hints->src_addr)
		memcpy(hints->src_addr, host, hints->src_addrlen);
	return hints->src_addr != NULL;
}

static bool fill_hints(struct fi_info *hints, const struct query *query, const union ip *host)
{
	const struct provider *provider = query->provider;
	hints->caps = FI_MSG | (query->wants_rma ? FI_RMA : 0) | provider->fi_caps;
	offer_modes(hints, provider);
	if (query->wants_devices) {
		hints->caps |= FI_HMEM;
		hints->domain_attr->mr_mode |= FI_MR_HMEM;
	}
	hints->ep_attr->type = provider->connectionless ? FI_EP_RDM : FI_EP_MSG;
	if (!provider->caps.reorders)
		hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	if (query->wants_rma && provider->caps.delivery == CONFIRMED_BY_SEND_AFTER_POST)
		hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS | FI_ORDER_SAW;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	/* With automatic progress, the provider may start a thread. */
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup(query->name);
	return hints->fabric_attr->prov_name && (!host || set_source(hints, host));
}

/* @name may have layers, as in tcp;ofi_rxm. Returns true if libfabric cannot say. */
static bool is_loaded(const char *name)
{
	struct fi_info *list = NULL;
	if (fi_getinfo(api_version(), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list) < 0)
		return true;
	size_t len = strcspn(name, ";");
	bool found = false;
	for (const struct fi_info *info = list; info && !found; info = info->next)
		found = strlen(info->fabric_attr->prov_name) == len &&
			strncasecmp(info->fabric_attr->prov_name, name, len) == 0;
	fi_freeinfo(list);
	return found;
}

/* fi_getinfo returns -FI_ENODATA for each of these causes. */
static int fail_absent(const struct query *query)
{
	const char *filter = getenv("FI_PROVIDER");
	if (filter && *filter)
		return fail(-ENODEV,
			    "libfabric offers no provider '%.64s' under FI_PROVIDER=%.64s: unset "
			    "that variable",
			    query->name, filter);
	if (!is_loaded(query->name))
		return fail(-ENODEV,
			    "libfabric has loaded no provider '%.64s': is the device there, and "
			    "was libfabric built with it?",
			    query->name);
	return fail(-ENODEV,
		    "libfabric finds no NIC for provider '%.64s' with endpoint=%s: is one there, "
		    "and up?",
		    query->name, query->provider->connectionless ? "rdm" : "msg");
}

int provider_query(const struct query *query, const union ip *host, struct fi_info **list)
{
	if (query->provider->refusal)
		return fail(-ENODEV, "fabrt cannot use provider '%.64s': %s", query->name,
			    query->provider->refusal);
	struct fi_info *hints = fi_allocinfo();
	errno = 0; /* see fabric_fail */
	int rc = hints && fill_hints(hints, query, host)
			 ? fi_getinfo(api_version(), NULL, NULL, 0, hints, list)
			 : -FI_ENOMEM;
	fi_freeinfo(hints);
	if (rc == -FI_ENODATA && !status_is_shortage(-errno))
		return fail_absent(query);
	return rc < 0 ? fabric_fail(rc, "list its providers") : 0;
}
