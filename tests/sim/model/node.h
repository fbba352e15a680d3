/* A runtime in its process, and the host that outlives it. */
#ifndef SIM_MODEL_NODE_H
#define SIM_MODEL_NODE_H

#include <fabrt/fabrt.h>

#include "core/config.h"
#include "system/process.h"

struct side;
struct region;

/* What may excuse a failure. */
enum fault {
	FAULT_LOSS = 1 << 0, /* a lost link, or a long stall */
	FAULT_SHORTAGE = 1 << 1,
};

/* A setting that is 0 has its default. */
struct host {
	struct node *node; /* NULL between the end of one and the start of the next */
	unsigned secret, peer_timeout_ms, queue_ops, queue_bytes, max_requests, max_peers;
	unsigned sides; /* that it has ever had, or been asked to have */
	unsigned region_count;
	struct region *regions[48];
	uint64_t faults_until; /* connections that are made before then have its trouble */
	unsigned faults;
	struct timer restart;
};

enum node_state {
	NODE_OPEN,
	NODE_CLOSING,
	NODE_CLOSED,
	NODE_KILLED
};

struct node {
	struct process process;
	struct host *host;
	fabrt_t *rt;
	enum node_state state;
	struct list ops;
	struct list held; /* calls that await their reply from here */
	bool turning, in_callback;
	int callbacks; /* in this turn */
};

extern struct host hosts[MAX_HOSTS];

/* Chooses each host's settings. */
void hosts_reset(void);
void node_start(unsigned host);
void node_close(struct node *node);
void node_kill(struct node *node);

/* Around the model's part of every callback. Leaving may act, on @side if there is one. */
void node_enter_callback(struct node *node, const fabrt_t *rt);
void node_leave_callback(struct node *node, struct side *side);

/* Whether any call that starts work may be refused with @status. Fails the run if the runtime is
 * closing and has not said so. */
bool node_explains_refusal(const struct node *node, int status);

static inline unsigned node_host(const struct node *node)
{
	return node->process.host;
}

static inline bool node_has_ended(const struct node *node)
{
	return node->state == NODE_CLOSED || node->state == NODE_KILLED;
}

#endif
