#include "rail/fabric/query.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/error.h"

/* The version chooses behaviour, and the sizes of structs. efa needs 1.18 for RDMA on some devices,
 * so ask for up to 1.20 even with older headers: where a struct has grown since, it is padded. */
static uint32_t api_version(void)
{
	uint64_t known = max_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 20));
	return (uint32_t)min_u64(known, fi_version());
}

/* All that the rail can honour. A provider that needs more is not listed. */
static void offer_modes(struct fi_info *hints, const struct provider *provider)
{
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA; /* the last, by sending none */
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
	/* Or the provider may start a thread. */
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup(query->name);
	return hints->fabric_attr->prov_name && (!host || set_source(hints, host));
}

/* @name may have layers, as in tcp;ofi_rxm. If libfabric will not say, it may well be. */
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

/* libfabric gives one code for all of these. */
static int fail_absent(const struct query *query)
{
	const char *filter = getenv("FI_PROVIDER");
	if (filter && *filter)
		return fail(-ENODEV,
			    "libfabric offers no provider '%.64s' under FI_PROVIDER=%.64s: try "
			    "without that",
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

int query_run(const struct query *query, const union ip *host, struct fi_info **list)
{
	struct fi_info *hints = fi_allocinfo();
	int rc = hints && fill_hints(hints, query, host)
			 ? fi_getinfo(api_version(), NULL, NULL, 0, hints, list)
			 : -FI_ENOMEM;
	fi_freeinfo(hints);
	if (rc == -FI_ENODATA)
		return fail_absent(query);
	return rc < 0 ? fabric_fail(rc, "list its providers") : 0;
}
