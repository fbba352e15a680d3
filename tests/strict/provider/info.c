#include "info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../strict.h"
#include "knobs.h"

#define MESSAGE_CAPS (FI_MSG | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM)
#define RMA_CAPS (FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

enum {
	NAME_SIZE = 32,
	GROWTH = 128,
	VARIANTS = 2,
	SOCKADDR_IB_SIZE = 48,
};

/* The client's hints, with defaults for the parts that it has left out. */
struct wanted {
	uint64_t caps, mode, order, op_flags;
	size_t tx_size, rx_size, max_size;
	int mr_mode;
	enum fi_ep_type endpoint;
	uint32_t address_format;
	bool automatic_progress, shared_by_threads;
	const char *fabric;
	const void *source;
};

static struct wanted wanted_from(const struct fi_info *hints)
{
	if (!hints)
		return (struct wanted){.mode = UINT64_MAX, .mr_mode = -1};
	const struct fi_tx_attr tx = hints->tx_attr ? *hints->tx_attr : (struct fi_tx_attr){0};
	const struct fi_rx_attr rx = hints->rx_attr ? *hints->rx_attr : (struct fi_rx_attr){0};
	const struct fi_domain_attr *domain = hints->domain_attr;
	return (struct wanted){
		.caps = hints->caps,
		.mode = hints->mode,
		.order = tx.msg_order | rx.msg_order,
		.op_flags = tx.op_flags,
		.tx_size = tx.size,
		.rx_size = rx.size,
		.max_size = hints->ep_attr ? hints->ep_attr->max_msg_size : 0,
		.mr_mode = domain ? domain->mr_mode : 0,
		.endpoint = hints->ep_attr ? hints->ep_attr->type : FI_EP_UNSPEC,
		.address_format = hints->addr_format,
		.automatic_progress = domain && domain->data_progress == FI_PROGRESS_AUTO,
		.shared_by_threads = domain && domain->threading != FI_THREAD_UNSPEC &&
				     domain->threading != FI_THREAD_DOMAIN,
		.fabric = hints->fabric_attr ? hints->fabric_attr->name : NULL,
		.source = hints->src_addr,
	};
}

static bool offers_rma(const struct profile *profile, const struct wanted *wanted)
{
	return profile->max_rma && (!wanted->caps || wanted->caps & FI_RMA);
}

static bool offers_hmem(const struct profile *profile, const struct wanted *wanted)
{
	return profile->max_rma && wanted->caps & FI_HMEM && knobs_read().hmem;
}

static uint64_t caps_for(const struct profile *profile, const struct wanted *wanted)
{
	return MESSAGE_CAPS | (offers_rma(profile, wanted) ? RMA_CAPS : 0) |
	       (offers_hmem(profile, wanted) ? FI_HMEM : 0);
}

static int mr_mode_for(const struct profile *profile, const struct wanted *wanted)
{
	return profile->mr_mode | (offers_hmem(profile, wanted) ? FI_MR_HMEM : 0);
}

static uint64_t mode_for(const struct profile *profile, const struct wanted *wanted)
{
	return profile->mode | (offers_rma(profile, wanted) ? profile->mode_for_rma : 0);
}

static size_t max_size_for(const struct profile *profile, const struct wanted *wanted)
{
	return offers_rma(profile, wanted) ? profile->max_rma : profile->max_send;
}

static bool can_give(const struct profile *profile, const struct wanted *wanted, size_t queue)
{
	return !(wanted->caps & ~caps_for(profile, wanted)) &&
	       !(wanted->order & ~(profile->order | profile->order_if_asked)) &&
	       !(profile->refuses_delivery_hint && wanted->op_flags & FI_DELIVERY_COMPLETE) &&
	       (wanted->endpoint == FI_EP_UNSPEC || wanted->endpoint == profile->endpoint) &&
	       (!wanted->fabric || strcmp(wanted->fabric, profile->fabric) == 0) &&
	       wanted->tx_size <= queue && wanted->rx_size <= queue &&
	       wanted->max_size <= max_size_for(profile, wanted) && !wanted->automatic_progress &&
	       !wanted->shared_by_threads;
}

