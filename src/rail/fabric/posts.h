/* What is posted on an endpoint. Every post names its own flags, since those of the fi_*msg calls
 * replace the endpoint's, and providers disagree about what is left. */
#ifndef FABRT_RAIL_FABRIC_POSTS_H
#define FABRT_RAIL_FABRIC_POSTS_H

#include "rail/fabric/fabric.h"

/* The post has its role. */
int post_receive(struct fid_ep *ep, struct post *post, struct iovec to, void *descriptor);
int post_send(struct fabric_link *link, struct post *post, struct iovec from, void *descriptor);
/* The provider has returned a send or move, with or without success. */
void post_returned(struct fabric *fabric, struct fabric_link *link, const struct post *post);

/* As in struct rail_ops. */
int post_receive_in_place(struct link *link, struct post *post, void *to, size_t size);
int post_send_in_place(struct link *link, struct post *post, const void *from, size_t len);
int post_rma(struct link *link, struct rma_request *request, bool more);

#endif
