#include "rail/fabric/nics.h"

#include <stdio.h>
#include <string.h>

#include "rail/fabric/location.h"
#include "runtime/error.h"

#define NEEDS_IP "has no IP address, which RoCE and iWARP need: give its interface one"

/* A fabric that has its own row, such as efa-direct, belongs to that row only. */
static bool belongs_to(const struct provider *provider, const struct fi_info *info)
{
	const struct provider *row;
	for (size_t i = 0; (row = provider_at(i)); i++)
		if (row->base_name && strcmp(row->name, info->fabric_attr->name) == 0)
			return row == provider;
	return !provider->base_name;
}

static bool is_on_infiniband(const struct fi_info *info)
{
	const struct fi_link_attr *link = info->nic ? info->nic->link_attr : NULL;
	return link && link->network_type && strcmp(link->network_type, "InfiniBand") == 0;
}

/* The provider also lists each NIC by its GID, which only InfiniBand can connect to. */
static bool can_connect(const struct provider *provider, const struct fi_info *info)
{
	return belongs_to(provider, info) &&
	       (!provider->uses_rdma_cm || info_has_ip(info) || is_on_infiniband(info));
}

bool nics_are_compatible(const struct provider *provider, const struct fi_info *info,
			 const struct fi_info *model)
{
	return can_connect(provider, info) &&
	       (info->addr_format == model->addr_format ||
		(info_uses_ip(info) && info_uses_ip(model))) &&
	       info->ep_attr->protocol == model->ep_attr->protocol &&
	       strcmp(info->fabric_attr->prov_name, model->fabric_attr->prov_name) == 0;
}

static bool equals(const char *text, const char *word, size_t len)
{
	return text && strlen(text) == len && strncmp(text, word, len) == 0;
}

/* Matches the domain's name or the device's. They differ on efa, which adds a suffix. */
static bool is_named(const struct fi_info *info, const char *name, size_t len)
{
	return equals(info->domain_attr->name, name, len) ||
	       (info->nic && info->nic->device_attr &&
		equals(info->nic->device_attr->name, name, len));
}

static bool has_nic(const struct nics *nics, const struct fi_info *info)
{
	for (unsigned i = 0; i < nics->count; i++)
		if (strcmp(nics->at[i]->domain_attr->name, info->domain_attr->name) == 0)
			return true;
	return false;
}

static bool has_format(const struct fi_info *info, uint32_t format)
{
	return format == FI_FORMAT_UNSPEC || info->addr_format == format;
}

static void pick_all(const struct provider *provider, const struct fi_info *list,
		     const struct fi_info *model, uint32_t format, struct nics *nics)
{
	nics->count = 0;
	for (const struct fi_info *info = list; info && nics->count < MAX_RAILS; info = info->next)
		if (nics_are_compatible(provider, info, model) && has_format(info, format) &&
		    !has_nic(nics, info))
			nics->at[nics->count++] = info;
}

/* InfiniBand and Ethernet are separate networks, and a host with both has the second for other
 * traffic. */
static void keep_link_layer(struct nics *nics, const struct fi_info *model)
{
	unsigned kept = 0;
	for (unsigned i = 0; i < nics->count; i++)
		if (is_on_infiniband(nics->at[i]) == is_on_infiniband(model))
			nics->at[kept++] = nics->at[i];
	nics->count = kept;
}

static int fail_unknown(const struct nics *all, const char *name, size_t len)
{
	char known[160] = "";
	for (size_t i = 0, used = 0; i < all->count && used < sizeof known; i++)
		used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? "+" : "",
					 all->at[i]->domain_attr->name);
	return fail(-ENODEV, "nics names '%.*s', which is down or does not exist: the NICs are %s",
		    (int)min_u64(len, 64), name, known);
}

static int pick_named(const struct nics *all, const char *wanted, struct nics *nics)
{
	nics->count = 0;
	for (const char *name = wanted;; name++) {
		size_t len = strcspn(name, "+");
		if (len == 0)
			return fail(-EINVAL, "nics must be names joined by +, as in eth0+eth1");
		unsigned i = 0;
		while (i < all->count && !is_named(all->at[i], name, len))
			i++;
		if (i == all->count)
			return fail_unknown(all, name, len);
		if (has_nic(nics, all->at[i]))
			return fail(
				-EINVAL,
				"nics names '%.*s' twice: for several rails on a NIC, set rails",
				(int)len, name);
		nics->at[nics->count++] = all->at[i];
		name += len;
		if (!*name)
			return 0;
	}
}

