/* A peer's paths together: which are kept open, which carry frames, and which have gone silent. */
#ifndef FABRT_PEER_PATHS_H
#define FABRT_PEER_PATHS_H

#include "peer/peer.h"

void paths_init(struct peer *peer);
/* None has a link. Leaves them as after paths_init. */
void paths_destroy(struct peer *peer);

/* Opens the first links to the rails that @welcome names. */
int paths_dial(struct peer *peer, struct rail_set *rails, const struct welcome *welcome);
/* Accepts a link that proves which handshake it belongs to. */
void paths_take_request(struct peers *peers, struct conn_request *request);
/* The dialler gives these rails up, and is told once their links have closed. */
void paths_abandon(struct peer *peer);
void paths_close(struct peer *peer);

/* One has come up, or is no longer up. */
void paths_changed(struct peer *peer);
/* Whether any has a link that may yet bring something. */
bool paths_alive(const struct peer *peer);
/* Starts looking for links that are silent while others are not, for as long as the peer's own
 * silence is counted. */
void paths_start_checking(struct peer *peer);

void paths_take_knock(struct peer *peer);

/* Has a probe sent on the path, unless one is out. */
void path_probe(struct path *path);
/* Has one sent behind all that has been posted on it so far. */
void path_probe_anew(struct path *path);
void paths_probe(struct peer *peer);

/* Gives the next record that is owed; false if there is none. */
bool paths_next_record(struct peer *peer, struct record *record);
void paths_take_record(struct peer *peer, const struct record *record);

#define paths_each(node, peer) list_each (node, &(peer)->paths.all)

static inline struct path *path_at(struct list *node)
{
	return container_of(node, struct path, node);
}

#endif
