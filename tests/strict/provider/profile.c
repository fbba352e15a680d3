#include "profile.h"

#include <string.h>

#define KIB ((size_t)1024)
#define BY_ADDRESS (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

/* Some size limits are far below the real ones, so that tests of ordinary size reach them. */
static const struct profile profiles[] = {
	{
		.name = "efa",
		.provider = "efa",
		.fabric = "efa",
		.device = "rdmap",
		.domain_suffix = "-rdm",
		.sibling = "efa-direct",
		.endpoint = FI_EP_RDM,
		.address_size = 32,
		.max_send = SIZE_MAX,
		.max_rma = SIZE_MAX,
		.mr_mode = BY_ADDRESS,
		.mr_mode_if_offered = FI_MR_LOCAL,
		.order_if_asked = FI_ORDER_SAS,
		.has_efa_options = true,
		.invents_cuda_keys = true,
		.confirms_delivery = true,
		.hides_slots = true,
		.loses_batch_before_handshake = true,
		.loses_batch_that_overflows = true,
	},
	{
		.name = "efa-direct",
		.provider = "efa",
		.fabric = "efa-direct",
		.device = "rdmap",
		.domain_suffix = "-rdm",
		.sibling = "efa",
		.endpoint = FI_EP_RDM,
		.address_size = 32,
		.max_send = 8 * KIB,
		.max_rma = 256 * KIB,
		.mode = FI_CONTEXT2,
		.mode_for_rma = FI_RX_CQ_DATA,
		.mr_mode = BY_ADDRESS | FI_MR_LOCAL,
		.has_wait_fd = true,
		.has_efa_options = true,
		.target_must_know_initiator = true,
		.loses_batch_that_overflows = true,
	},
	{
		.name = "verbs",
		.provider = "verbs",
		.fabric = "IB-0xfe80000000000000",
		.device = "mlx5_",
		.domain_suffix = "",
		.endpoint = FI_EP_MSG,
		.max_send = 256 * KIB,
		.max_rma = 256 * KIB,
		.mode_for_rma = FI_RX_CQ_DATA,
		.mr_mode = BY_ADDRESS | FI_MR_LOCAL,
		.order = FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS | FI_ORDER_WAW | FI_ORDER_WAS |
			 FI_ORDER_SAW | FI_ORDER_SAS,
		.has_wait_fd = true,
		.has_verbs_cq = true,
		.inline_size = 256,
		.refuses_delivery_hint = true,
		/* The real provider's registration cache keeps closed keys valid. */
		.closed_keys_work = true,
	},
	{
		.name = "cxi",
		.provider = "cxi",
		.fabric = "cxi",
		.device = "cxi",
		.domain_suffix = "",
		.endpoint = FI_EP_RDM,
		.address_size = 8,
		.max_send = UINT32_MAX,
		.max_rma = UINT32_MAX,
		/* The real provider can also use keys that the client chooses. */
		.mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
		.order_if_asked = FI_ORDER_SAS | FI_ORDER_WAW,
		.has_wait_fd = true,
		.has_cxi_controls = true,
		.maps_one_mapping = true,
		.confirms_delivery = true,
		/* Unless the domain's controls turn that off. */
		.closed_keys_work = true,
	},
	{
		.name = "plain",
		.provider = "plain",
		.fabric = "plain",
		.device = "plain",
		.domain_suffix = "",
		.endpoint = FI_EP_RDM,
		.address_size = 24,
		.max_send = 64 * KIB,
		.mode = FI_CONTEXT,
		.mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
	},
	{0},
};

const struct profile *profile_named(const char *name)
{
	for (const struct profile *profile = profiles; name && profile->name; profile++)
		if (strcmp(profile->name, name) == 0)
			return profile;
	return NULL;
}

const struct profile *profile_of_fabric(const char *fabric)
{
	for (const struct profile *profile = profiles; profile->name; profile++)
		if (strcmp(profile->fabric, fabric) == 0)
			return profile;
	return NULL;
}
