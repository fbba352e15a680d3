/* Two endpoints in one process, on bare libfabric: `first` on NIC 0 and `second` on NIC 1. */
#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>

#include "../strict.h"

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

enum {
	MEMORY_SIZE = 4 << 20,
	CONTEXTS = 256,
	QUEUE = 64,
};

enum verb {
	SEND,
	RECEIVE,
	WRITE,
	READ,
};

struct side {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_av *av;
	struct fid_ep *ep;
	struct fid_mr *mr;
	int wait_fd; /* or -1 */
	struct strict_nic *nic;
	uint8_t *memory;
	fi_addr_t peer;

	/* The arguments of this side's next post. */
	void *descriptor;
	uint64_t key, origin;
	struct fi_context2 contexts[CONTEXTS];
	unsigned posted;

	unsigned completed, failed;
	int first_error;
};

extern struct side first, second;
extern size_t rig_cq_size;

_Noreturn void check_failed(const char *file, int line, const char *condition);
bool profile_is(const char *name);
uint64_t now_ms(void);

struct fi_info *rig_hints(void);
int rig_list(const struct fi_info *hints, struct fi_info **list);
void rig_open(void);
void rig_open_unconnected(void);
void rig_close(void);
void side_learn_address(struct side *side, struct side *of);
void side_close_mr(struct side *side);
void side_close_endpoint(struct side *side);

/* The offset is the same in both sides' memory. */
ssize_t try_post(struct side *side, enum verb verb, size_t offset, size_t len, uint64_t flags);
/* Like try_post with FI_COMPLETION, and checks that the post is accepted. */
void post(struct side *side, enum verb verb, size_t offset, size_t len, uint64_t flags);

void side_turn(struct side *side);
/* Polls both sides until @count of the side's posts have ended. Sleeps on the wait fds, if there
 * are any. */
void await_ends(const struct side *side, unsigned count);
void turn_for(uint64_t ms);
