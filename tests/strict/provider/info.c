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
};

/* The hints, with none left out. */
struct wishes {
	uint64_t caps, mode, order, op_flags;
	size_t tx_size, rx_size, largest;
	int mr_mode;
	enum fi_ep_type endpoint;
	uint32_t address_format;
	bool automatic_progress, shared_by_threads;
	const char *fabric;
	const void *source;
};

static struct wishes wishes_of(const struct fi_info *hints)
{
	if (!hints)
		return (struct wishes){.mode = UINT64_MAX, .mr_mode = -1};
	const struct fi_tx_attr tx = hints->tx_attr ? *hints->tx_attr : (struct fi_tx_attr){0};
	const struct fi_rx_attr rx = hints->rx_attr ? *hints->rx_attr : (struct fi_rx_attr){0};
	const struct fi_domain_attr *domain = hints->domain_attr;
	return (struct wishes){
		.caps = hints->caps,
		.mode = hints->mode,
		.order = tx.msg_order | rx.msg_order,
		.op_flags = tx.op_flags,
		.tx_size = tx.size,
		.rx_size = rx.size,
		.largest = hints->ep_attr ? hints->ep_attr->max_msg_size : 0,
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

static bool grants_rma(const struct profile *profile, const struct wishes *wishes)
{
	return profile->largest_rma && (!wishes->caps || wishes->caps & FI_RMA);
}

static bool grants_hmem(const struct profile *profile, const struct wishes *wishes)
{
	return profile->largest_rma && wishes->caps & FI_HMEM && knobs_read().hmem;
}

static uint64_t caps_for(const struct profile *profile, const struct wishes *wishes)
{
	return MESSAGE_CAPS | (grants_rma(profile, wishes) ? RMA_CAPS : 0) |
	       (grants_hmem(profile, wishes) ? FI_HMEM : 0);
}

static int mr_mode_for(const struct profile *profile, const struct wishes *wishes)
{
	return profile->mr_mode | (grants_hmem(profile, wishes) ? FI_MR_HMEM : 0);
}

static uint64_t mode_for(const struct profile *profile, const struct wishes *wishes)
{
	return profile->mode | (grants_rma(profile, wishes) ? profile->mode_for_rma : 0);
}

static size_t largest_for(const struct profile *profile, const struct wishes *wishes)
{
	return grants_rma(profile, wishes) ? profile->largest_rma : profile->largest_send;
}

static bool can_give(const struct profile *profile, const struct wishes *wishes, size_t queue)
{
	return !(wishes->caps & ~caps_for(profile, wishes)) &&
	       !(wishes->order & ~(profile->order | profile->order_if_asked)) &&
	       !(profile->refuses_delivery_hint && wishes->op_flags & FI_DELIVERY_COMPLETE) &&
	       (wishes->endpoint == FI_EP_UNSPEC || wishes->endpoint == profile->endpoint) &&
	       (!wishes->fabric || strcmp(wishes->fabric, profile->fabric) == 0) &&
	       wishes->tx_size <= queue && wishes->rx_size <= queue &&
	       wishes->largest <= largest_for(profile, wishes) && !wishes->automatic_progress &&
	       !wishes->shared_by_threads;
}

static bool demands_are_met(const struct profile *profile, const struct wishes *wishes)
{
	return !(mode_for(profile, wishes) & ~wishes->mode) &&
	       !(mr_mode_for(profile, wishes) & ~wishes->mr_mode);
}

/* A later library reads these structures at its own, larger sizes. */
static void *with_room(const void *structure, size_t size)
{
	return memcpy(allocate_zeroed(size + GROWTH), structure, size);
}

/* Not fi_dupinfo, whose result is only as large as the headers of this build say. */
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
		copy->nic = nic_describe(info->nic->device_attr->name, *info->nic->bus_attr);
	return copy;
}

static void name_domain(char name[NAME_SIZE], const struct profile *profile, unsigned nic)
{
	snprintf(name, NAME_SIZE, "%s%u%s", profile->device, nic, profile->domain_suffix);
}

int info_nic(const struct profile *profile, const struct fi_info *info)
{
	char name[NAME_SIZE];
	for (int nic = 0; nic < STRICT_MOST_NICS && info->domain_attr->name; nic++) {
		name_domain(name, profile, (unsigned)nic);
		if (strcmp(name, info->domain_attr->name) == 0)
			return nic;
	}
	return -1;
}

static struct fi_info *describe(const struct profile *profile, const struct wishes *wishes,
				unsigned nic, const struct knobs *knobs)
{
	char device[NAME_SIZE], domain[NAME_SIZE];
	snprintf(device, sizeof device, "%s%u", profile->device, nic);
	name_domain(domain, profile, nic);
	uint64_t caps = caps_for(profile, wishes), mode = mode_for(profile, wishes);
	uint64_t order = profile->order | wishes->order;
	struct fi_bus_attr bus = knobs_bus(nic);
	size_t queue = knobs->queue;
	return info_copy(&(struct fi_info){
		.caps = caps,
		.mode = mode,
		.tx_attr = &(struct fi_tx_attr){.caps = caps,
						.mode = mode,
						.msg_order = order,
						.size = queue,
						.iov_limit = 1,
						.rma_iov_limit = 1},
		.rx_attr = &(struct fi_rx_attr){.caps = caps,
						.mode = mode,
						.msg_order = order,
						.size = queue,
						.iov_limit = 1},
		.ep_attr = &(struct fi_ep_attr){.type = profile->endpoint,
						.max_msg_size = largest_for(profile, wishes)},
		.domain_attr =
			&(struct fi_domain_attr){
				.name = domain,
				.threading = FI_THREAD_DOMAIN,
				.control_progress = FI_PROGRESS_MANUAL,
				.data_progress = FI_PROGRESS_MANUAL,
				.mr_mode = mr_mode_for(profile, wishes) |
					   (profile->mr_mode_if_offered & wishes->mr_mode),
				.mr_key_size = sizeof(uint64_t),
				.mr_iov_limit = 1,
			},
		.fabric_attr = &(struct fi_fabric_attr){.name = (char *)profile->fabric},
		.nic = &(struct fid_nic){.device_attr = &(struct fi_device_attr){.name = device},
					 .bus_attr = &bus},
	});
}

/* Returns false if the hints rule this family out. */
static bool give_address(struct fi_info *info, const struct wishes *wishes, sa_family_t family)
{
	union ip source = ip_loopback(family, 0);
	if (wishes->source && (!ip_take(&source, wishes->source) || source.any.sa_family != family))
		return false;
	info->addr_format = family == AF_INET6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
	info->src_addrlen = ip_size(&source);
	info->src_addr = duplicate(&source, info->src_addrlen);
	return wishes->address_format == FI_FORMAT_UNSPEC ||
	       wishes->address_format == FI_SOCKADDR || wishes->address_format == info->addr_format;
}

/* Returns the new end of the list. */
static struct fi_info **list_fabric(const struct profile *profile, const struct wishes *wishes,
				    struct fi_info **end)
{
	struct knobs knobs = knobs_read();
	if (!can_give(profile, wishes, knobs.queue) || !demands_are_met(profile, wishes))
		return end;
	for (unsigned i = 0; i < knobs.nics * VARIANTS; i++) {
		struct fi_info *info = describe(profile, wishes, i / VARIANTS, &knobs);
		if (profile_is_connected(profile)
			    ? give_address(info, wishes, i % VARIANTS ? AF_INET6 : AF_INET)
			    : wishes->address_format == FI_FORMAT_UNSPEC) {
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
	/* Other flags come from a utility provider, which would need more than there is here. */
	if (flags & ~(FI_SOURCE | FI_NUMERICHOST))
		return -FI_ENODATA;
	const struct wishes wishes = wishes_of(hints);
	const struct profile *sibling = profile_named(profile->sibling);
	*list = NULL;
	list_fabric(profile, &wishes, sibling ? list_fabric(sibling, &wishes, list) : list);
	return *list ? 0 : -FI_ENODATA;
}
