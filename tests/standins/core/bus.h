/* A NIC's way to the stand-ins' memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum bus_kind {
	BUS_HOST, /* or nothing at all */
	BUS_CUDA,
	BUS_MANAGED,
	BUS_GAUDI,
};

struct bus_range {
	enum bus_kind kind;
	int device;
	uint64_t address, len;
};

/* Describes a range that lies in the pages of one allocation; any other is BUS_HOST. */
struct bus_range bus_describe(uint64_t address, uint64_t len);
/* What the fd exports; BUS_HOST if no stand-in made it. */
struct bus_range bus_describe_export(int fd);

/* Returns false if the device cannot do RDMA. What is attached cannot be freed. */
bool bus_attach(uint64_t address);
void bus_detach(uint64_t address);

/* A GPU that does not order them sees such writes only after a flush, or a read by the NIC. */
void bus_write(uint64_t address, const void *from, size_t len);
void bus_read(uint64_t address, void *to, size_t len);

/* For the stand-ins, under their lock. */
struct arena;
void bus_land_writes(const struct arena *arena);
