#include "connection.h"

#include "harness.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	MEMORY_KEY = 1,
	COMPLETIONS_PER_POLL = 64,
	CONNECT_TIMEOUT_MS = 10000,
};

#define CHECK(call) check(call, #call)

static void check(ssize_t rc, const char *call)
{
	if (rc < 0)
		die("%s: %s", call, fi_strerror((int)-rc));
}

static struct fi_info *hints_for(const char *provider, enum fi_ep_type type)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		die("out of memory");
	hints->caps = FI_MSG | FI_RMA;
	hints->ep_attr->type = type;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup(provider);
	return hints;
}

/* shm only copies directly between the two processes if FI_MR_VIRT_ADDR is set. */
static struct fi_info *find_shm(void)
{
	struct fi_info *hints = hints_for("shm", FI_EP_RDM);
	struct fi_info *info;

	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR;
	CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static struct fi_info *find_tcp(int port, uint64_t flags)
{
	struct fi_info *hints = hints_for("tcp", FI_EP_MSG);
	struct fi_info *info;
	char service[16];

	hints->addr_format = FI_SOCKADDR_IN;
	snprintf(service, sizeof service, "%d", port);
	CHECK(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", service, flags, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_queues(struct connection *connection, struct fi_info *info)
{
	struct fi_eq_attr events = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_cq_attr completions = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_NONE};

	*connection = (struct connection){.uses_virtual_addresses =
						  info->domain_attr->mr_mode & FI_MR_VIRT_ADDR};
	CHECK(fi_fabric(info->fabric_attr, &connection->fabric, NULL));
	CHECK(fi_domain(connection->fabric, info, &connection->domain, NULL));
	CHECK(fi_eq_open(connection->fabric, &events, &connection->events, NULL));
	CHECK(fi_cq_open(connection->domain, &completions, &connection->completions, NULL));
}

static void open_endpoint(struct connection *connection, struct fi_info *info, struct fid *bound)
{
	CHECK(fi_endpoint(connection->domain, info, &connection->endpoint, NULL));
	CHECK(fi_ep_bind(connection->endpoint, bound, 0));
	CHECK(fi_ep_bind(connection->endpoint, &connection->completions->fid,
			 FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(connection->endpoint));
}

static struct fi_info *next_event(struct connection *connection, uint32_t expected)
{
	struct fi_eq_cm_entry entry;
	uint32_t event;

	CHECK(fi_eq_sread(connection->events, &event, &entry, sizeof entry, CONNECT_TIMEOUT_MS, 0));
	if (event != expected)
		die("connection event %u came instead of %u", event, expected);
	return entry.info;
}

void connection_accept(struct connection *connection)
{
	struct fi_info *info = find_tcp(0, FI_SOURCE);
	struct fid_pep *listener;
	struct sockaddr_in address;
	size_t len = sizeof address;

	open_queues(connection, info);
	CHECK(fi_passive_ep(connection->fabric, info, &listener, NULL));
	CHECK(fi_pep_bind(listener, &connection->events->fid, 0));
	CHECK(fi_listen(listener));
	CHECK(fi_getname(&listener->fid, &address, &len));
	server_announce(ntohs(address.sin_port));

	open_endpoint(connection, next_event(connection, FI_CONNREQ), &connection->events->fid);
	CHECK(fi_accept(connection->endpoint, NULL, 0));
	next_event(connection, FI_CONNECTED);
}

void connection_dial(struct connection *connection, int port)
{
	struct fi_info *info = find_tcp(port, 0);

	open_queues(connection, info);
	open_endpoint(connection, info, &connection->events->fid);
	CHECK(fi_connect(connection->endpoint, info->dest_addr, NULL, 0));
	next_event(connection, FI_CONNECTED);
}

void connection_exchange_names(struct connection *connection, int socket)
{
	struct fi_info *info = find_shm();
	struct fid_av *addresses;
	char name[FI_NAME_MAX] = "";

	open_queues(connection, info);
	CHECK(fi_av_open(connection->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &addresses,
			 NULL));
	open_endpoint(connection, info, &addresses->fid);
	CHECK(fi_getname(&connection->endpoint->fid, name, &(size_t){sizeof name}));
	if (write(socket, name, sizeof name) < 0 ||
	    read(socket, name, sizeof name) != sizeof name ||
	    fi_av_insert(addresses, name, 1, &connection->peer, 0, NULL) != 1)
		die("the two ends cannot exchange addresses");
}

void connection_close(struct connection *connection)
{
	CHECK(fi_close(&connection->endpoint->fid));
}

uint64_t connection_register(struct connection *connection, void *memory, size_t len)
{
	struct fid_mr *region;

	CHECK(fi_mr_reg(connection->domain, memory, len, FI_REMOTE_WRITE, 0, MEMORY_KEY, 0, &region,
			NULL));
	return connection->uses_virtual_addresses ? (uintptr_t)memory : 0;
}

static void poll_once(struct connection *connection)
{
	struct fi_cq_msg_entry entries[COMPLETIONS_PER_POLL];
	ssize_t count = fi_cq_read(connection->completions, entries, COMPLETIONS_PER_POLL);

	if (count != -FI_EAGAIN)
		check(count, "fi_cq_read");
	for (ssize_t i = 0; i < count; i++) {
		if (entries[i].flags & FI_RECV)
			connection->receives_in_flight--;
		else
			connection->transmits_in_flight--;
	}
}

/* shm returns -FI_EAGAIN until the other end has processed this end's address. */
static bool is_posted(struct connection *connection, ssize_t rc)
{
	if (rc == -FI_EAGAIN)
		poll_once(connection);
	else
		check(rc, "a post");
	return rc == 0;
}

void connection_expect_word(struct connection *connection)
{
	CHECK(fi_recv(connection->endpoint, &connection->receive_buffer,
		      sizeof connection->receive_buffer, NULL, FI_ADDR_UNSPEC, NULL));
	connection->receives_in_flight++;
}

uint64_t connection_await_word(struct connection *connection)
{
	while (connection->receives_in_flight > 0)
		poll_once(connection);
	return connection->receive_buffer;
}

void connection_send_word(struct connection *connection, uint64_t word)
{
	connection_drain_to(connection, 0);
	connection->send_buffer = word;
	while (!is_posted(connection, fi_send(connection->endpoint, &connection->send_buffer,
					      sizeof word, NULL, connection->peer, NULL)))
		continue;
	connection->transmits_in_flight++;
}

void connection_write(struct connection *connection, void *from, size_t len, uint64_t address)
{
	struct iovec source = {.iov_base = from, .iov_len = len};
	struct fi_rma_iov target = {.addr = address, .len = len, .key = MEMORY_KEY};
	struct fi_msg_rma message = {
		.msg_iov = &source,
		.iov_count = 1,
		.addr = connection->peer,
		.rma_iov = &target,
		.rma_iov_count = 1,
	};

	while (!is_posted(connection, fi_writemsg(connection->endpoint, &message,
						  FI_COMPLETION | FI_DELIVERY_COMPLETE)))
		continue;
	connection->transmits_in_flight++;
}

void connection_drain_to(struct connection *connection, size_t transmits)
{
	while (connection->transmits_in_flight > transmits)
		poll_once(connection);
}
