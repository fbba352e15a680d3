/* How a NIC accesses the stand-ins' device memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum bus_kind {
	BUS_HOST, /* also any address that no stand-in knows */
	BUS_CUDA,
	BUS_MANAGED,
	BUS_GAUDI,
};

struct bus_range {
	enum bus_kind kind;
	int device;
	uint64_t address, len;
};

/* Describes a range that lies within the pages of one allocation. Any other range is BUS_HOST. */
struct bus_range bus_describe(uint64_t address, uint64_t len);
/* Imports the fd, and describes its memory. The kind is BUS_HOST if no stand-in made the fd. */
struct bus_range bus_import(int fd);

/* As cuMemGetAddressRange, which a provider calls: describes the one mapping that has @address.
 * Returns false if the calling thread has pushed no context. */
bool bus_find_mapping(uint64_t address, struct bus_range *mapping);

/* Returns false if the device cannot do RDMA. An attached allocation must not be freed. */
bool bus_attach(uint64_t address);
void bus_detach(uint64_t address);

/* Unless the GPU orders RDMA writes, it sees them only after cuFlushGPUDirectRDMAWrites or after a
 * read by the NIC. A Gaudi, and a coherent GPU that was exported through PCIe, see them after such
 * a read or after 45 ms. */
void bus_write(uint64_t address, const void *from, size_t len);
void bus_read(uint64_t address, void *to, size_t len);

/* Makes pending writes visible. For the stand-ins themselves, which must hold their lock. */
struct arena;
void bus_land_writes(const struct arena *arena);
void bus_land_old_writes(const struct arena *arena);
