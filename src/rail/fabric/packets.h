/* Packets: buffers that belong to the rail, through which it copies frames.
 *
 * They hide three things from the folders above: a NIC needs registered memory, the receives of a
 * shared endpoint serve all links, and a send to a stopped peer may never release its buffer. */
#ifndef FABRT_RAIL_FABRIC_PACKETS_H
#define FABRT_RAIL_FABRIC_PACKETS_H

#include "rail/fabric/link.h"

struct packet {
	struct post post;
	struct list node;
	void *descriptor;
	uint8_t *bytes;
	size_t len;
};

void packets_init(struct fabric *fabric);
/* Call after closing every endpoint. */
void packets_destroy(struct fabric *fabric);

/* Returns NULL, and sets the error text, if it cannot allocate or register memory. */
struct packet *packet_new(struct fabric *fabric);
/* Whether there are packets for a receive that a link could do without. */
bool packets_have_spare(struct fabric *fabric);
/* Posts the packet now or, if the provider refuses it, later. A failure breaks the link. */
void packet_send(struct fabric_link *link, struct packet *packet);
/* The send operation of struct rail_ops. */
int packets_send_frame(struct link *link, struct post *post, const void *from, size_t len);

/* Posts on @link's endpoint, or on the shared endpoint if @link is NULL. Each receive reserves an
 * entry in the completion queue. If packets are scarce, a link gets fewer than @count. */
int packets_post_receives(struct fabric *fabric, struct fabric_link *link, size_t count);
/* Passes the next part of a frame to the link's owner, unless the owner has closed the link. */
void packets_deliver(struct fabric_link *link, const uint8_t *part, size_t len, bool is_last);

/* These handle completions. */
void packet_sent(struct fabric *fabric, struct packet *packet);
void packet_received(struct fabric *fabric, struct packet *packet, size_t len, bool failed);

/* Posts again the receives and sends that the provider has refused. */
void packets_retry(struct fabric *fabric);
/* When the next retry of a send is due, or NEVER. */
uint64_t packets_retry_at(const struct fabric *fabric);
void packets_drop_backlog(struct fabric_link *link);
/* Frees the packets that were posted on the link's own endpoint, which has been closed. */
void packets_reclaim(struct fabric_link *link);

#endif
