/* Finds the providers that the settings allow, and their NICs. */
#include "rail/fabric/discovery.h"

#include <stdio.h>
#include <string.h>

#include "rail/fabric/fabric.h"
#include "rail/fabric/location.h"
#include "rail/fabric/query.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

struct found {
	struct query query;
	struct fi_info *list;
	struct nics nics;
};

static void forget(struct transport *transport)
{
	struct found *found = transport->found;
	fi_freeinfo(found->list);
	heap_free(found);
}

static int open_rail(const struct transport *transport, struct loop *loop, unsigned nic,
		     const union ip *host, struct rail **rail)
{
	const struct found *found = transport->found;
	struct fi_info *at_host = NULL;
	int rc = transport->nics > 0 ? 0 : query_run(&found->query, host, &at_host);
	const struct fi_info *info = transport->nics > 0 ? found->nics.at[nic] : at_host;
	if (rc == 0)
		rc = fabric_open(loop, &found->query, info, rail);
	if (rc == 0)
		(*rail)->pci = location_of(info, "/sys");
	fi_freeinfo(at_host);
	return rc;
}

/* Asks for less and less: frames stand in for whatever is missing. */
static int find_nics(struct found *found, const char *wanted)
{
	int rc = query_run(&found->query, NULL, &found->list);
	if (rc == 0)
		rc = nics_pick(found->query.provider, found->list, wanted, &found->nics);
	if (rc != -ENODEV || !found->query.wants_rma)
		return rc;
	fi_freeinfo(found->list);
	found->list = NULL;
	found->query.wants_rma = found->query.wants_devices;
	found->query.wants_devices = false;
	return find_nics(found, wanted);
}

/* Left to itself, such a provider would take the outward interface. */
static bool follows_control(const struct found *found, const struct settings *settings)
{
	const struct provider *provider = found->query.provider;
	return !settings->nics[0] && info_uses_ip(found->nics.at[0]) &&
	       (provider->uses_sockets || !provider->name);
}

static int find_kind(const struct settings *settings, const struct query *query,
		     struct transport *transport)
{
	struct found *found = heap_alloc_zeroed(sizeof *found);
	if (!found)
		return fail(-ENOMEM, "no memory to list the providers");
	found->query = *query;
	*transport = (struct transport){.open = open_rail, .forget = forget, .found = found};
	int rc = find_nics(found, settings->nics);
	if (rc < 0) {
		forget(transport);
		return rc;
	}
	/* With its layers: tcp and tcp;ofi_rxm do not understand each other. */
	const struct provider *provider = query->provider;
	snprintf(transport->offer.provider, sizeof transport->offer.provider, "%s",
		 provider->base_name ? provider->name : found->nics.at[0]->fabric_attr->prov_name);
	transport->offer.connectionless = provider->connectionless;
	transport->nics = follows_control(found, settings) ? 0 : found->nics.count;
	return 0;
}

static struct query query_for(const struct provider *provider, const char *name)
{
	return (struct query){.provider = provider,
			      .name = provider->base_name ? provider->base_name : name,
			      .wants_rma = provider->caps.max_piece > 0,
			      .wants_devices = provider->caps.pins};
}

static int try_row(const struct settings *settings, struct observer *observer,
		   const struct provider *provider, const char *name, struct transport *transport)
{
	struct query query = query_for(provider, name);
	int rc = find_kind(settings, &query, transport);
	if (observer)
		observer->tried(observer, provider, rc, transport);
	return rc;
}

static bool suits_endpoint(const struct provider *provider, const struct settings *settings)
{
	return settings->endpoint == ENDPOINT_AUTO ||
	       provider->connectionless == (settings->endpoint == ENDPOINT_RDM);
}

/* Of a provider's rows, the first that suits. */
static int find_automatic(const struct settings *settings, struct observer *observer,
			  struct transport *transports)
{
	const struct provider *provider, *tried = NULL;
	int count = 0, rc = -ENODEV;
	for (size_t i = 0; (provider = provider_at(i)); i++) {
		if (!provider->automatic || !suits_endpoint(provider, settings) ||
		    (tried && strcmp(tried->name, provider->name) == 0))
			continue;
		tried = provider;
		rc = try_row(settings, observer, provider, provider->name, &transports[count]);
		if (rc < 0)
			log_line(settings, LOG_DEBUG, "passing over %s: %s", provider->name,
				 error_text());
		if (rc == -EINVAL && count == 0)
			break;
		count += rc == 0;
	}
	return count > 0 ? count : rc;
}

/* The setting may name layers too, as in tcp;ofi_rxm. */
static bool is_row_of(const struct provider *provider, const char *name)
{
	size_t len = strcspn(name, ";");
	return provider->name && strlen(provider->name) == len &&
	       strncmp(provider->name, name, len) == 0;
}

static bool has_row(const char *name)
{
	const struct provider *provider;
	for (size_t i = 0; (provider = provider_at(i)); i++)
		if (is_row_of(provider, name))
			return true;
	return false;
}

static int find_named(const struct settings *settings, struct observer *observer,
		      struct transport *transport)
{
	const char *name = settings->provider;
	bool known = has_row(name);
	int rc = fail(-ENODEV, "provider '%.64s' has no such endpoints: leave endpoint out", name);
	const struct provider *provider;
	for (size_t i = 0; rc == -ENODEV && (provider = provider_at(i)); i++)
		if ((known ? is_row_of(provider, name) : !provider->name) &&
		    suits_endpoint(provider, settings))
			rc = try_row(settings, observer, provider, name, transport);
	return rc < 0 ? rc : 1;
}

int discovery_run(const struct settings *settings, struct observer *observer,
		  struct transport transports[MAX_OFFERS])
{
	return strcmp(settings->provider, "auto") == 0
		       ? find_automatic(settings, observer, transports)
		       : find_named(settings, observer, transports);
}

int fabric_discover(const struct settings *settings, struct transport transports[MAX_OFFERS])
{
	return discovery_run(settings, NULL, transports);
}

bool discovery_finds(const struct provider *provider)
{
	struct found found = {.query = query_for(provider, provider->name)};
	int rc = find_nics(&found, "");
	fi_freeinfo(found.list);
	return rc == 0;
}

const struct nics *discovery_nics(const struct transport *transport)
{
	return &((const struct found *)transport->found)->nics;
}
