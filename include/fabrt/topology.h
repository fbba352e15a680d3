/* A host's NICs and accelerators, and which rails serve which. */
#ifndef FABRT_TOPOLOGY_H
#define FABRT_TOPOLOGY_H

#include <fabrt/op.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Callers pass over kinds that they do not know. */
enum {
	FABRT_DEVICE_NIC = 1,
	FABRT_DEVICE_ACCELERATOR,
};

/** Valid during the callback; may grow at its end. */
typedef struct fabrt_device {
	uint32_t kind;	  /**< FABRT_DEVICE_* */
	int numa_node;	  /**< -1 unless it is local to exactly one. */
	const char *pci;  /**< As in "0000:3b:00.0"; empty if it is not known. */
	const char *name; /**< For people; may be empty. */
	/** Those on a NIC, or those that an accelerator's regions use: as fabrt_register_on takes
	 * them. */
	const uint32_t *rails;
	size_t rail_count;
} fabrt_device_t;

typedef void (*fabrt_device_fn)(void *arg, const fabrt_device_t *device);

/** Calls @p fn at once for each of the runtime's NICs, in the order of their rails, and then for
 * each of the host's accelerators, in the order of the bus. A provider that takes the interface of
 * each peer's control connection has no NICs. May block, to read the topology, which
 * HWLOC_XMLFILE in the environment replaces. On failure @p fn has not been called. */
FABRT_API int fabrt_topology(fabrt_t *rt, fabrt_device_fn fn, void *arg);

/** The same for any host, from a file that `lstopo --whole-io --of xml` wrote there. Rail i is on
 * the NIC at the PCI address nics[i], in which domain 0 may be left out. Needs no runtime.
 * @retval -ENOENT There is no such file.
 * @retval -EINVAL It holds no topology; an address is malformed or repeated; or there are over 64.
 * @retval -ENODEV The topology has no device, or an accelerator, at one of the addresses. */
FABRT_API int fabrt_topology_of(const char *xml_file, const char *const *nics, size_t count,
				fabrt_device_fn fn, void *arg);

#ifdef __cplusplus
}
#endif
#endif
