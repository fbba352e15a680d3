/* A host's NICs and accelerators, and the rails that belong to each. */
#ifndef FABRT_TOPOLOGY_H
#define FABRT_TOPOLOGY_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The kinds of device. Later versions may add kinds, and callers must ignore unknown ones. */
enum {
	FABRT_DEVICE_NIC = 1,
	FABRT_DEVICE_ACCELERATOR,
};

/** A NIC or accelerator. The struct is valid only during the callback, and may grow at its end. */
typedef struct fabrt_device {
	uint32_t kind;	  /**< FABRT_DEVICE_* */
	int numa_node;	  /**< -1 unless the device is local to exactly one NUMA node. */
	const char *pci;  /**< The PCI address, such as "0000:3b:00.0"; empty if unknown. */
	const char *name; /**< A name for display. May be empty. */
	/** For a NIC, the rails on that NIC. For an accelerator, the rails that its regions use.
	 * The numbers are those that fabrt_register_on accepts. */
	const uint32_t *rails;
	size_t rail_count;
} fabrt_device_t;

typedef void (*fabrt_device_fn)(void *arg, const fabrt_device_t *device);

/** Reports this host's topology. Before returning, calls @p fn for each of the runtime's NICs,
 * in rail order, and then for each of the host's accelerators, in PCI bus order. No NICs are
 * reported for a provider that uses the interface of each peer's control connection (tcp without
 * the nics setting).
 *
 * May block while the topology is read. If HWLOC_XMLFILE is set in the environment, the topology
 * is read from that file instead. On failure, @p fn is not called. */
FABRT_API int fabrt_topology(fabrt_t *rt, fabrt_device_fn fn, void *arg);

/** Like fabrt_topology, but for any host, given a file that `lstopo --whole-io --of xml` wrote
 * on that host. Rail i is on the NIC at the PCI address nics[i]. An address may omit the PCI
 * domain if that is 0. Needs no runtime.
 * @retval -ENOENT The file does not exist.
 * @retval -EINVAL The file holds no topology, an address is malformed or repeated, or there are
 *                 more than 64 addresses.
 * @retval -ENODEV At one of the addresses, the topology has no device or has an accelerator. */
FABRT_API int fabrt_topology_of(const char *xml_file, const char *const *nics, size_t count,
				fabrt_device_fn fn, void *arg);

#ifdef __cplusplus
}
#endif
#endif
