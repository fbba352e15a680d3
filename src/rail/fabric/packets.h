/* Buffers of the rail's own, through which it copies frames.
 *
 * A NIC takes only registered memory, a shared endpoint has shared receives, and a send to a peer
 * that has stopped may never give its buffer back. Packets keep all that from the folders above. */
#ifndef FABRT_RAIL_FABRIC_PACKETS_H
#define FABRT_RAIL_FABRIC_PACKETS_H

#include "rail/fabric/fabric.h"

enum {
	OWN_RECEIVES = 16,     /* of a connected link: all that its peer's credits allow */
	SHARED_RECEIVES = 128, /* past these, the provider or the sender's NIC holds a send back */
};

struct packet {
	struct post post;
	struct list node;
	void *descriptor;
	uint8_t *bytes;
	size_t len;
};

void packets_init(struct fabric *fabric);
/* Every endpoint has been closed. */
void packets_destroy(struct fabric *fabric);

/* NULL, with the reason recorded, if there is no memory. */
struct packet *packet_new(struct fabric *fabric);
/* Now or, if the provider refuses, later. A failure breaks the link. */
void packet_send(struct fabric_link *link, struct packet *packet);
/* On @link's endpoint, or on the shared one if that is NULL. */
int packets_post_receives(struct fabric *fabric, struct fabric_link *link, size_t count);

/* The provider has returned it. */
void packet_sent(struct fabric *fabric, struct packet *packet);
void packet_received(struct fabric *fabric, struct packet *packet, size_t len, bool failed);
/* Takes the next part of a frame. After the last, hands the frame to the link's owner. */
void packets_deliver(struct fabric_link *link, const uint8_t *part, size_t len, bool is_last);

/* Posts again what the provider has refused. */
void packets_retry(struct fabric *fabric);
/* When that is next due; NEVER if there is none. */
uint64_t packets_retry_at(const struct fabric *fabric);
void packets_drop_backlog(struct fabric_link *link);
/* Takes back the link's packets from an endpoint that has been closed. */
void packets_reclaim(struct fabric_link *link);

/* As receive and send in struct rail_ops. */
int packets_await_frame(struct link *link, struct post *post, void *to, size_t size);
int packets_send_frame(struct link *link, struct post *post, const void *from, size_t len);

#endif
