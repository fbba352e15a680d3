/* Connection management for connected endpoints. Until a link is up, the EQ polls its socket. */
#pragma once

#include "endpoint.h"

int listener_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **made,
		  void *context);
/* Gives the request's socket to the endpoint, and frees the request. */
void listener_hand_over(struct fid *handle, struct endpoint *endpoint);

int cm_connect(struct fid_ep *fid, const void *address, const void *data, size_t len);
int cm_accept(struct fid_ep *fid, const void *data, size_t len);
void cm_link_ended(struct endpoint *endpoint);
/* Closes the socket of a link that is not up yet. */
void cm_abandon(struct endpoint *endpoint);

/* Pads the data, as InfiniBand does, so the other side cannot tell the original length. */
struct packet *cm_packet(enum kind kind, const void *data, size_t len);
/* Returns the other side's next packet, which the caller frees, or NULL. A silent NIC receives
 * none. */
struct packet *cm_exchange(struct stream *stream, const struct strict_nic *nic);
