/* Status codes of the wire's own, since errno values differ between architectures. */
#ifndef FABRT_WIRE_STATUS_H
#define FABRT_WIRE_STATUS_H

#include <stdint.h>

/* What either side does not know becomes -EIO. */
uint8_t status_to_wire(int status);
int status_from_wire(uint8_t code);

#endif
