/* Finding a NIC's PCI address, in an imitation of sysfs. */
#include "rail/fabric/location.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <rdma/fabric.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char sysfs[] = "/tmp/fabrt-sysfs-XXXXXX";

static const char *const folders[] = {
	"devices",
	"devices/0000:3a:00.0",
	"devices/0000:3a:00.0/0000:3b:00.0",
	"devices/0000:3a:00.0/0000:3b:00.1",
	"devices/10000:00:03.0",
	"devices/10000:00:03.0/virtio2",
	"class",
	"class/infiniband",
	"class/infiniband/mlx5_1",
	"class/net",
	"class/net/bond0",
	"class/net/bond0.7",
	"class/net/eth0",
	"class/net/eth1",
	"class/net/eth2",
	"class/net/lo",
	"class/net/ring",
};

static const char *const links[][2] = {
	{"class/infiniband/mlx5_1/device", "../../../devices/0000:3a:00.0/0000:3b:00.1"},
	{"class/net/eth0/device", "../../../devices/0000:3a:00.0/0000:3b:00.0"},
	{"class/net/eth1/device", "../../../devices/0000:3a:00.0/0000:3b:00.1"},
	{"class/net/eth2/device", "../../../devices/10000:00:03.0/virtio2"},
	{"class/net/bond0/lower_eth1", "../eth1"},
	{"class/net/bond0/lower_eth0", "../eth0"},
	{"class/net/bond0.7/lower_bond0", "../bond0"},
	{"class/net/ring/lower_ring", "../ring"},
};

static void make_sysfs(void)
{
	cr_assert(mkdtemp(sysfs) && chdir(sysfs) == 0);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		cr_assert_eq(mkdir(folders[i], 0700), 0);
	for (size_t i = 0; i < COUNT_OF(links); i++)
		cr_assert_eq(symlink(links[i][1], links[i][0]), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_sysfs(void)
{
	nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(location, .init = make_sysfs, .fini = remove_sysfs);

static void assert_at(const char *domain, struct fid_nic *nic, const char *wanted)
{
	struct fi_domain_attr attr = {.name = (char *)domain};
	struct pci_text found =
		pci_format(location_of(&(struct fi_info){.domain_attr = &attr, .nic = nic}, sysfs));
	cr_assert_str_eq(found.text, wanted, "%s is at '%s', not '%s'", domain, found.text, wanted);
}

Test(location, believes_the_provider_first)
{
	struct fi_bus_attr bus = {.bus_type = FI_BUS_PCI, .attr.pci = {1, 0xc5, 0x1b, 2}};
	assert_at("eth0", &(struct fid_nic){.bus_attr = &bus}, "0001:c5:1b.2");
}

Test(location, looks_up_an_rdma_device_by_its_own_name)
{
	struct fi_device_attr device = {.name = "mlx5_1"};
	struct fi_bus_attr bus = {.bus_type = FI_BUS_UNKNOWN};
	assert_at("mlx5_1-rdm", &(struct fid_nic){.device_attr = &device, .bus_attr = &bus},
		  "0000:3b:00.1");
}

Test(location, looks_up_an_interface)
{
	assert_at("eth0", NULL, "0000:3b:00.0");
	assert_at("eth1:alias", &(struct fid_nic){0}, "0000:3b:00.1");
	assert_at("eth2", NULL, "10000:00:03.0");
}

Test(location, takes_a_bond_for_its_first_member)
{
	assert_at("bond0", NULL, "0000:3b:00.0");
	assert_at("bond0.7", NULL, "0000:3b:00.0");
}

Test(location, knows_none_for_what_has_no_device)
{
	assert_at("lo", NULL, "");
	assert_at("absent", NULL, "");
	assert_at("ring", NULL, "");
}
