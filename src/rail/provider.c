#include "rail/provider.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"

/* In order of preference. */
static const struct provider providers[] = {
	{
		.facts = {.provider = "tcp",
			  .native_from = 64 * KIB,
			  .piece_size = MIB,
			  /* Enough to fill the link; more would only delay frames, and cancels. */
			  .bytes_in_flight = 2 * MIB,
			  .posts_in_flight = 128,
			  /* The rest wait in the socket. From 1.18, each receive costs 16 KiB. */
			  .enough_receives = 3},
		.uses_sockets = true,
		.closes_mid_read_from = FI_VERSION(1, 18),
		.leaks_bare_header_from = FI_VERSION(1, 18),
		.request_header_size = 32,
	},
};

int fabric_status(ssize_t rc)
{
	return rc > -FI_ERRNO_OFFSET ? (int)rc : -EIO;
}

int fabric_fail(ssize_t rc, const char *action)
{
	/* To a caller of fabrt, -EAGAIN promises a writable event. */
	int status = rc == -FI_EAGAIN ? -EIO : fabric_status(rc);
	return fail(status, "libfabric cannot %s: %s", action, fi_strerror((int)-rc));
}

int provider_choose(const struct settings *settings, const struct provider **provider)
{
	if (settings->endpoint == ENDPOINT_RDM)
		return fail(-ENOTSUP, "endpoint=rdm is not supported: use msg");
	if (settings->rails > 1)
		return fail(-ENOTSUP, "rails above 1 is not supported: a peer has one rail");
	if (settings->nics[0])
		return fail(-ENOTSUP, "nics is not supported: a peer's rail is on the interface of "
				      "its address");
	bool any = strcmp(settings->provider, "auto") == 0;
	for (size_t i = 0; i < COUNT_OF(providers); i++) {
		*provider = &providers[i];
		if (any || strcmp(settings->provider, providers[i].facts.provider) == 0)
			return 0;
	}
	return fail(-ENODEV, "provider '%.64s' is not available: use tcp", settings->provider);
}

static bool fill_hints(struct fi_info *hints, const char *name, const union ip *host)
{
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_MSG;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	/* Or the provider may start a thread. */
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->prov_name = strdup(name);
	if (host) {
		hints->addr_format =
			host->any.sa_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
		hints->src_addrlen = ip_size(host);
		hints->src_addr = malloc(hints->src_addrlen); /* fi_freeinfo frees it */
		if (!hints->src_addr)
			return false;
		memcpy(hints->src_addr, host, hints->src_addrlen);
	}
	return hints->fabric_attr->prov_name != NULL;
}

int provider_info(const struct provider *provider, const union ip *host, struct fi_info **info)
{
	/* The version chooses the sizes of structs, so it must suit the headers and the library. */
	uint32_t version =
		(uint32_t)min_u64(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version());
	const char *name = provider->facts.provider;
	struct fi_info *hints = fi_allocinfo();
	int rc = hints && fill_hints(hints, name, host)
			 ? fi_getinfo(version, NULL, NULL, 0, hints, info)
			 : -FI_ENOMEM;
	fi_freeinfo(hints);
	if (rc == -FI_ENODATA)
		return fail(-ENODEV,
			    "libfabric offers no provider '%s' with connected endpoints: is an "
			    "interface up, and does FI_PROVIDER allow it?",
			    name);
	return rc < 0 ? fabric_fail(rc, "list its providers") : 0;
}

int fabric_probe(const struct settings *settings)
{
	const struct provider *provider;
	struct fi_info *info = NULL;
	int rc = provider_choose(settings, &provider);
	if (rc == 0)
		rc = provider_info(provider, NULL, &info);
	fi_freeinfo(info);
	return rc;
}
