#include "rig.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	TIMEOUT_MS = 10000,
	PADDED_SIZE = 56,
};

struct side first, second;
size_t rig_cq_size = 2 * QUEUE;
static struct strict_board *board;

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	_exit(EXIT_FAILURE);
}

static const char *profile(void)
{
	const char *name = getenv("STRICT_PROFILE");
	CHECK(name);
	return name;
}

bool profile_is(const char *name)
{
	return strcmp(profile(), name) == 0;
}

uint64_t now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct fi_info *rig_hints(void)
{
	bool on_efa = profile_is("efa") || profile_is("efa-direct");
	struct fi_info *hints = fi_allocinfo();
	hints->caps = FI_MSG | (profile_is("plain") ? 0 : FI_RMA);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = profile_is("verbs") ? FI_EP_MSG : FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	hints->fabric_attr->prov_name = strdup(on_efa ? "efa" : profile());
	hints->fabric_attr->name = on_efa ? strdup(profile()) : NULL;
	return hints;
}

int rig_list(const struct fi_info *hints, struct fi_info **list)
{
	uint32_t api = fi_version() < FI_VERSION(1, 20) ? FI_VERSION(1, 17) : FI_VERSION(1, 20);
	return fi_getinfo(api, NULL, NULL, 0, hints, list);
}

static void open_cq(struct side *side)
{
	struct fi_cq_attr attr = {
		.size = rig_cq_size, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	int rc = fi_cq_open(side->domain, &attr, &side->cq, NULL);
	CHECK(rc == (profile_is("efa") || profile_is("plain") ? -FI_ENOSYS : 0));
	attr.wait_obj = FI_WAIT_NONE;
	if (rc == 0)
		CHECK(fi_control(&side->cq->fid, FI_GETWAIT, &side->wait_fd) == 0);
	else
		CHECK(fi_cq_open(side->domain, &attr, &side->cq, NULL) == 0);
}

static void open_queues(struct side *side, const struct fi_info *info, struct strict_nic *nic)
{
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	*side = (struct side){.info = fi_dupinfo(info), .nic = nic, .wait_fd = -1};
	CHECK(fi_fabric(side->info->fabric_attr, &side->fabric, NULL) == 0);
	CHECK(fi_domain(side->fabric, side->info, &side->domain, NULL) == 0);
	open_cq(side);
	if (profile_is("verbs"))
		CHECK(fi_eq_open(side->fabric, &eq_attr, &side->eq, NULL) == 0);
	else
		CHECK(fi_av_open(side->domain, &(struct fi_av_attr){0}, &side->av, NULL) == 0);
}

static void register_memory(struct side *side)
{
	uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	int mr_mode = side->info->domain_attr->mr_mode;
	struct side *other = side == &first ? &second : &first;
	/* Whole pages, so that remapping one of them harms no other heap block. */
	side->memory = aligned_alloc((size_t)getpagesize(), MEMORY_SIZE);
	CHECK(side->memory);
	memset(side->memory, 0, MEMORY_SIZE);
	CHECK(!fi_mr_reg(side->domain, side->memory, MEMORY_SIZE, access, 0, 0, 0, &side->mr,
			 NULL));
	if (mr_mode & FI_MR_ENDPOINT) {
		CHECK(fi_mr_key(side->mr) == FI_KEY_NOTAVAIL);
		CHECK(fi_mr_bind(side->mr, &side->ep->fid, 0) == 0 && fi_mr_enable(side->mr) == 0);
	}
	side->descriptor = fi_mr_desc(side->mr);
	other->key = fi_mr_key(side->mr);
	other->origin = mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)side->memory : 0;
}

static void open_endpoint(struct side *side, struct fi_info *info)
{
	CHECK(fi_endpoint(side->domain, info, &side->ep, NULL) == 0);
	CHECK(fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV) == 0);
	CHECK(fi_ep_bind(side->ep, side->av ? &side->av->fid : &side->eq->fid, 0) == 0);
	CHECK(fi_enable(side->ep) == 0);
	register_memory(side);
}

static void sleep_on_eq(struct side *side)
{
	struct pollfd wait = {.events = POLLIN};
	CHECK(fi_control(&side->eq->fid, FI_GETWAIT, &wait.fd) == 0);
	if (fi_trywait(side->fabric, &(struct fid *){&side->eq->fid}, 1) == 0)
		CHECK(poll(&wait, 1, TIMEOUT_MS) == 1);
}

static struct fi_info *await_event(struct side *side, uint32_t expected, const char *text)
{
	_Alignas(struct fi_eq_cm_entry) char bytes[256];
	const struct fi_eq_cm_entry *entry = (const void *)bytes;
	uint32_t type;
	ssize_t len;
	while ((len = fi_eq_read(side->eq, &type, bytes, sizeof bytes, 0)) == -FI_EAGAIN)
		sleep_on_eq(side);
	CHECK(len == (ssize_t)sizeof *entry + (text ? PADDED_SIZE : 0) && type == expected);
	CHECK(!text || strcmp((const char *)entry->data, text) == 0);
	return entry->info;
}

static struct fi_info *dial(struct fid_pep *listener)
{
	char address[64];
	size_t len = sizeof address;
	CHECK(fi_getname(&listener->fid, address, &len) == 0);
	struct fi_info addressed = *first.info;
	addressed.dest_addr = address;
	addressed.dest_addrlen = len;
	open_endpoint(&first, &addressed);
	CHECK(fi_connect(first.ep, address, "hello", 5) == 0);
	return await_event(&second, FI_CONNREQ, "hello");
}

