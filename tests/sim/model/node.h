/* A node is one runtime in its process. A host outlives its nodes, and runs one at a time. */
#ifndef SIM_MODEL_NODE_H
#define SIM_MODEL_NODE_H

#include <fabrt/fabrt.h>

#include "core/config.h"
#include "system/process.h"

struct side;
struct region;

/* The faults that can explain a failure. */
enum fault {
	FAULT_LOSS = 1 << 0, /* a lost link, or a long stall */
	FAULT_SHORTAGE = 1 << 1,
};

/* A setting that is 0 has its default. */
struct host {
	struct node *node; /* NULL between the end of one node and the start of the next */
	unsigned secret, peer_timeout_ms, queue_ops, queue_bytes, max_requests, max_peers;
	unsigned buffer_bytes;
	unsigned sides; /* how many peers the host has ever had, or been asked to accept */
	unsigned faults;
	unsigned region_count;
	struct region *regions[48];
	uint64_t faults_until; /* a connection that is made before this inherits the faults */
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
	struct list held; /* calls that this node has not replied to yet */
	bool turning, in_callback;
	int callbacks; /* in this turn */
};

extern struct host hosts[MAX_HOSTS];

/* Chooses each host's settings. */
void hosts_reset(void);
void node_start(unsigned host);
void node_close(struct node *node);
void node_kill(struct node *node);

/* Every callback of the model starts and ends with these. node_leave_callback may take actions, on
 * @side if that is not NULL. */
void node_enter_callback(struct node *node, const fabrt_t *rt);
void node_leave_callback(struct node *node, struct side *side);

/* Whether any call that starts work may be refused with @status now. Fails the run if the runtime
 * is closing and @status is not -ESHUTDOWN, or the reverse. */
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
