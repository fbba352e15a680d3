/* Grants: with an rkey reply, the owner of memory from fabrt_alloc passes its memfd to a peer on
 * this host, and that peer maps the key's pages. */
#ifndef FABRT_RMA_GRANTS_H
#define FABRT_RMA_GRANTS_H

#include "rma/rma.h"

/* Passes the memfd of @mem, whose key is mappable. Returns -EAGAIN if a later try may succeed. */
int grant_pass(struct peer *peer, const struct mem *mem);
/* Takes the memfd that has come with @reply, and maps it. Leaves @mapping zero if this process
 * cannot. Returns false if the peer has broken the protocol. */
bool grant_map(struct peer *peer, const struct record_rkey_reply *reply, struct mapping *mapping);
/* Does nothing if @mapping is zero. */
void grant_unmap(struct peer *peer, const struct mapping *mapping);

#endif
