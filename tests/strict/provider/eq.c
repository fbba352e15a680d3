#include "eq.h"

#include <stdlib.h>
#include <string.h>

static struct event *event_of(struct list *node)
{
	return node ? container_of(node, struct event, node) : NULL;
}

static void discard(struct event *event)
{
	list_remove(&event->node);
	free((void *)event->data);
	free(event);
}

void eq_add(struct eq *eq, struct event event)
{
	if (event.data)
		event.data = duplicate(event.data, CM_DATA_SIZE);
	struct event *copy = duplicate(&event, sizeof event);
	list_append(&eq->events, &copy->node);
	poller_wake_at(&eq->poller, AT_ONCE);
}

void eq_unbind(struct eq *eq, const struct fid *fid)
{
	list_each (node, &eq->events) {
		struct event *event = event_of(node);
		if (event->fid != fid)
			continue;
		fi_freeinfo(event->info);
		discard(event);
	}
	eq->users--;
}

static size_t copy_data(const struct event *event, void *to, size_t room)
{
	if (!event->data)
		return 0;
	size_t len = room < CM_DATA_SIZE ? room : CM_DATA_SIZE;
	memcpy(to, event->data, len);
	return len;
}

static ssize_t read_event(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
			  uint64_t flags)
{
	struct eq *eq = eq_of(&fid->fid);
	struct fi_eq_cm_entry *entry = buffer;
	if (flags)
		return -FI_ENOSYS;
	poller_run(&eq->poller);
	struct event *event = event_of(list_first(&eq->events));
	if (!event)
		return -FI_EAGAIN;
	if (event->error)
		return -FI_EAVAIL;
	if (size < sizeof *entry)
		return -FI_ETOOSMALL;
	*type = event->type;
	entry->fid = event->fid;
	entry->info = event->info;
	size_t len = copy_data(event, entry->data, size - sizeof *entry);
	discard(event);
	return (ssize_t)(sizeof *entry + len);
}

static ssize_t read_error(struct fid_eq *fid, struct fi_eq_err_entry *error, uint64_t flags)
{
	(void)flags;
	struct eq *eq = eq_of(&fid->fid);
	struct event *event = event_of(list_first(&eq->events));
	if (!event || !event->error)
		return -FI_EAGAIN;
	if (!error->err_data_size) {
		error->err_data = eq->error_data;
		error->err_data_size = sizeof eq->error_data;
	}
	error->fid = event->fid;
	error->context = event->fid->context;
	error->err = error->prov_errno = event->error;
	error->err_data_size = copy_data(event, error->err_data, error->err_data_size);
	discard(event);
	return sizeof *error;
}

static int control_eq(struct fid *fid, int command, void *argument)
{
	return poller_control(&eq_of(fid)->poller, command, argument);
}

static int close_eq(struct fid *fid)
{
	struct eq *eq = eq_of(fid);
	if (eq->users)
		return -FI_EBUSY;
	poller_close(&eq->poller);
	eq->fabric->users--;
	free(eq);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_eq, .control = control_eq);
OPS(fi_ops_eq, eq_ops, .read = read_event, .readerr = read_error);

int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **made, void *context)
{
	struct eq *eq = allocate(sizeof *eq);
	*eq = (struct eq){
		.fid = {.fid = {FI_CLASS_EQ, context, &fid_ops}, .ops = &eq_ops},
		.fabric = fabric_of(&fid->fid),
	};
	list_init(&eq->events);
	int rc = poller_open(&eq->poller, attr->wait_obj);
	if (rc < 0) {
		free(eq);
		return rc;
	}
	eq->fabric->users++;
	*made = &eq->fid;
	return 0;
}
