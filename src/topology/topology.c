#include "topology/topology.h"

#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/heap.h"

_Static_assert(MAX_RAILS <= 64, "a set of rails is one word");

enum {
	VENDOR_AMD = 0x1002,
	VENDOR_NVIDIA = 0x10de,
	VENDOR_HABANA = 0x1da3,
	BASE_CLASS_DISPLAY = 0x03,
	CLASS_ACCELERATOR = 0x1200,
};

/* ---- Devices ---- */

/* Rage XL, Radeon 7000 and ES1000 drive the consoles of servers. The PCI class cannot identify
 * them, because many GPUs are VGA controllers too. */
static bool is_amd_console(unsigned model)
{
	static const uint16_t consoles[] = {0x4752, 0x5159, 0x515e, 0x515f, 0x5969};
	for (size_t i = 0; i < COUNT_OF(consoles); i++)
		if (model == consoles[i])
			return true;
	return false;
}

static bool is_accelerator(const struct hwloc_pcidev_attr_s *ids)
{
	bool is_display = ids->class_id >> 8 == BASE_CLASS_DISPLAY;
	switch (ids->vendor_id) {
	case VENDOR_NVIDIA:
		return is_display;
	case VENDOR_AMD:
		return is_display && !is_amd_console(ids->device_id);
	case VENDOR_HABANA:
		return ids->class_id == CLASS_ACCELERATOR;
	default:
		return false;
	}
}

static bool is_same_model(const struct hwloc_pcidev_attr_s *a, const struct hwloc_pcidev_attr_s *b)
{
	return a->vendor_id == b->vendor_id && a->device_id == b->device_id &&
	       a->class_id == b->class_id;
}

static hwloc_obj_t find_device(const struct topology *topology, struct pci_id id)
{
	return id.known ? hwloc_get_pcidev_by_busid(topology->tree, id.domain, id.bus, id.device,
						    id.function)
			: NULL;
}

static struct topology_device *find_or_insert(struct topology_device *devices, size_t *count,
					      hwloc_obj_t device)
{
	const struct hwloc_pcidev_attr_s *ids = &device->attr->pcidev;
	struct pci_id pci = {ids->domain, ids->bus, ids->dev, ids->func, true};
	size_t at = 0;
	while (at < *count && pci_rank(devices[at].pci) < pci_rank(pci))
		at++;
	if (at == *count || pci_rank(devices[at].pci) != pci_rank(pci)) {
		memmove(devices + at + 1, devices + at, ((*count)++ - at) * sizeof *devices);
		devices[at] = (struct topology_device){.pci = pci, .object = device};
	}
	return &devices[at];
}

/* Adds the devices with an accelerator's PCI ids, and those of the same model as @model, if any. */
static void add_accelerators(struct topology *topology, hwloc_obj_t model)
{
	for (hwloc_obj_t at = NULL; (at = hwloc_get_next_pcidev(topology->tree, at));)
		if (is_accelerator(&at->attr->pcidev) ||
		    (model && is_same_model(&at->attr->pcidev, &model->attr->pcidev)))
			find_or_insert(topology->accelerators, &topology->accelerator_count, at);
}

bool topology_add_accelerator(struct topology *topology, struct pci_id device)
{
	hwloc_obj_t model = find_device(topology, device);
	if (model)
		add_accelerators(topology, model);
	return model != NULL;
}

bool topology_add_rail(struct topology *topology, unsigned index, struct pci_id nic)
{
	hwloc_obj_t device = find_device(topology, nic);
	uint64_t rail = UINT64_C(1) << index;
	topology->all_rails |= rail;
	if (device)
		find_or_insert(topology->nics, &topology->nic_count, device)->rails |= rail;
	else
		topology->has_unknown_nic = true;
	return device != NULL;
}

const struct topology_device *topology_accelerator(const struct topology *topology,
						   struct pci_id device)
{
	for (size_t i = 0; device.known && i < topology->accelerator_count; i++)
		if (pci_rank(topology->accelerators[i].pci) == pci_rank(device))
			return &topology->accelerators[i];
	return NULL;
}

/* ---- Assigning rails to accelerators ---- */

static bool is_below(hwloc_obj_t object, hwloc_obj_t ancestor)
{
	while (object && object != ancestor)
		object = object->parent;
	return object != NULL;
}

