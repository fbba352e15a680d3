#include "domain.h"

#include <stdlib.h>

#include "av.h"
#include "cq.h"
#include "endpoint.h"
#include "info.h"
#include "memory.h"

/* From rdma/fi_cxi_ext.h, which only a build with that provider installs. */
enum {
	CXI_SET_MR_MATCH_EVENTS = -(0xccc << 16) + 3,
	CXI_GET_MR_MATCH_EVENTS,
	CXI_SET_OPTIMIZED_MRS,
	CXI_GET_OPTIMIZED_MRS,
	CXI_SET_PROV_KEY_CACHE,
};

static int close_domain(struct fid *fid)
{
	struct domain *domain = domain_of(fid);
	if (domain->users)
		return -FI_EBUSY;
	domain->fabric->users--;
	free(domain);
	return 0;
}

static int control_domain(struct fid *fid, int command, void *argument)
{
	struct domain *domain = domain_of(fid);
	bool *value = argument;
	if (!domain->profile->has_cxi_controls)
		return -FI_ENOSYS;
	switch (command) {
	case CXI_SET_MR_MATCH_EVENTS:
		domain->mr_match_events = *value;
		return 0;
	case CXI_GET_MR_MATCH_EVENTS:
		*value = domain->mr_match_events;
		return 0;
	case CXI_SET_OPTIMIZED_MRS:
		domain->optimized_mrs = *value;
		return 0;
	case CXI_GET_OPTIMIZED_MRS:
		*value = domain->optimized_mrs;
		return 0;
	case CXI_SET_PROV_KEY_CACHE:
		domain->key_cache = *value;
		return 0;
	default:
		return -FI_EINVAL;
	}
}

OPS(fi_ops, fid_ops, .close = close_domain, .control = control_domain);
OPS(fi_ops_domain, domain_ops, .av_open = av_open, .cq_open = cq_open, .endpoint = endpoint_open);
OPS(fi_ops_mr, mr_ops, .reg = region_register, .regattr = region_register_attr);

/* Each domain's keys are far from those of other domains, so a key used on the wrong NIC is
 * detected. */
static uint64_t choose_first_key(void)
{
	uint64_t rng = clock_now() ^ (uint64_t)getpid() << 40;
	return 1 + rng_below(&rng, UINT64_C(1) << 62);
}

/* Returns -FI_EINVAL unless the authorization key, if there is one, names the NIC's service. */
static int choose_vni(const struct fabric *fabric, const struct fi_domain_attr *attr, int nic)
{
	const struct {
		uint32_t service;
		uint16_t vni;
	} *key = (const void *)attr->auth_key;
	if (!fabric->profile->has_cxi_controls)
		return key ? -FI_EINVAL : 0;
	if (!key)
		return fabric->knobs.vni;
	return attr->auth_key_size == sizeof *key && key->service == FIRST_SERVICE + (unsigned)nic
		       ? key->vni
		       : -FI_EINVAL;
}

int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **made,
		void *context)
{
	struct fabric *fabric = fabric_of(&fid->fid);
	int nic = info_nic(fabric->profile, info);
	int vni = choose_vni(fabric, info->domain_attr, nic);
	if (nic < 0 || vni < 0)
		return -FI_EINVAL;
	if (fabric->board->nics[nic].unopenable)
		return -FI_ENODEV;
	struct domain *domain = allocate(sizeof *domain);
	*domain = (struct domain){
		.fid = {.fid = {FI_CLASS_DOMAIN, context, &fid_ops},
			.ops = &domain_ops,
			.mr = &mr_ops},
		.fabric = fabric,
		.profile = fabric->profile,
		.knobs = &fabric->knobs,
		.nic = &fabric->board->nics[nic],
		.rng = fabric->knobs.seed * STRICT_MAX_NICS + (unsigned)nic,
		.vni = (uint16_t)vni,
		.mr_mode = info->domain_attr->mr_mode | fabric->profile->mr_mode,
		.has_hmem = fabric->knobs.hmem && info->caps & FI_HMEM,
		.optimized_mrs = true,
		.key_cache = true,
		.first_key = choose_first_key(),
	};
	domain->next_key = domain->first_key;
	list_init(&domain->endpoints);
	fabric->users++;
	*made = &domain->fid;
	return 0;
}

bool domain_revokes_keys(const struct domain *domain)
{
	return !domain->profile->closed_keys_work ||
	       ((domain->mr_match_events || !domain->key_cache) && !domain->optimized_mrs);
}

bool domain_chance(struct domain *domain, uint64_t times, uint64_t out_of)
{
	return rng_below(&domain->rng, out_of) < times;
}
