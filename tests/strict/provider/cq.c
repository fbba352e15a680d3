#include "cq.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "endpoint.h"

enum {
	DEFAULT_SIZE = 1024,
	ENTRY_SIZE = 64,
	OWN_ERRORS = 7000, /* added to an error to give the provider's own code for it */
};

/* As in mlx5's driver. */
static size_t bytes_for(size_t entries)
{
	size_t rounded = 1;
	while (rounded <= entries)
		rounded *= 2;
	return rounded * ENTRY_SIZE;
}

static bool may_jump_queue(const struct post *post)
{
	const struct endpoint *endpoint = post->endpoint;
	return endpoint->domain->knobs->jitter &&
	       !profile_is_connected(endpoint->domain->profile) &&
	       !(post->kind == KIND_RECEIVE && endpoint->order & FI_ORDER_SAS);
}

void cq_add(struct cq *cq, struct post *post)
{
	if (++cq->count > cq->size)
		violation("a CQ of %zu entries was overrun", cq->size);
	if (may_jump_queue(post) && domain_chance(cq->domain, 1, 4))
		list_insert_after(&cq->entries, &post->node);
	else
		list_append(&cq->entries, &post->node);
	poller_wake_at(&cq->poller, AT_ONCE);
}

void cq_outlive(struct cq *cq, const struct endpoint *endpoint)
{
	list_each (node, &cq->entries)
		if (post_of(node)->endpoint == endpoint)
			post_release(post_of(node));
}

static struct fi_cq_msg_entry take_first(struct cq *cq)
{
	struct post *post = post_of(list_pop(&cq->entries));
	struct fi_cq_msg_entry entry = {
		.op_context = post->context,
		.flags = kind_class(post->kind) | kind_access(post->kind),
		.len = post->len,
	};
	cq->count--;
	post_release(post);
	free(post);
	return entry;
}

static ssize_t read_entries(struct fid_cq *fid, void *buffer, size_t max)
{
	struct cq *cq = cq_of(&fid->fid);
	struct fi_cq_msg_entry *entries = buffer;
	const struct post *first;
	size_t count = 0;
	cq->domain->nic->cq_reads++;
	poller_run(&cq->poller);
	while ((first = post_of(list_first(&cq->entries))) && !first->error && count < max)
		entries[count++] = take_first(cq);
	if (count > 0)
		return (ssize_t)count;
	if (!first)
		return -FI_EAGAIN;
	return first->error ? -FI_EAVAIL : 0;
}

/* Fills @error field by field, because the size of the structure depends on the client's
 * headers. */
static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
	(void)flags;
	struct cq *cq = cq_of(&fid->fid);
	const struct post *first = post_of(list_first(&cq->entries));
	if (!first || !first->error)
		return -FI_EAGAIN;
	error->err = first->error;
	error->prov_errno = OWN_ERRORS + first->error;
	error->olen = first->excess;
	error->err_data_size = 0;
	struct fi_cq_msg_entry entry = take_first(cq);
	error->op_context = entry.op_context;
	error->flags = entry.flags;
	error->len = entry.len;
	return 1;
}

static const char *describe_error(struct fid_cq *fid, int error, const void *data, char *text,
				  size_t size)
{
	(void)fid;
	(void)data;
	if (!text || !size)
		return fi_strerror(error - OWN_ERRORS);
	snprintf(text, size, "the NIC reports %s", fi_strerror(error - OWN_ERRORS));
	return text;
}

static int control_cq(struct fid *fid, int command, void *argument)
{
	return poller_control(&cq_of(fid)->poller, command, argument);
}

static int close_cq(struct fid *fid)
{
	struct cq *cq = cq_of(fid);
	if (cq->users)
		return -FI_EBUSY;
	while (cq->count > 0)
		take_first(cq);
	poller_close(&cq->poller);
	cq->domain->nic->cq_bytes -= bytes_for(cq->size);
	cq->domain->users--;
	free(cq);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_cq, .control = control_cq);
OPS(fi_ops_cq, cq_ops, .read = read_entries, .readerr = read_error, .strerror = describe_error);

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **made, void *context)
{
	struct domain *domain = domain_of(&fid->fid);
	if (attr->format != FI_CQ_FORMAT_MSG ||
	    (attr->wait_obj != FI_WAIT_NONE && !domain->profile->has_wait_fd))
		return -FI_ENOSYS;
	size_t size = attr->size ? attr->size : DEFAULT_SIZE;
	bool is_too_long = size > domain->knobs->max_cq;
	if (is_too_long || domain->nic->cq_bytes + bytes_for(size) > domain->knobs->cq_memory) {
		if (domain->profile->has_verbs_cq && attr->wait_obj != FI_WAIT_NONE)
			socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, (int[2]){0});
		return is_too_long ? -FI_EINVAL : -FI_ENOMEM;
	}
	struct cq *cq = allocate(sizeof *cq);
	*cq = (struct cq){
		.fid = {.fid = {FI_CLASS_CQ, context, &fid_ops}, .ops = &cq_ops},
		.domain = domain,
		.size = size,
		.credits = size,
	};
	list_init(&cq->entries);
	int rc = poller_open(&cq->poller, attr->wait_obj);
	if (rc < 0) {
		free(cq);
		return rc;
	}
	domain->nic->cq_bytes += bytes_for(size);
	domain->users++;
	*made = &cq->fid;
	return 0;
}
