/* TCP sockets that never leave the host. */
#pragma once

#include <netinet/in.h>

#include "base.h"

union ip {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

union ip ip_loopback(sa_family_t family, in_port_t port);
/* Copies a client's address. Returns false unless it is a loopback or wildcard address. */
bool ip_take(union ip *ip, const void *address);
socklen_t ip_size(const union ip *ip);
in_port_t ip_port(const union ip *ip);

/* Each returns a non-blocking socket, or a negative errno. The first read reports a refused
 * connect. */
int loopback_listen(union ip *address);
int loopback_accept(int listener);
int loopback_connect(const union ip *address);
