#include "cm.h"

#include <stdlib.h>
#include <string.h>

#include "connection.h"
#include "eq.h"
#include "loopback.h"

struct packet *cm_packet(enum kind kind, const void *data, size_t len)
{
	if (len > CM_DATA_SIZE)
		violation("%zu bytes of connection data, and the limit is %d", len, CM_DATA_SIZE);
	struct packet *packet =
		packet_new((struct header){.kind = kind, .payload_size = CM_DATA_SIZE});
	memset(packet->payload, 0, CM_DATA_SIZE);
	if (len)
		memcpy(packet->payload, data, len);
	return packet;
}

struct packet *cm_exchange(struct stream *stream, const struct strict_nic *nic)
{
	if (nic->silent) {
		watch_want(&stream->watch, 0);
		poller_wake_at(stream->watch.poller, clock_now() + SWITCH_PERIOD);
		return NULL;
	}
	stream_flush(stream);
	return stream_receive(stream);
}

static struct connection *bring_up(struct endpoint *endpoint, int fd, const void *data)
{
	endpoint->state = LINK_UP;
	eq_add(endpoint->eq,
	       (struct event){.type = FI_CONNECTED, .fid = &endpoint->fid.fid, .data = data});
	return connection_open(endpoint, fd, FI_ADDR_NOTAVAIL);
}

static void bring_down(struct endpoint *endpoint, struct event event)
{
	endpoint->state = LINK_DOWN;
	posts_end(&endpoint->receives, FI_ECANCELED);
	event.fid = &endpoint->fid.fid;
	eq_add(endpoint->eq, event);
}

void cm_link_ended(struct endpoint *endpoint)
{
	bring_down(endpoint, (struct event){.type = FI_SHUTDOWN});
}

static void await_answer(struct watch *watch)
{
	struct endpoint *endpoint = container_of(watch, struct endpoint, dial.watch);
	struct packet *answer = cm_exchange(&endpoint->dial, endpoint->domain->nic);
	if (answer && answer->header.kind == KIND_ACCEPT) {
		bring_up(endpoint, stream_release(&endpoint->dial), answer->payload);
	} else if (answer || endpoint->dial.ended) {
		stream_close(&endpoint->dial);
		bring_down(endpoint, (struct event){.error = FI_ECONNREFUSED,
						    .data = answer ? answer->payload : NULL});
	}
	free(answer);
}

static int enable_in_state(struct fid_ep *fid, enum link_state state)
{
	return endpoint_of(&fid->fid)->state == state ? fi_enable(fid) : -FI_EOPBADSTATE;
}

static bool is_on_network_of(const struct domain *domain, const union ip *ip)
{
	in_addr_t own = knobs_address((unsigned)(domain->nic - domain->fabric->board->nics));
	return own == htonl(INADDR_LOOPBACK) ||
	       (ip->any.sa_family == AF_INET && ntohl(own ^ ip->v4.sin_addr.s_addr) >> 16 == 0);
}

int cm_connect(struct fid_ep *fid, const void *address, const void *data, size_t len)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);
	union ip ip;
	int rc = enable_in_state(fid, LINK_NEW);
	if (rc < 0)
		return rc;
	int fd = ip_take(&ip, address) && is_on_network_of(endpoint->domain, &ip)
			 ? loopback_connect(&ip)
			 : -FI_EHOSTUNREACH;
	if (fd < 0)
		return fd;
	endpoint->state = LINK_DIALING;
	stream_open(&endpoint->dial, &endpoint->eq->poller, fd, await_answer);
	list_append(&endpoint->dial.outbox, &cm_packet(KIND_CONNECT, data, len)->node);
	await_answer(&endpoint->dial.watch);
	return 0;
}

int cm_accept(struct fid_ep *fid, const void *data, size_t len)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);
	int rc = enable_in_state(fid, LINK_REQUESTED);
	if (rc < 0)
		return rc;
	struct connection *connection = bring_up(endpoint, endpoint->requester, NULL);
	stream_send(&connection->stream, cm_packet(KIND_ACCEPT, data, len));
	return 0;
}

void cm_abandon(struct endpoint *endpoint)
{
	if (endpoint->state == LINK_REQUESTED)
		close(endpoint->requester);
	else if (endpoint->state == LINK_DIALING)
		stream_close(&endpoint->dial);
}
