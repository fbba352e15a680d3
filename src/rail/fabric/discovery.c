/* Finds the providers and NICs that the settings allow, for fabrt_open and for a survey. */
#include <stdio.h>
#include <string.h>

#include "rail/fabric/fabric.h"
#include "rail/fabric/interfaces.h"
#include "rail/fabric/location.h"
#include "rail/fabric/nics.h"
#include "rail/reach.h"
#include "rail/survey.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"
#include "wire/datagram.h"

/* The private state of a transport. */
struct found {
	struct query query;
	struct fi_info *list;
	struct nics nics, left_out; /* these point into @list */
	struct rail_addresses addresses;
};

/* During a survey, discovery reports each row that it tries. Otherwise the state is NULL. */
struct survey_state {
	const struct survey *survey;
	uint64_t rows_tried; /* one bit for each row of the provider table */
};

/* ---- The NICs' addresses ---- */

static union ip address_of(const struct fi_info *info)
{
	return ip_from_bytes(info->src_addr, info->src_addrlen);
}

static bool is_on_nic(const struct found *found, const struct fi_info *info, unsigned nic)
{
	const struct fi_info *model = found->nics.at[nic];
	return info_has_ip(info) && nics_are_compatible(found->query.provider, info, model) &&
	       strcmp(info->domain_attr->name, model->domain_attr->name) == 0;
}

/* Returns the first fi_info of a NIC that has the address @host, or else the NIC's default. */
static const struct fi_info *find_at_address(const struct found *found, unsigned nic,
					     const union ip *host)
{
	for (const struct fi_info *info = found->list; info; info = info->next) {
		if (!is_on_nic(found, info, nic))
			continue;
		union ip ip = address_of(info);
		if (ip_same_host(&ip, host))
			return info;
	}
	return found->nics.at[nic];
}

static void add_address(struct rail_addresses *list, unsigned nic, const struct fi_info *info)
{
	union ip ip = address_of(info);
	for (unsigned i = 0; i < list->count; i++)
		if (list->at[i].rails == rail_bit(nic) && ip_same_host(&list->at[i].at.ip, &ip))
			return;
	if (list->count < MAX_RAIL_ADDRESSES)
		list->at[list->count++] =
			(struct rail_address){.rails = rail_bit(nic), .at = ip_alone(&ip)};
}

/* Returns NULL unless every NIC has an IP address. */
static const struct rail_addresses *list_addresses(struct found *found)
{
	for (unsigned nic = 0; nic < found->nics.count; nic++) {
		if (!info_has_ip(found->nics.at[nic]))
			return NULL;
		add_address(&found->addresses, nic, found->nics.at[nic]);
	}
	for (const struct fi_info *info = found->list; info; info = info->next)
		for (unsigned nic = 0; nic < found->nics.count; nic++)
			if (is_on_nic(found, info, nic))
				add_address(&found->addresses, nic, info);
	interfaces_read_prefixes(&found->addresses);
	return &found->addresses;
}

/* A provider that uses sockets binds them to a NIC's address, but the kernel picks the interface.
 */
static void warn_of_shared_routes(const struct found *found, const struct settings *settings)
{
	const struct rail_address *at = found->addresses.at;
	for (unsigned nic = 1; nic < found->nics.count; nic++) {
		for (unsigned other = 0; other < nic; other++) {
			if (!ip_same_subnet(&at[nic].at, &at[other].at) ||
			    interfaces_route_from(&at[nic].at) !=
				    interfaces_route_from(&at[other].at))
				continue;
			log_line(settings, LOG_WARN,
				 "%s and %s are on one subnet, and the kernel sends the traffic of "
				 "both "
				 "through one interface: give each its own subnet, or a routing "
				 "rule for "
				 "its source address",
				 found->nics.at[other]->domain_attr->name,
				 found->nics.at[nic]->domain_attr->name);
			break;
		}
	}
}

/* ---- The transport for one row of the provider table ---- */

/* A send that is not eager completes only when the receiver has fetched it. */
static void warn_of_small_eager_size(const struct provider *provider,
				     const struct settings *settings)
{
	size_t needed = provider->caps.max_frame + DATAGRAM_PREFIX_SIZE;
	if (fi_version() < provider->frames_are_eager_from &&
	    provider_variable(provider->eager_size_variable) < needed)
		log_line(settings, LOG_WARN,
			 "with this libfabric, a peer that stalls and dies keeps slots of %s's "
			 "transmit queue for good: set %s=%zu",
			 provider->name, provider->eager_size_variable, needed);
}

