/* <fabrt/topology.h> */
#include "api/runtime.h"

#include "rail/fabric/location.h"
#include "topology/topology.h"

struct report {
	const struct topology *topology;
	fabrt_device_fn fn;
	void *arg;
};

static void report_device(const struct report *report, uint32_t kind, struct pci_id pci,
			  const char *name, uint64_t rails)
{
	uint32_t list[MAX_RAILS];
	struct pci_text address = pci_format(pci);
	fabrt_device_t device = {
		.kind = kind,
		.numa_node = topology_node_of(report->topology, pci),
		.pci = address.text,
		.name = name,
		.rails = list,
		.rail_count = list_bits(rails, list),
	};
	report->fn(report->arg, &device);
}

static void report_accelerators(const struct report *report)
{
	for (size_t i = 0; i < report->topology->accelerator_count; i++) {
		const struct topology_device *accelerator = &report->topology->accelerators[i];
		char name[ACCELERATOR_NAME_SIZE];
		topology_accelerator_name(accelerator, name);
		report_device(report, FABRT_DEVICE_ACCELERATOR, accelerator->pci, name,
			      accelerator->rails);
	}
}

static void report_nics_of(const struct report *report, const struct rail_set *set)
{
	for (unsigned i = 0; i < set->transport->nics && i < set->count; i++)
		report_device(report, FABRT_DEVICE_NIC, set->at[i]->pci, location_name(set->at[i]),
			      rail_set_on_nic(set, set->at[i]->nic));
}

static int check_function(fabrt_device_fn fn)
{
	return fn ? 0 : fail(-EINVAL, "the callback for the topology is NULL");
}

int fabrt_topology(fabrt_t *rt, fabrt_device_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	if (rc == 0)
		rc = check_function(fn);
	if (rc == 0)
		rc = nearness_load_topology(&rt->regions.nearness);
	if (rc < 0)
		return finish_call(rc);
	const struct report report = {rt->regions.nearness.topology, fn, arg};
	if (rt->rails.best)
		report_nics_of(&report, rt->rails.best);
	report_accelerators(&report);
	return 0;
}

static int parse_nic(const char *text, struct pci_id *ids, size_t at)
{
	if (!text)
		return fail(-EINVAL, "nics[%zu] is NULL", at);
	ids[at] = pci_parse(text);
	if (!ids[at].known)
		return fail(-EINVAL, "'%.64s' is not a PCI address, such as 0000:3b:00.0", text);
	for (size_t i = 0; i < at; i++)
		if (pci_rank(ids[i]) == pci_rank(ids[at]))
			return fail(-EINVAL, "the NIC %s is named twice", pci_format(ids[i]).text);
	return 0;
}

static int parse_nics(const char *const *nics, size_t count, struct pci_id ids[MAX_RAILS])
{
	if (count > MAX_RAILS)
		return fail(-EINVAL, "%zu NICs are more than the %d that a runtime can use", count,
			    MAX_RAILS);
	int rc = count > 0 ? check_given(nics, "nics") : 0;
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = parse_nic(nics[i], ids, i);
	return rc;
}

static int assign_nics(struct topology *topology, const struct pci_id *ids, size_t count)
{
	for (unsigned i = 0; i < count; i++) {
		struct pci_text address = pci_format(ids[i]);
		if (topology_accelerator(topology, ids[i]))
			return fail(-ENODEV, "%s is an accelerator, not a NIC", address.text);
		if (!topology_add_rail(topology, i, ids[i]))
			return fail(-ENODEV, "the topology has no PCI device %s", address.text);
	}
	topology_assign_rails(topology);
	return 0;
}

static void report_dump(const struct report *report, const struct pci_id *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		report_device(report, FABRT_DEVICE_NIC, ids[i],
			      topology_nic_name(report->topology, ids[i]), UINT64_C(1) << i);
	report_accelerators(report);
}

int fabrt_topology_of(const char *xml_file, const char *const *nics, size_t count,
		      fabrt_device_fn fn, void *arg)
{
	struct pci_id ids[MAX_RAILS];
	struct topology *topology = NULL;
	int rc = check_given(xml_file, "xml_file");
	if (rc == 0)
		rc = check_function(fn);
	if (rc == 0)
		rc = parse_nics(nics, count, ids);
	if (rc == 0)
		rc = topology_load(xml_file, &topology);
	if (rc == 0)
		rc = assign_nics(topology, ids, count);
	if (rc == 0)
		report_dump(&(struct report){topology, fn, arg}, ids, count);
	topology_free(topology);
	return finish_call(rc);
}
