/* A simulated accelerator, which takes the place of the CUDA driver behind mem/driver.h.
 *
 * The model keeps device memory in the arena and reads it there. The library gets a device address
 * for it, which the CPU cannot access. Only the device's copies and a NIC with a device MR
 * translate that address, so any other access by the library crashes the run. */
#ifndef SIM_SYSTEM_DEVICE_H
#define SIM_SYSTEM_DEVICE_H

#include "core/arena.h"
#include "system/process.h"

void device_reset(void);

/* Converts a pointer into the arena to a device address. */
static inline uint8_t *device_address(uint8_t *bytes)
{
	return bytes + ARENA_SIZE;
}

static inline bool is_device_address(const void *address)
{
	return arena_is_in_reserved(address);
}

/* Returns the bytes behind a device address. A host address is returned unchanged. */
static inline uint8_t *bytes_behind(uint8_t *address)
{
	return is_device_address(address) ? address - ARENA_SIZE : address;
}

/* Records that a NIC has written to the device memory of @process. If that device needs a sync, it
 * cannot see the bytes before the next one. */
void device_note_nic_write(const struct process *process, const uint8_t *bytes, size_t len);
/* Whether a device cannot yet see some of these bytes, although a NIC has written them. */
bool device_awaits_sync(const uint8_t *bytes, size_t len);

#endif
