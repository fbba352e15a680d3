/* Exported dmabufs. Each is a memfd whose name encodes the range that it covers. It is sealed
 * against writing, so a NIC can register it but the CPU cannot map it writable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the fd, or a negative errno. */
int export_new(uint64_t address, uint64_t len);
bool export_find(int fd, uint64_t *address, uint64_t *len);
unsigned exports_open(void);
