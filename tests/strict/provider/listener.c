/* A passive endpoint, and the connection requests that it holds. */
#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "cm.h"
#include "eq.h"
#include "info.h"

struct listener {
	struct fid_pep fid;
	struct fabric *fabric;
	const struct strict_nic *nic;
	struct fi_info *info;
	struct eq *eq;
	union ip address;
	struct watch watch;
	struct list requests;
};

struct request {
	struct fid handle;
	struct list node;
	struct listener *listener;
	struct stream stream;
	bool reported;
};

static struct listener *listener_of(struct fid *fid)
{
	return container_of(fid, struct listener, fid.fid);
}

static void drop(struct request *request)
{
	stream_close(&request->stream);
	list_remove(&request->node);
	free(request);
}

void listener_hand_over(struct fid *handle, struct endpoint *endpoint)
{
	struct request *request = container_of(handle, struct request, handle);
	endpoint->state = LINK_REQUESTED;
	endpoint->requester = stream_release(&request->stream);
	list_remove(&request->node);
	free(request);
}

static void report(struct request *request, const void *data)
{
	struct listener *listener = request->listener;
	struct fi_info *info = info_copy(listener->info);
	info->handle = &request->handle;
	request->reported = true;
	watch_want(&request->stream.watch, 0);
	eq_add(listener->eq,
	       (struct event){
		       .type = FI_CONNREQ, .fid = &listener->fid.fid, .info = info, .data = data});
}

static void await_request(struct watch *watch)
{
	struct request *request = container_of(watch, struct request, stream.watch);
	if (request->reported)
		return;
	struct packet *packet = cm_exchange(&request->stream, request->listener->nic);
	if (packet && packet->header.kind == KIND_CONNECT)
		report(request, packet->payload);
	else if (packet || request->stream.ended)
		drop(request);
	free(packet);
}

OPS(fi_ops, request_ops, .close = NULL);

static void accept_sockets(struct watch *watch)
{
	struct listener *listener = container_of(watch, struct listener, watch);
	for (int fd; watch->ready && (fd = loopback_accept(watch->fd)) >= 0;) {
		struct request *request = allocate(sizeof *request);
		*request = (struct request){
			.handle = {.fclass = FI_CLASS_CONNREQ, .ops = &request_ops},
			.listener = listener,
		};
		stream_open(&request->stream, watch->poller, fd, await_request);
		list_append(&listener->requests, &request->node);
	}
	watch->ready = false;
}

static int start_listening(struct fid_pep *fid)
{
	struct listener *listener = listener_of(&fid->fid);
	if (!listener->eq)
		return -FI_ENOEQ;
	if (listener->watch.poller)
		return -FI_EOPBADSTATE;
	int fd = loopback_listen(&listener->address);
	if (fd < 0)
		return fd;
	watch_start(&listener->watch, &listener->eq->poller, fd, accept_sockets);
	return 0;
}

static int reject(struct fid_pep *fid, struct fid *handle, const void *data, size_t len)
{
	list_each (node, &listener_of(&fid->fid)->requests) {
		struct request *request = container_of(node, struct request, node);
		if (&request->handle != handle)
			continue;
		stream_send(&request->stream, cm_packet(KIND_REJECT, data, len));
		drop(request);
		return 0;
	}
	violation("fi_reject of a request that was rejected already, or given to an endpoint");
}

static int get_name(struct fid *fid, void *to, size_t *room)
{
	const union ip *address = &listener_of(fid)->address;
	return give_name(to, room, address, ip_size(address));
}

static int get_option(struct fid *fid, int level, int name, void *value, size_t *size)
{
	return give_option(listener_of(fid)->fabric, level, name, value, size);
}

static int bind_listener(struct fid *fid, struct fid *to, uint64_t flags)
{
	struct listener *listener = listener_of(fid);
	if (to->fclass != FI_CLASS_EQ || flags || listener->eq)
		return -FI_EINVAL;
	listener->eq = eq_of(to);
	listener->eq->users++;
	return 0;
}

static int close_listener(struct fid *fid)
{
	struct listener *listener = listener_of(fid);
	list_each (node, &listener->requests)
		drop(container_of(node, struct request, node));
	if (listener->watch.poller)
		watch_close(&listener->watch);
	if (listener->eq)
		eq_unbind(listener->eq, fid);
	fi_freeinfo(listener->info);
	listener->fabric->users--;
	free(listener);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_listener, .bind = bind_listener);
OPS(fi_ops_ep, endpoint_ops, .getopt = get_option);
OPS(fi_ops_cm, cm_ops, .getname = get_name, .listen = start_listening, .reject = reject);

int listener_open(struct fid_fabric *fid, struct fi_info *info, struct fid_pep **made,
		  void *context)
{
	struct fabric *fabric = fabric_of(&fid->fid);
	int nic = info_nic(fabric->profile, info);
	union ip address;
	if (!profile_is_connected(fabric->profile))
		return -FI_ENOSYS;
	if (nic < 0 || !info->src_addr)
		return -FI_EINVAL;
	if (!ip_take(&address, info->src_addr))
		return -FI_EADDRNOTAVAIL;
	struct listener *listener = allocate(sizeof *listener);
	*listener = (struct listener){
		.fid = {.fid = {FI_CLASS_PEP, context, &fid_ops},
			.ops = &endpoint_ops,
			.cm = &cm_ops},
		.fabric = fabric,
		.nic = &fabric->board->nics[nic],
		.info = info_copy(info),
		.address = address,
	};
	list_init(&listener->requests);
	fabric->users++;
	*made = &listener->fid;
	return 0;
}
