/* Native pieces: RMA requests that the rail carries out, from the choice of a path until the target
 * can see the data. */
#ifndef FABRT_RMA_NATIVE_H
#define FABRT_RMA_NATIVE_H

#include "rma/rma.h"

void native_link_created(struct path *path);
/* Posts pieces of the transfers in the native queue, until the paths are full. */
void native_post(struct peer *peer);
/* Finishes the writes that the path's echoes have confirmed. */
void native_handle_echo(struct path *path);
/* The path's link has closed. Its pieces stay with the path until native_repost. */
void native_link_closed(struct path *path);
/* Both ends of the link have closed: gives its pieces back to their transfers. */
void native_repost(struct path *path);

#endif
