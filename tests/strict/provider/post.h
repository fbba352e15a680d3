/* An operation, from the call that posts it until its completion has been read. */
#pragma once

#include "stream.h"

struct endpoint;

struct buffer {
	uint8_t *base;
	size_t len;
	uint64_t key; /* of its MR, or 0 */
	bool on_device;
};

struct post {
	struct list node;
	struct endpoint *endpoint; /* NULL once the post has been released */
	enum kind kind;
	uint64_t flags;
	void *context;
	struct buffer local;
	fi_addr_t peer;
	struct header request;

	bool answered;
	int error;
	size_t len, excess; /* of a message that was received */
};

/* Takes a slot in the endpoint's queue, and ownership of the context. */
struct post *post_new(struct post draft);
/* Ends the use of the buffer, and queues a completion if one is due. The post must be in no
 * list. */
void post_end(struct post *post, int error);
/* Ends every post in the list with the error. */
void posts_end(struct list *posts, int error);
/* Frees every post in the list without a completion. */
void posts_drop(struct list *posts);
/* Releases the queue slot and the context. A second call does nothing. */
void post_release(struct post *post);

struct post *post_of(struct list *node);
/* The completion flags of a kind, and the access that its local buffer needs. */
uint64_t kind_class(enum kind kind);
uint64_t kind_access(enum kind kind);
