/* A variant is one setting of the environment under which a suite runs. This file states what to
 * expect of each variant's rails. It does not ask the library, so that a wrong row in the library's
 * provider table fails a test. */
#ifndef TESTS_VARIANT_H
#define TESTS_VARIANT_H

#include <stdlib.h>

#include "bytes.h"
#include "loop.h"

static inline bool provider_is(const char *name)
{
	return variant_is("FABRT_PROVIDER", name);
}

/* Overrides the variant's provider for the runtimes and targets that start from now on. */
static inline void use_provider(const char *name)
{
	setenv("FABRT_PROVIDER", name, 1);
}

/* Such rails have ports, and their traffic is on loopback. */
static inline bool rails_are_tcp(void)
{
	return provider_is("tcp");
}

/* A scenario's peers are on this host, so provider=auto chooses the local rail too. */
static inline bool rails_are_local(void)
{
	return provider_is("local") || provider_is("auto");
}

/* A peer's only link is its control connection. */
static inline bool rails_are_sockets(void)
{
	return provider_is("socket");
}

static inline bool rails_are_strict(void)
{
	return getenv("STRICT_PROFILE") != NULL;
}

/* Whether the suite runs under scripts/guest, on a host with two soft-RoCE NICs. */
static inline bool is_in_rdma_guest(void)
{
	return variant_is("IN_RDMA_GUEST", "1");
}

/* The real verbs provider. Its ports are RDMA CM's and not TCP's, and a stopped process's NIC goes
 * on receiving, and serving native transfers. */
static inline bool rails_are_rdma(void)
{
	return provider_is("verbs") && !rails_are_strict();
}

/* Such rails are on NICs, or on the strict provider's model of NICs. */
static inline bool rails_are_on_nics(void)
{
	return rails_are_rdma() || rails_are_strict();
}

/* The address of the first rail, if the rails have IP addresses. */
static inline const char *rail_host(void)
{
	return rails_are_rdma() ? "192.0.2.1" : "127.0.0.1";
}

/* Call this first in a scenario that counts costs, because a failover would add to them. */
static inline void inject_no_errors(void)
{
	unsetenv("STRICT_ERRORS");
}

static inline bool rails_are_connectionless(void)
{
	return variant_is("FABRT_ENDPOINT", "rdm") ||
	       !(rails_are_tcp() || rails_are_local() || rails_are_sockets() ||
		 provider_is("verbs"));
}

/* Such rails have no wait fd, so the loop polls them at intervals. */
static inline bool rails_are_polled(void)
{
	return provider_is("shm") || provider_is("efa") || provider_is("plain");
}

static inline unsigned rail_count(void)
{
	const char *set = getenv(rails_are_strict() ? "STRICT_NICS" : "FABRT_RAILS");

	if (set)
		return (unsigned)strtoul(set, NULL, 10);
	if (rails_are_rdma())
		return variant_is("FI_VERBS_DEVICE_NAME", "rxe0") ? 1 : 2;
	return rails_are_strict() ? 2 : 1;
}

static inline bool rails_have_rma(void)
{
	if (rails_are_sockets())
		return false;
	return rails_are_strict() ? !provider_is("plain") : !rails_are_connectionless();
}

/* With rma=auto, the smallest transfer that is native, if any is. */
static inline size_t native_from(bool is_registered)
{
	if (rails_are_local())
		return 2 * KIB;
	if (rails_are_tcp())
		return rail_count() > 1 ? 128 * KIB : 256 * KIB;
	return is_registered ? 4 * KIB : 128 * KIB;
}

static inline bool transfer_is_native(size_t len, bool is_registered)
{
	if (!rails_have_rma() || variant_is("FABRT_RMA", "emulated"))
		return false;
	return variant_is("FABRT_RMA", "native") || len >= native_from(is_registered);
}

/* The test maps the memory of pair.key, and needs the target only for the first use of a key. */
static inline bool target_is_mapped(void)
{
	return variant_is("TARGET_MEMORY", "allocated") && rails_are_local() &&
	       !variant_is("FABRT_RMA", "emulated");
}

/* Call this first in a scenario that needs the target's loop to serve each access. */
static inline void need_target_to_serve(void)
{
	unsetenv("TARGET_MEMORY");
}

/* Once the initiator has the rkey, such a read succeeds, and all of such a write lands. */
static inline bool stopped_peer_serves(size_t len)
{
	return target_is_mapped() || (rails_are_rdma() && transfer_is_native(len, false));
}

#endif
