/* An event queue, for connected endpoints. */
#pragma once

#include "domain.h"
#include "poller.h"

struct event {
	struct list node;
	uint32_t type;
	int error;
	struct fid *fid;
	struct fi_info *info; /* the client frees it */
	const void *data;     /* CM_DATA_SIZE bytes, or NULL */
};

struct eq {
	struct fid_eq fid;
	struct fabric *fabric;
	struct poller poller;
	struct list events;
	uint8_t error_data[CM_DATA_SIZE]; /* of the last error read */
	unsigned users;
};

int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **made, void *context);
/* Copies the event's data. */
void eq_add(struct eq *eq, struct event event);
/* Discards the events of an endpoint that is closing. */
void eq_unbind(struct eq *eq, const struct fid *fid);

static inline struct eq *eq_of(struct fid *fid)
{
	return container_of(fid, struct eq, fid.fid);
}