static bool demands_are_met(const struct profile *profile, const struct wanted *wanted)
{
	return !(mode_for(profile, wanted) & ~wanted->mode) &&
	       !(mr_mode_for(profile, wanted) & ~wanted->mr_mode);
}

/* A newer libfabric reads these structures at its own, larger sizes. */
static void *with_room(const void *structure, size_t size)
{
	return memcpy(allocate_zeroed(size + GROWTH), structure, size);
}

/* fi_dupinfo would not do: its result is only as large as this build's headers say. */
struct fi_info *info_copy(const struct fi_info *info)
{
	struct fi_info *copy = with_room(info, sizeof *info);
	copy->next = NULL;
	copy->src_addr = info->src_addr ? duplicate(info->src_addr, info->src_addrlen) : NULL;
	copy->dest_addr = info->dest_addr ? duplicate(info->dest_addr, info->dest_addrlen) : NULL;
	copy->tx_attr = with_room(info->tx_attr, sizeof *info->tx_attr);
	copy->rx_attr = with_room(info->rx_attr, sizeof *info->rx_attr);
	copy->ep_attr = with_room(info->ep_attr, sizeof *info->ep_attr);
	copy->domain_attr = with_room(info->domain_attr, sizeof *info->domain_attr);
	copy->domain_attr->name = duplicate_text(info->domain_attr->name);
	copy->fabric_attr = with_room(info->fabric_attr, sizeof *info->fabric_attr);
	copy->fabric_attr->name = duplicate_text(info->fabric_attr->name);
	if (info->fabric_attr->prov_name)
		copy->fabric_attr->prov_name = duplicate_text(info->fabric_attr->prov_name);
	if (info->nic)
		copy->nic = nic_copy(info->nic);
	return copy;
}

static void name_domain(char name[NAME_SIZE], const struct profile *profile, unsigned nic)
{
	snprintf(name, NAME_SIZE, "%s%u%s", profile->device, nic, profile->domain_suffix);
}

int info_nic(const struct profile *profile, const struct fi_info *info)
{
	char name[NAME_SIZE];
	for (int nic = 0; nic < STRICT_MAX_NICS && info->domain_attr->name; nic++) {
		name_domain(name, profile, (unsigned)nic);
		if (strcmp(name, info->domain_attr->name) == 0)
			return nic;
	}
	return -1;
}

static struct fi_info *describe(const struct profile *profile, const struct wanted *wanted,
				unsigned nic, const struct knobs *knobs)
{
	char device[NAME_SIZE], domain[NAME_SIZE];
	snprintf(device, sizeof device, "%s%u", profile->device, nic);
	name_domain(domain, profile, nic);
	uint64_t caps = caps_for(profile, wanted), mode = mode_for(profile, wanted);
	uint64_t order = profile->order | wanted->order;
	struct fi_bus_attr bus = knobs_bus(nic);
	bool is_ethernet = !profile_is_connected(profile) || knobs_port(nic).is_ethernet;
	struct fi_link_attr link = {.state = FI_LINK_UP,
				    .speed = UINT64_C(100000000000),
				    .network_type = is_ethernet ? "Ethernet" : "InfiniBand"};
	struct cxi_nic_attr cxi = {1, nic, FIRST_SERVICE + nic, knobs->vni};
	size_t queue = knobs->queue;
	return info_copy(&(struct fi_info){
		.caps = caps,
		.mode = mode,
		.tx_attr = &(struct fi_tx_attr){.caps = caps,
						.mode = mode,
						.msg_order = order,
						.size = queue,
						.iov_limit = 1,
						.inject_size = profile->inline_size,
						.rma_iov_limit = 1},
		.rx_attr = &(struct fi_rx_attr){.caps = caps,
						.mode = mode,
						.msg_order = order,
						.size = queue,
						.iov_limit = 1},
		.ep_attr = &(struct fi_ep_attr){.type = profile->endpoint,
						.max_msg_size = max_size_for(profile, wanted)},
		.domain_attr =
			&(struct fi_domain_attr){
				.name = domain,
				.threading = FI_THREAD_DOMAIN,
				.control_progress = FI_PROGRESS_MANUAL,
				.data_progress = FI_PROGRESS_MANUAL,
				.mr_mode = mr_mode_for(profile, wanted) |
					   (profile->mr_mode_if_offered & wanted->mr_mode),
				.mr_key_size = sizeof(uint64_t),
				.mr_iov_limit = 1,
			},
		.fabric_attr = &(struct fi_fabric_attr){.name = (char *)profile->fabric},
		.nic = &(struct fid_nic){.device_attr = &(struct fi_device_attr){.name = device},
					 .bus_attr = &bus,
					 .link_attr = &link,
					 .prov_attr = profile->has_cxi_controls ? &cxi : NULL},
	});
}

