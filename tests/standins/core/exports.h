/* Exported dmabufs. Each is a memfd whose name says what it covers, and that cannot be mapped for
 * writing: a NIC can take it, and the CPU cannot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the fd, or a negative errno. */
int export_new(uint64_t address, uint64_t len);
bool export_find(int fd, uint64_t *address, uint64_t *len);
unsigned exports_open(void);