static uint64_t nics_below(const struct topology *topology, hwloc_obj_t ancestor)
{
	uint64_t nics = 0;
	for (size_t i = 0; i < topology->nic_count; i++)
		if (is_below(topology->nics[i].object, ancestor))
			nics |= UINT64_C(1) << i;
	return nics;
}

static hwloc_obj_t nic_ancestor_of(const struct topology *topology,
				   const struct topology_device *accelerator)
{
	hwloc_obj_t nic_ancestor = accelerator->object;
	while (nic_ancestor->parent && !nics_below(topology, nic_ancestor))
		nic_ancestor = nic_ancestor->parent;
	return nic_ancestor;
}

/* Returns the NICs that the accelerators with this nic_ancestor share, as a mask of NIC indexes. A
 * NIC belongs to the lowest nic_ancestor above it. If that leaves none, all NICs below are used. */
static uint64_t pool_of(const struct topology *topology, hwloc_obj_t nic_ancestor)
{
	uint64_t below = nics_below(topology, nic_ancestor), pool = below;
	for (size_t i = 0; i < topology->accelerator_count; i++) {
		hwloc_obj_t other = topology->accelerators[i].nic_ancestor;
		if (other != nic_ancestor && is_below(other, nic_ancestor))
			pool &= ~nics_below(topology, other);
	}
	return pool ? pool : below;
}

/* Counts how many of the first @end accelerators have this nic_ancestor. */
static size_t count_sharing(const struct topology *topology, hwloc_obj_t nic_ancestor, size_t end)
{
	size_t count = 0;
	for (size_t i = 0; i < end; i++)
		count += topology->accelerators[i].nic_ancestor == nic_ancestor;
	return count;
}

/* Divides the NICs evenly. The first sharers each get one NIC of the remainder. */
static size_t start_of_share(size_t position, size_t nics, size_t sharers)
{
	return position * (nics / sharers) + min_u64(position, nics % sharers);
}

static uint64_t share_of(const struct topology *topology, size_t accelerator)
{
	hwloc_obj_t nic_ancestor = topology->accelerators[accelerator].nic_ancestor;
	uint32_t pool[MAX_RAILS];
	size_t nics = list_bits(pool_of(topology, nic_ancestor), pool);
	size_t sharers = count_sharing(topology, nic_ancestor, topology->accelerator_count);
	size_t position = count_sharing(topology, nic_ancestor, accelerator);
	size_t first = 0, end = nics;
	if (sharers > 1 && nics >= sharers) {
		first = start_of_share(position, nics, sharers);
		end = start_of_share(position + 1, nics, sharers);
	}
	uint64_t rails = 0;
	for (size_t i = first; i < end; i++)
		rails |= topology->nics[pool[i]].rails;
	return rails;
}

void topology_assign_rails(struct topology *topology)
{
	for (size_t i = 0; i < topology->accelerator_count; i++)
		topology->accelerators[i].nic_ancestor =
			nic_ancestor_of(topology, &topology->accelerators[i]);
	for (size_t i = 0; i < topology->accelerator_count; i++)
		topology->accelerators[i].rails =
			topology->has_unknown_nic ? topology->all_rails : share_of(topology, i);
}

/* ---- Loading ---- */

static int read_host(hwloc_topology_t tree)
{
	/* To list OS devices, hwloc's plugins would start every GPU driver and probe X displays. */
	hwloc_topology_set_type_filter(tree, HWLOC_OBJ_OS_DEVICE, HWLOC_TYPE_FILTER_KEEP_NONE);
	return hwloc_topology_load(tree) < 0 ? fail(-EIO, "hwloc cannot read this host's topology")
					     : 0;
}

static int read_dump(hwloc_topology_t tree, const char *xml_file)
{
	if (access(xml_file, R_OK) < 0)
		return fail_errno("cannot read the topology in '%.200s'", xml_file);
	if (hwloc_topology_set_xml(tree, xml_file) < 0 || hwloc_topology_load(tree) < 0)
		return fail(-EINVAL,
			    "'%.200s' is not an XML topology that hwloc " HWLOC_VERSION " can read",
			    xml_file);
	return 0;
}

