/* Addresses as users write them, "host:port", and as sockets take them. */
#ifndef FABRT_WIRE_ADDRESS_H
#define FABRT_WIRE_ADDRESS_H

#include <netinet/in.h>

#include "runtime/base.h"

enum {
	HOST_SIZE = 256,
	ADDRESS_TEXT_SIZE = HOST_SIZE + sizeof "[]:65535",
};

struct address {
	char host[HOST_SIZE]; /* a name or a numeric address; empty for every interface */
	uint16_t port;
};

/* Parses "host:port" or "[v6]:port", with an optional "tcp://". The host may be empty or "*". */
int address_parse(const char *text, struct address *address);
void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);

union ip {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* An interface's address, with the length of its subnet's prefix in bits. */
struct subnet_ip {
	union ip ip;
	uint8_t prefix;
};

/* Copies a socket address that may be unaligned or truncated. */
union ip ip_from_bytes(const void *bytes, size_t len);
socklen_t ip_size(const union ip *ip);
uint16_t ip_port(const union ip *ip);
void ip_set_port(union ip *ip, uint16_t port);
/* Turns ::ffff:a.b.c.d, as a dual-stack socket shows an IPv4 peer, into a.b.c.d. */
void ip_unmap(union ip *ip);
/* Describes an address whose subnet is not known, as a subnet with only that address. */
struct subnet_ip ip_alone(const union ip *ip);
/* Whether either address lies in the other's subnet. Never true of IPv6 link-local addresses, which
 * have the same prefix on every network. */
bool ip_same_subnet(const struct subnet_ip *a, const struct subnet_ip *b);
bool ip_is_link_local(const union ip *ip);
bool ip_is_wildcard(const union ip *ip);
bool ip_is_loopback(const union ip *ip);
bool ip_same_host(const union ip *a, const union ip *b);
void ip_format(const union ip *ip, char text[ADDRESS_TEXT_SIZE]);

/* The host part of the address: ip_host_size bytes, in network order. */
static inline const uint8_t *ip_host(const union ip *ip)
{
	return ip->any.sa_family == AF_INET ? (const uint8_t *)&ip->v4.sin_addr
					    : ip->v6.sin6_addr.s6_addr;
}

static inline size_t ip_host_size(const union ip *ip)
{
	return ip->any.sa_family == AF_INET ? sizeof ip->v4.sin_addr : sizeof ip->v6.sin6_addr;
}

static inline bool ip_equal(const union ip *a, const union ip *b)
{
	return ip_same_host(a, b) && ip_port(a) == ip_port(b);
}

#endif
