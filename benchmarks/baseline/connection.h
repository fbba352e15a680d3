/* One endpoint of libfabric, polled: a connected one of tcp on loopback, or one of shm. */
#ifndef BASELINE_CONNECTION_H
#define BASELINE_CONNECTION_H

#include <rdma/fabric.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct connection {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *events;
	struct fid_cq *completions;
	struct fid_ep *endpoint;
	fi_addr_t peer;
	bool names_by_address; /* of the memory, and not by an offset */
	size_t transmits_in_flight;
	size_t receives_in_flight;
	uint64_t inbox;
	uint64_t outbox;
};

/* Announces a port, and waits for the one client. */
void connection_accept(struct connection *connection);
void connection_dial(struct connection *connection, int port);
/* For both ends on shm, which swap their names over a socket. */
void connection_meet(struct connection *connection, int socket);
/* Or shm would leave a file. */
void connection_close(struct connection *connection);

/* Lets the other end write here. Returns the address by which it does. */
uint64_t connection_expose(struct connection *connection, void *memory, size_t len);

void connection_expect_word(struct connection *connection);
uint64_t connection_await_word(struct connection *connection);
void connection_send_word(struct connection *connection, uint64_t word);

/* Completes once the bytes are in the other end's memory. */
void connection_write(struct connection *connection, void *from, size_t len, uint64_t address);

/* Polls until no more than this many sends and writes are in flight. */
void connection_drain_to(struct connection *connection, size_t transmits);

#endif
