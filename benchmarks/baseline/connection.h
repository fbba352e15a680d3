/* One polled libfabric endpoint: a connected tcp endpoint on loopback, or an shm endpoint. */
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
	bool uses_virtual_addresses; /* FI_MR_VIRT_ADDR; otherwise RMA uses offsets. */
	size_t transmits_in_flight;
	size_t receives_in_flight;
	uint64_t receive_buffer;
	uint64_t send_buffer;
};

/* Announces a port, and waits for the one client. */
void connection_accept(struct connection *connection);
void connection_dial(struct connection *connection, int port);
/* Sets up an shm endpoint. Both ends call this, and exchange their addresses over @p socket. */
void connection_exchange_names(struct connection *connection, int socket);
/* Without this call, shm would leave a file behind. */
void connection_close(struct connection *connection);

/* Registers memory for remote writes. Returns the address that the other end must write to. */
uint64_t connection_register(struct connection *connection, void *memory, size_t len);

void connection_expect_word(struct connection *connection);
uint64_t connection_await_word(struct connection *connection);
void connection_send_word(struct connection *connection, uint64_t word);

/* Completes once the bytes are in the other end's memory. */
void connection_write(struct connection *connection, void *from, size_t len, uint64_t address);

/* Polls until no more than this many sends and writes are in flight. */
void connection_drain_to(struct connection *connection, size_t transmits);

#endif