static int read_tree(hwloc_topology_t tree, const char *xml_file)
{
	/* A container's cpuset must not hide the CPU sockets that devices are attached to. */
	hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
					       HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
	hwloc_topology_set_io_types_filter(tree, HWLOC_TYPE_FILTER_KEEP_ALL);
	if (xml_file)
		return read_dump(tree, xml_file);
	/* hwloc reads this variable too, but silently uses this host if the file is missing. */
	const char *named = secure_getenv("HWLOC_XMLFILE");
	return named && *named ? read_dump(tree, named) : read_host(tree);
}

static int adopt_tree(hwloc_topology_t tree, struct topology **made)
{
	size_t devices = (size_t)hwloc_get_nbobjs_by_type(tree, HWLOC_OBJ_PCI_DEVICE);
	*made = heap_alloc_zeroed(sizeof **made + devices * sizeof(struct topology_device));
	if (!*made)
		return fail(-ENOMEM, "no memory for a topology");
	(*made)->tree = tree;
	add_accelerators(*made, NULL);
	return 0;
}

int topology_load(const char *xml_file, struct topology **made)
{
	hwloc_topology_t tree;
	if (hwloc_topology_init(&tree) < 0)
		return fail(-ENOMEM, "no memory for a topology");
	int rc = read_tree(tree, xml_file);
	if (rc == 0)
		rc = adopt_tree(tree, made);
	if (rc < 0)
		hwloc_topology_destroy(tree);
	return rc;
}

void topology_free(struct topology *topology)
{
	if (topology)
		hwloc_topology_destroy(topology->tree);
	heap_free(topology);
}

/* ---- NUMA nodes ---- */

static hwloc_const_nodeset_t nodes_of(const struct topology *topology, hwloc_obj_t device)
{
	return hwloc_get_non_io_ancestor_obj(topology->tree, device)->nodeset;
}

uint64_t topology_rails_of_node(const struct topology *topology, unsigned node)
{
	uint64_t rails = 0;
	for (size_t i = 0; i < topology->nic_count; i++)
		if (hwloc_bitmap_isset(nodes_of(topology, topology->nics[i].object), node))
			rails |= topology->nics[i].rails;
	return rails;
}

bool topology_nics_differ_in_node(const struct topology *topology)
{
	for (size_t i = 1; i < topology->nic_count; i++)
		if (!hwloc_bitmap_isequal(nodes_of(topology, topology->nics[i].object),
					  nodes_of(topology, topology->nics[0].object)))
			return true;
	return false;
}

int topology_node_of(const struct topology *topology, struct pci_id device)
{
	hwloc_obj_t object = find_device(topology, device);
	if (!object || hwloc_bitmap_weight(nodes_of(topology, object)) != 1)
		return NO_SINGLE_NODE;
	return hwloc_bitmap_first(nodes_of(topology, object));
}

/* ---- Names ---- */

/* Prefers the name of the NIC's RDMA device. */
const char *topology_nic_name(const struct topology *topology, struct pci_id nic)
{
	hwloc_obj_t device = find_device(topology, nic);
	const char *name = "";
	for (hwloc_obj_t at = device ? device->io_first_child : NULL; at; at = at->next_sibling)
		if (at->type == HWLOC_OBJ_OS_DEVICE && at->name &&
		    (!*name || at->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS))
			name = at->name;
	return name;
}

static const char *vendor_name(unsigned vendor)
{
	switch (vendor) {
	case VENDOR_NVIDIA:
		return "NVIDIA";
	case VENDOR_AMD:
		return "AMD";
	case VENDOR_HABANA:
		return "Gaudi";
	default:
		return "accelerator";
	}
}

void topology_accelerator_name(const struct topology_device *accelerator,
			       char name[ACCELERATOR_NAME_SIZE])
{
	const struct hwloc_pcidev_attr_s *ids = &accelerator->object->attr->pcidev;
	const char *model = hwloc_obj_get_info_by_name(accelerator->object, "PCIDevice");
	if (model)
		snprintf(name, ACCELERATOR_NAME_SIZE, "%s %s", vendor_name(ids->vendor_id), model);
	else
		snprintf(name, ACCELERATOR_NAME_SIZE, "%s [%04x:%04x]", vendor_name(ids->vendor_id),
			 ids->vendor_id, ids->device_id);
}
