/* Turns a host into IP addresses, IPv4 first. */
#ifndef FABRT_PEER_RESOLVER_H
#define FABRT_PEER_RESOLVER_H

#include "runtime/loop.h"
#include "wire/address.h"

struct ips {
	union ip at[8];
	unsigned count;
};

/* Never blocks; false if the host is a name. */
bool resolve_number(const struct address *address, struct ips *ips);
/* May block. An unknown name is -EHOSTUNREACH. */
int resolve_blocking(const struct address *address, struct ips *ips);

struct lookup;
/* On failure, error_text() says why. */
typedef void (*resolved_fn)(void *arg, int status, const struct ips *ips);

/* Looks a name up on a thread of its own, and calls @done from the loop. */
int lookup_start(struct loop *loop, const struct address *address, resolved_fn done, void *arg,
		 struct lookup **started);
/* Before @done has been called: then it never is. Does not wait for the thread. */
void lookup_abandon(struct lookup *lookup);

#endif