static int pick_compatible(const struct provider *provider, const struct fi_info *list,
			   const struct fi_info *model, uint32_t format, const char *wanted,
			   struct nics *nics)
{
	struct nics all;
	pick_all(provider, list, model, format, *wanted ? &all : nics);
	if (*wanted)
		return pick_named(&all, wanted, nics);
	keep_link_layer(nics, model);
	return 0;
}

/* Returns the first fi_info with addresses of @format, or of any for FI_FORMAT_UNSPEC. One on
 * InfiniBand comes before any other. */
static const struct fi_info *find_model(const struct provider *provider, const struct fi_info *list,
					uint32_t format)
{
	const struct fi_info *model = NULL;
	for (const struct fi_info *info = list; info; info = info->next)
		if (can_connect(provider, info) && has_format(info, format) &&
		    (!model || (is_on_infiniband(info) && !is_on_infiniband(model))))
			model = info;
	return model;
}

static bool is_same_device(const struct fi_info *info, const struct fi_info *other)
{
	return strcmp(location_device_name(info), location_device_name(other)) == 0;
}

static bool has_any_ip(const struct fi_info *list, const struct fi_info *nic)
{
	while (list && !(is_same_device(list, nic) && info_has_ip(list)))
		list = list->next;
	return list != NULL;
}

static bool is_wanted(const struct fi_info *info, const char *wanted)
{
	for (const char *name = wanted; *name; name += strspn(name, "+")) {
		size_t len = strcspn(name, "+");
		if (is_named(info, name, len))
			return true;
		name += len;
	}
	return !*wanted;
}

/* Gives a better reason for -ENODEV if a wanted NIC is there, but lacks an address. */
static int fail_absent(const struct provider *provider, const struct fi_info *list,
		       const char *wanted)
{
	for (const struct fi_info *info = list; info && provider->uses_rdma_cm; info = info->next)
		if (is_wanted(info, wanted) && !is_on_infiniband(info) && !has_any_ip(list, info))
			return fail(-ENODEV, "%s " NEEDS_IP, location_device_name(info));
	return -ENODEV;
}

/* A peer of wire version 1 uses only the default addresses, so the order of the families is fixed
 * here and not left to the provider. */
int nics_pick(const struct provider *provider, const struct fi_info *list, const char *wanted,
	      struct nics *nics)
{
	static const uint32_t formats[] = {FI_SOCKADDR_IN, FI_SOCKADDR_IN6, FI_FORMAT_UNSPEC};
	int rc = fail(-ENODEV, "libfabric has no NIC for provider '%s'",
		      provider->name ? provider->name : list->fabric_attr->prov_name);
	for (size_t i = 0; i < COUNT_OF(formats) && rc == -ENODEV; i++) {
		const struct fi_info *model = find_model(provider, list, formats[i]);
		if (model)
			rc = pick_compatible(provider, list, model, formats[i], wanted, nics);
	}
	return rc == -ENODEV ? fail_absent(provider, list, wanted) : rc;
}

static bool has_device(const struct nics *nics, const struct fi_info *info)
{
	for (unsigned i = 0; i < nics->count; i++)
		if (is_same_device(nics->at[i], info))
			return true;
	return false;
}

void nics_list_left_out(const struct provider *provider, const struct fi_info *list,
			const struct nics *picked, struct nics *left_out)
{
	left_out->count = 0;
	for (const struct fi_info *info = list; info && provider->uses_rdma_cm; info = info->next)
		if (!has_device(picked, info) && !has_device(left_out, info) &&
		    picked->count + left_out->count < MAX_RAILS)
			left_out->at[left_out->count++] = info;
}

const char *nics_why_left_out(const struct fi_info *list, const struct nics *picked,
			      const struct fi_info *nic)
{
	if (!has_any_ip(list, nic))
		return is_on_infiniband(nic) ? "has no IP address, unlike the NICs in use: give it "
					       "one with IPoIB"
					     : NEEDS_IP;
	if (!is_on_infiniband(nic) && is_on_infiniband(picked->at[0]))
		return "is on Ethernet, and the NICs in use are on InfiniBand: to use it, set nics";
	return "has no IPv4 address, unlike the NICs in use: give its interface one";
}