/* The real provider lists a port by its GID too. No endpoint of this provider can use that. */
static bool give_gid(struct fi_info *info, const struct wanted *wanted)
{
	info->addr_format = FI_SOCKADDR_IB;
	info->src_addrlen = SOCKADDR_IB_SIZE;
	info->src_addr = allocate_zeroed(info->src_addrlen);
	*(sa_family_t *)info->src_addr = AF_IB;
	return wanted->address_format == FI_FORMAT_UNSPEC;
}

/* Returns false if the hints rule this family out. */
static bool give_address(struct fi_info *info, const struct wanted *wanted, unsigned nic,
			 sa_family_t family)
{
	if (!knobs_port(nic).has_ip)
		return give_gid(info, wanted);
	union ip source = ip_loopback(family, 0);
	if (family == AF_INET)
		source.v4.sin_addr.s_addr = knobs_address(nic);
	else if (knobs_address(nic) != htonl(INADDR_LOOPBACK))
		return false;
	if (wanted->source && (!ip_take(&source, wanted->source) || source.any.sa_family != family))
		return false;
	info->addr_format = family == AF_INET6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
	info->src_addrlen = ip_size(&source);
	info->src_addr = duplicate(&source, info->src_addrlen);
	return wanted->address_format == FI_FORMAT_UNSPEC ||
	       wanted->address_format == FI_SOCKADDR || wanted->address_format == info->addr_format;
}

/* Returns the new end of the list. */
static struct fi_info **list_fabric(const struct profile *profile, const struct wanted *wanted,
				    struct fi_info **end)
{
	struct knobs knobs = knobs_read();
	if (!can_give(profile, wanted, knobs.queue) || !demands_are_met(profile, wanted))
		return end;
	for (unsigned i = 0; i < knobs.nics * VARIANTS; i++) {
		struct fi_info *info = describe(profile, wanted, i / VARIANTS, &knobs);
		if (profile_is_connected(profile) ? give_address(info, wanted, i / VARIANTS,
								 i % VARIANTS ? AF_INET6 : AF_INET)
						  : wanted->address_format == FI_FORMAT_UNSPEC) {
			*end = info;
			end = &info->next;
		} else {
			fi_freeinfo(info);
		}
	}
	return end;
}

int info_list(const struct profile *profile, uint64_t flags, const struct fi_info *hints,
	      struct fi_info **list)
{
	/* Other flags come from a utility provider, which needs features that this provider
	 * lacks. */
	if (flags & ~(FI_SOURCE | FI_NUMERICHOST))
		return -FI_ENODATA;
	const struct wanted wanted = wanted_from(hints);
	const struct profile *sibling = profile_named(profile->sibling);
	*list = NULL;
	list_fabric(profile, &wanted, sibling ? list_fabric(sibling, &wanted, list) : list);
	return *list ? 0 : -FI_ENODATA;
}
