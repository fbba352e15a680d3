#include "rail/fabric/nics.h"

#include <stdio.h>
#include <string.h>

#include "runtime/error.h"

/* A provider's fabric that has a row of its own belongs to that row alone. */
static bool belongs_to(const struct provider *provider, const struct fi_info *info)
{
	const struct provider *row;
	for (size_t i = 0; (row = provider_at(i)); i++)
		if (row->base_name && strcmp(row->name, info->fabric_attr->name) == 0)
			return row == provider;
	return !provider->base_name;
}

/* Whether two entries could talk to each other. */
static bool is_like(const struct provider *provider, const struct fi_info *info,
		    const struct fi_info *model)
{
	return belongs_to(provider, info) && info->addr_format == model->addr_format &&
	       info->ep_attr->protocol == model->ep_attr->protocol &&
	       strcmp(info->fabric_attr->prov_name, model->fabric_attr->prov_name) == 0;
}

static bool is_word(const char *text, const char *word, size_t len)
{
	return text && strlen(text) == len && strncmp(text, word, len) == 0;
}

/* efa adds a suffix to the name of the device. */
static bool is_named(const struct fi_info *info, const char *name, size_t len)
{
	return is_word(info->domain_attr->name, name, len) ||
	       (info->nic && info->nic->device_attr &&
		is_word(info->nic->device_attr->name, name, len));
}

static bool has_nic(const struct nics *nics, const struct fi_info *info)
{
	for (unsigned i = 0; i < nics->count; i++)
		if (strcmp(nics->at[i]->domain_attr->name, info->domain_attr->name) == 0)
			return true;
	return false;
}

static void pick_all(const struct provider *provider, const struct fi_info *list,
		     const struct fi_info *model, struct nics *nics)
{
	nics->count = 0;
	for (const struct fi_info *info = list; info && nics->count < MAX_RAILS; info = info->next)
		if (is_like(provider, info, model) && !has_nic(nics, info))
			nics->at[nics->count++] = info;
}

static int fail_unknown(const struct nics *all, const char *name, size_t len)
{
	char known[160] = "";
	for (size_t i = 0, used = 0; i < all->count && used < sizeof known; i++)
		used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? "+" : "",
					 all->at[i]->domain_attr->name);
	return fail(-ENODEV, "nics names '%.*s', which is not up or not there: there are %s",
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
			return fail(-EINVAL,
				    "nics names '%.*s' twice: set rails for several on one",
				    (int)len, name);
		nics->at[nics->count++] = all->at[i];
		name += len;
		if (!*name)
			return 0;
	}
}

static int pick_like(const struct provider *provider, const struct fi_info *list,
		     const struct fi_info *model, const char *wanted, struct nics *nics)
{
	struct nics all;
	pick_all(provider, list, model, *wanted ? &all : nics);
	return *wanted ? pick_named(&all, wanted, nics) : 0;
}

/* The first entry, or the first with addresses of @format. */
static const struct fi_info *find_model(const struct provider *provider, const struct fi_info *list,
					uint32_t format)
{
	while (list && !(belongs_to(provider, list) &&
			 (format == FI_FORMAT_UNSPEC || list->addr_format == format)))
		list = list->next;
	return list;
}

/* Both sides must come to the same family, so the provider's order does not choose it. */
int nics_pick(const struct provider *provider, const struct fi_info *list, const char *wanted,
	      struct nics *nics)
{
	static const uint32_t formats[] = {FI_SOCKADDR_IN, FI_SOCKADDR_IN6, FI_FORMAT_UNSPEC};
	int rc = fail(-ENODEV, "libfabric has no NIC for provider '%s'",
		      provider->name ? provider->name : list->fabric_attr->prov_name);
	for (size_t i = 0; i < COUNT_OF(formats) && rc == -ENODEV; i++) {
		const struct fi_info *model = find_model(provider, list, formats[i]);
		if (model)
			rc = pick_like(provider, list, model, wanted, nics);
	}
	return rc;
}
