/* The description of a device, which libfabric copies and frees through its operations. */
#include <stdlib.h>

#include "info.h"

struct nic {
	struct fid_nic fid;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	struct cxi_nic_attr cxi;
};

static int close_nic(struct fid *fid)
{
	struct nic *nic = container_of(fid, struct nic, fid.fid);
	free(nic->device.name);
	free(nic);
	return 0;
}

static int control_nic(struct fid *fid, int command, void *argument)
{
	if (command != FI_DUP)
		return -FI_ENOSYS;
	*(struct fid_nic **)argument = nic_copy(container_of(fid, struct fid_nic, fid));
	return 0;
}

/* Not defined with OPS, because libfabric calls each of these operations that is not NULL. */
static struct fi_ops nic_ops = {.size = sizeof nic_ops, .close = close_nic, .control = control_nic};

struct fid_nic *nic_copy(const struct fid_nic *from)
{
	struct nic *nic = allocate(sizeof *nic);
	*nic = (struct nic){
		.fid = {.fid = {.fclass = FI_CLASS_NIC, .ops = &nic_ops},
			.device_attr = &nic->device,
			.bus_attr = &nic->bus,
			.link_attr = &nic->link},
		.device = {.name = duplicate_text(from->device_attr->name)},
		.bus = *from->bus_attr,
		.link = *from->link_attr, /* its strings are static */
	};
	if (from->prov_attr) {
		nic->cxi = *(const struct cxi_nic_attr *)from->prov_attr;
		nic->fid.prov_attr = &nic->cxi;
	}
	return &nic->fid;
}