static void be_rejected(struct fid_pep *listener)
{
	struct fi_eq_err_entry error = {0};
	struct fi_info *request = dial(listener);
	CHECK(fi_reject(listener, request->handle, "no", 2) == 0);
	fi_freeinfo(request);
	while (fi_eq_readerr(first.eq, &error, 0) == -FI_EAGAIN)
		sleep_on_eq(&first);
	CHECK(error.err == FI_ECONNREFUSED && strcmp(error.err_data, "no") == 0);
	side_close_endpoint(&first);
	free(first.memory);
}

static void connect_sides(void)
{
	struct fid_pep *listener;
	CHECK(fi_passive_ep(second.fabric, second.info, &listener, NULL) == 0);
	CHECK(fi_pep_bind(listener, &second.eq->fid, 0) == 0 && fi_listen(listener) == 0);
	be_rejected(listener);
	struct fi_info *request = dial(listener);
	open_endpoint(&second, request);
	fi_freeinfo(request);
	CHECK(fi_accept(second.ep, "welcome", 7) == 0);
	await_event(&first, FI_CONNECTED, "welcome");
	await_event(&second, FI_CONNECTED, NULL);
	CHECK(fi_close(&listener->fid) == 0);
}

void side_learn_address(struct side *side, struct side *of)
{
	char address[64];
	CHECK(fi_getname(&of->ep->fid, address, &(size_t){sizeof address}) == 0);
	CHECK(fi_av_insert(side->av, address, 1, &side->peer, 0, NULL) == 1);
}

void rig_open_unconnected(void)
{
	char path[] = "/tmp/strict-board-XXXXXX";
	struct fi_info *hints = rig_hints(), *list;
	CHECK(close(mkstemp(path)) == 0 && setenv("STRICT_BOARD", path, 1) == 0);
	board = strict_board_map(path);
	CHECK(board && rig_list(hints, &list) == 0);
	open_queues(&first, list, &board->nics[0]);
	open_queues(&second, list->next->next, &board->nics[1]);
	unlink(path);
	fi_freeinfo(list);
	fi_freeinfo(hints);
	if (!profile_is("verbs")) {
		open_endpoint(&first, first.info);
		open_endpoint(&second, second.info);
	}
}

void rig_open(void)
{
	rig_open_unconnected();
	if (profile_is("verbs")) {
		connect_sides();
	} else {
		side_learn_address(&first, &second);
		side_learn_address(&second, &first);
	}
}

void side_close_mr(struct side *side)
{
	CHECK(!side->mr || fi_close(&side->mr->fid) == 0);
	side->mr = NULL;
}

void side_close_endpoint(struct side *side)
{
	side_close_mr(side);
	CHECK(!side->ep || fi_close(&side->ep->fid) == 0);
	side->ep = NULL;
}

static void close_side(struct side *side)
{
	side_close_endpoint(side);
	CHECK(fi_close(side->av ? &side->av->fid : &side->eq->fid) == 0);
	CHECK(fi_close(&side->cq->fid) == 0);
	CHECK(fi_close(&side->domain->fid) == 0);
	CHECK(fi_close(&side->fabric->fid) == 0);
	fi_freeinfo(side->info);
	free(side->memory);
	*side = (struct side){0};
}

void rig_close(void)
{
	if (!board)
		return;
	close_side(&first);
	close_side(&second);
	strict_board_unmap(board);
}

ssize_t try_post(struct side *side, enum verb verb, size_t offset, size_t len, uint64_t flags)
{
	const struct iovec local = {side->memory + offset, len};
	const struct fi_rma_iov remote = {side->origin + offset, len, side->key};
	void *context = &side->contexts[side->posted++ % CONTEXTS];
	const struct fi_msg message = {&local, &side->descriptor, 1, side->peer, context, 0};
	const struct fi_msg_rma rma = {&local, &side->descriptor, 1, side->peer, &remote,
				       1,      context,		  0};
	switch (verb) {
	case SEND:
		return fi_sendmsg(side->ep, &message, flags);
	case RECEIVE:
		return fi_recvmsg(side->ep, &message, flags);
	case WRITE:
		return fi_writemsg(side->ep, &rma, flags);
	default:
		return fi_readmsg(side->ep, &rma, flags);
	}
}

void post(struct side *side, enum verb verb, size_t offset, size_t len, uint64_t flags)
{
	CHECK(try_post(side, verb, offset, len, flags | FI_COMPLETION) == 0);
}

void side_turn(struct side *side)
{
	struct fi_cq_msg_entry entries[QUEUE];
	struct fi_cq_err_entry error = {0};
	ssize_t count = fi_cq_read(side->cq, entries, QUEUE);
	if (count > 0)
		side->completed += (unsigned)count;
	if (count != -FI_EAVAIL)
		return;
	CHECK(fi_cq_readerr(side->cq, &error, 0) == 1);
	if (side->failed++ == 0)
		side->first_error = error.err;
}

static bool may_sleep(struct side *side)
{
	return side->wait_fd >= 0 &&
	       fi_trywait(side->fabric, &(struct fid *){&side->cq->fid}, 1) == 0;
}

/* The poll times out before any post does. A post's timer would otherwise hide a lost wake-up. */
static void sleep_on_cqs(void)
{
	struct pollfd waits[] = {{first.wait_fd, POLLIN, 0}, {second.wait_fd, POLLIN, 0}};
	if (may_sleep(&first) && may_sleep(&second))
		CHECK(poll(waits, 2, 2000) > 0);
}

void await_ends(const struct side *side, unsigned count)
{
	for (uint64_t start = now_ms(); side->completed + side->failed < count;) {
		CHECK(now_ms() - start < TIMEOUT_MS);
		sleep_on_cqs();
		side_turn(&first);
		side_turn(&second);
	}
}

void turn_for(uint64_t ms)
{
	for (uint64_t start = now_ms(); now_ms() - start < ms; usleep(200)) {
		side_turn(&first);
		side_turn(&second);
	}
}
