/* The rail over libfabric's connected endpoints, as its three files share it. */
#ifndef FABRT_RAIL_FABRIC_H
#define FABRT_RAIL_FABRIC_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "rail/gate.h"
#include "rail/provider.h"

struct fabric {
	struct rail rail;
	struct loop *loop;
	const struct provider *provider;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_pep *listener;
	struct gate gate;

	struct source source;
	struct watch cq_watch, eq_watch;
	uint64_t eq_due;      /* when the event queue is next read, even unasked */
	bool eq_armed;	      /* it has not been read since fi_trywait cleared its fd */
	struct timer eq_rest; /* runs while the event queue is left alone, for want of fds */
	/* Links whose end is told once the completions that precede it have been. */
	struct list broken, closing;
};

struct fabric_link {
	struct link link;
	struct fid_ep *ep;
	struct list ending; /* in the rail's broken or closing */
	int failure;
	bool closing;
	struct fabric_request *request; /* until it is started */
	unsigned reads;			/* under way */
	unsigned injected;		/* since a send last completed */
};

struct fabric_request {
	struct link_request request;
	struct fi_info *info;
	bool accepted;
};

static inline struct fabric *fabric_of(const struct rail *rail)
{
	return container_of(rail, struct fabric, rail);
}

/* How much a connection must have sent before the provider may see it. */
static inline int fabric_least_request(const struct fabric *fabric)
{
	const struct provider *provider = fabric->provider;
	return fi_version() >= provider->leaks_bare_header_from ? provider->request_header_size + 1
								: 1;
}

static inline struct fabric_link *fabric_link_of(const struct link *link)
{
	return container_of(link, struct fabric_link, link);
}

/* fabric_progress.c */
void fabric_init_polling(struct fabric *fabric);
int fabric_start_polling(struct fabric *fabric);
void fabric_stop_polling(struct fabric *fabric);
bool fabric_read_events(struct fabric *fabric); /* returns whether there were any */

/* fabric_link.c */
int fabric_new_link(struct rail *rail, struct link_request *request, struct link **made);
int fabric_start_link(struct link *link, const union ip *to, const uint8_t *token, size_t len);
void fabric_close_link(struct link *link);
int fabric_receive(struct link *link, struct post *post, void *to, size_t size);
int fabric_send(struct link *link, struct post *post, const void *from, size_t len);
int fabric_write(struct link *link, struct post *post, const void *from, size_t len, uint64_t key,
		 uint64_t address);
int fabric_read(struct link *link, struct post *post, void *to, size_t len, uint64_t key,
		uint64_t address);

#endif
