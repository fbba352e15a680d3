/* Turns a host into IP addresses, IPv4 first. The two families then alternate (RFC 8305). */
#ifndef FABRT_CORE_RESOLVER_H
#define FABRT_CORE_RESOLVER_H

#include "runtime/loop.h"
#include "wire/address.h"

enum {
	MAX_IPS = 8
};

struct ips {
	union ip at[MAX_IPS];
	unsigned count;
};

/* Parses a numeric host without blocking. Returns false if the host is a name. */
bool resolve_number(const struct address *address, struct ips *ips);
/* May block. An unknown name is -EHOSTUNREACH. */
int resolve_blocking(const struct address *address, struct ips *ips);

struct lookup;
/* On failure, error_text() says why. */
typedef void (*resolved_fn)(void *arg, int status, const struct ips *ips);

/* Looks a name up on a thread of its own, and calls @done from the loop. */
int lookup_start(struct loop *loop, const struct address *address, resolved_fn done, void *arg,
		 struct lookup **started);
/* Call only before @done has run, which then never runs. Does not wait for the thread. */
void lookup_abandon(struct lookup *lookup);

#endif