static void warn_of_unshared_receives(const struct provider *provider,
				      const struct settings *settings)
{
	const char *variable = provider->shared_receives_variable;
	if (variable && !provider_variable_is_on(variable))
		log_line(settings, LOG_WARN,
			 "on %s with endpoint=rdm, libfabric can crash this process when a peer "
			 "closes: set %s=1, or endpoint=msg",
			 provider->name, variable);
}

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
	int rc = transport->nics > 0 ? 0 : provider_query(&found->query, host, &at_host);
	const struct fi_info *info =
		transport->nics > 0 ? find_at_address(found, nic, host) : at_host;
	if (rc == 0 && found->query.provider->connectionless)
		rc = connectionless_rail_open(loop, &found->query, info, rail);
	else if (rc == 0)
		rc = connected_rail_open(loop, &found->query, info, rail);
	if (rc == 0)
		(*rail)->pci = location_of(info, "/sys");
	fi_freeinfo(at_host);
	return rc;
}

/* If no NIC matches, asks again without device memory, and then without RMA. Staging and emulated
 * transfers replace what is missing. */
static int find_nics(struct found *found, const char *wanted)
{
	struct fi_info *list = NULL;
	int rc = provider_query(&found->query, NULL, &list);
	found->list = list;
	if (rc == 0)
		rc = nics_pick(found->query.provider, list, wanted, &found->nics);
	if (rc != -ENODEV || !found->query.wants_rma)
		return rc;
	fi_freeinfo(list);
	found->query.wants_rma = found->query.wants_devices;
	found->query.wants_devices = false;
	return find_nics(found, wanted);
}

/* Whether a peer's rails should use the local address of its control connection. By default such
 * a provider would use the external interface, whichever one the peer came through. */
static bool follows_control(const struct found *found, const struct settings *settings)
{
	return found->query.provider->follows_control && !settings->nics[0] &&
	       info_uses_ip(found->nics.at[0]);
}

static void note_left_out(struct found *found, const struct settings *settings)
{
	nics_list_left_out(found->query.provider, found->list, &found->nics, &found->left_out);
	for (unsigned i = 0; i < found->left_out.count; i++) {
		const struct fi_info *nic = found->left_out.at[i];
		log_line(settings, LOG_WARN, "passing over %s, which %s", location_device_name(nic),
			 nics_why_left_out(found->list, &found->nics, nic));
	}
}

static int find_transport(const struct settings *settings, const struct query *query,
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
	/* Offer the name with its layers: tcp and tcp;ofi_rxm cannot communicate. */
	const struct provider *provider = query->provider;
	snprintf(transport->offer.provider, sizeof transport->offer.provider, "%s",
		 provider->base_name ? provider->name : found->nics.at[0]->fabric_attr->prov_name);
	transport->offer.connectionless = provider->connectionless;
	transport->nics = follows_control(found, settings) ? 0 : found->nics.count;
	transport->addresses = transport->nics > 0 ? list_addresses(found) : NULL;
	/* A connectionless endpoint also sends from its address, so that cannot be a wildcard. */
	transport->listens_on_wildcard = transport->nics == 0 && provider->uses_sockets &&
					 !provider->connectionless &&
					 interfaces_ipv6_accepts_ipv4();
	if (transport->addresses && provider->uses_sockets)
		warn_of_shared_routes(found, settings);
	if (!settings->nics[0])
		note_left_out(found, settings);
	warn_of_small_eager_size(provider, settings);
	warn_of_unshared_receives(provider, settings);
	return 0;
}

static struct query query_for(const struct provider *provider, const char *name)
{
	return (struct query){.provider = provider,
			      .name = provider->base_name ? provider->base_name : name,
			      .wants_rma = provider->caps.max_piece > 0,
			      .wants_devices = provider->caps.pins};
}

/* ---- Choosing rows ---- */

static uint64_t row_bit(const struct provider *provider)
{
	return UINT64_C(1) << (provider - provider_at(0));
}

static void report_unusable(const struct survey *survey, const struct provider *provider,
			    int status)
{
	struct offer offer = {.connectionless = provider->connectionless};
	snprintf(offer.provider, sizeof offer.provider, "%.*s", (int)sizeof offer.provider - 1,
		 provider->name ? provider->name : survey->loop->settings.provider);
	survey_unusable(survey, &offer, status);
}

