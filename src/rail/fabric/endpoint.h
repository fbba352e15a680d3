/* The one endpoint of a connectionless rail. */
#ifndef FABRT_RAIL_FABRIC_ENDPOINT_H
#define FABRT_RAIL_FABRIC_ENDPOINT_H

#include "rail/fabric/fabric.h"

/* As listen, poll and arm in struct style. */
int endpoint_open(struct fabric *fabric, struct fi_info *info);
bool endpoint_poll(struct fabric *fabric);
bool endpoint_arm(struct fabric *fabric);
/* Ends every post, of every link. Harmless if it is closed. */
void endpoint_close(struct fabric *fabric);

#endif