static void report_row(struct survey_state *state, const struct provider *provider, int status,
		       const struct transport *transport)
{
	state->rows_tried |= row_bit(provider);
	if (status < 0) {
		report_unusable(state->survey, provider, status);
		return;
	}
	const struct found *found = transport->found;
	const struct nics *nics = &found->nics;
	struct nic_label labels[MAX_RAILS];
	for (unsigned i = 0; i < nics->count; i++)
		labels[i] = (struct nic_label){location_device_name(nics->at[i]),
					       location_of(nics->at[i], "/sys")};
	survey_transport(state->survey, transport, labels, nics->count);
	for (unsigned i = 0; i < found->left_out.count; i++) {
		const struct fi_info *nic = found->left_out.at[i];
		struct nic_label label = {location_device_name(nic), location_of(nic, "/sys")};
		survey_unusable_nic(
			state->survey, &label,
			fail(-EADDRNOTAVAIL, "it %s", nics_why_left_out(found->list, nics, nic)));
	}
}

static int try_row(const struct settings *settings, struct survey_state *state,
		   const struct provider *provider, const char *name, struct transport *transport)
{
	struct query query = query_for(provider, name);
	int rc = find_transport(settings, &query, transport);
	if (state)
		report_row(state, provider, rc, transport);
	return rc;
}

static bool suits_endpoint(const struct provider *provider, const struct settings *settings)
{
	return settings->endpoint == ENDPOINT_AUTO ||
	       provider->connectionless == (settings->endpoint == ENDPOINT_RDM);
}

/* Tries each automatic provider once, by its first row that suits the endpoint setting. */
static int find_automatic(const struct settings *settings, struct survey_state *state,
			  struct transport *transports)
{
	const struct provider *provider, *tried = NULL;
	int count = 0, rc = -ENODEV;
	for (size_t i = 0; (provider = provider_at(i)); i++) {
		if (!provider->automatic || !suits_endpoint(provider, settings) ||
		    (tried && strcmp(tried->name, provider->name) == 0))
			continue;
		tried = provider;
		rc = try_row(settings, state, provider, provider->name, &transports[count]);
		if (rc < 0)
			log_line(settings, LOG_DEBUG, "skipping provider %s: %s", provider->name,
				 error_text());
		if (rc == -EINVAL && count == 0)
			break;
		count += rc == 0;
	}
	return count > 0 ? count : rc;
}

/* The provider setting may name layers too, as in tcp;ofi_rxm. */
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

static int find_named(const struct settings *settings, struct survey_state *state,
		      struct transport *transport)
{
	const char *name = settings->provider;
	bool known = has_row(name);
	int rc = fail(-ENODEV, "provider '%.64s' lacks that endpoint type: unset endpoint", name);
	const struct provider *provider;
	for (size_t i = 0; rc == -ENODEV && (provider = provider_at(i)); i++)
		if ((known ? is_row_of(provider, name) : !provider->name) &&
		    suits_endpoint(provider, settings))
			rc = try_row(settings, state, provider, name, transport);
	return rc < 0 ? rc : 1;
}

static int discover(const struct settings *settings, struct survey_state *state,
		    struct transport transports[MAX_OFFERS])
{
	return strcmp(settings->provider, "auto") == 0 ? find_automatic(settings, state, transports)
						       : find_named(settings, state, transports);
}

int fabric_discover(const struct settings *settings, struct transport transports[MAX_OFFERS])
{
	return discover(settings, NULL, transports);
}

static bool has_any_nic(const struct provider *provider)
{
	struct found found = {.query = query_for(provider, provider->name)};
	int rc = find_nics(&found, "");
	fi_freeinfo(found.list);
	return rc == 0;
}

/* Reports the providers that are present but that the settings exclude. They are not opened, since
 * that has side effects: shm installs signal handlers. */
static void report_excluded(const struct survey_state *state)
{
	const char *why = strcmp(state->survey->loop->settings.provider, "auto") == 0
				  ? "provider=auto does not choose it"
				  : "the settings leave it out";
	const struct provider *provider;
	for (size_t i = 0; (provider = provider_at(i)); i++)
		if (provider->name && !(state->rows_tried & row_bit(provider)) &&
		    has_any_nic(provider))
			report_unusable(state->survey, provider,
					fail(-ECANCELED, "%s: set provider=%s endpoint=%s", why,
					     provider->name,
					     provider->connectionless ? "rdm" : "msg"));
}

void fabric_survey(const struct survey *survey)
{
	struct survey_state state = {.survey = survey};
	struct transport transports[MAX_OFFERS];
	const struct settings *settings = &survey->loop->settings;
	int count = allows_fabric(settings) ? discover(settings, &state, transports) : 0;
	for (int i = 0; i < count; i++)
		transports[i].forget(&transports[i]);
	report_excluded(&state);
}
