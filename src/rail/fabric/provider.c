#include "rail/fabric/provider.h"

#include <limits.h>
#include <rdma/fi_errno.h>
#include <stdio.h>

#include "runtime/error.h"
#include "wire/datagram.h"
#include "wire/frame.h"

/* The providers' own numbers, which the oldest headers lack. */
enum {
	EFA_EMULATED_READ = -(0xefa << 16) + 1,
	EFA_EMULATED_WRITE = -(0xefa << 16) + 2,
	CXI_SET_MR_MATCH_EVENTS = -(0xccc << 16) + 3,
	CXI_SET_OPTIMIZED_MRS = -(0xccc << 16) + 5,
	CXI_SET_PROV_KEY_CACHE = -(0xccc << 16) + 7,
};
#define EFA_WR_HIGH_PPS (UINT64_C(1) << 60)
#define MR_NOCACHE (UINT64_C(1) << 60)
#define SHM_INJECT_SIZE (4 * KIB)

/* Frames that are copied through packets: one receive is enough, since it is replaced at once. */
#define PACKETS_OF(size) .max_frame = (size), .receives = 1
/* Up to here rxm sends eagerly. A larger send to a peer that dies would never end. */
#define DATAGRAMS PACKETS_OF(16 * KIB - DATAGRAM_PREFIX_SIZE), .reorders = true
/* The NIC does the work, so a small segment pays. */
#define RDMA(shown_by)                                                                             \
	.max_piece = MIB, .min_native = 4 * KIB, .max_bytes_in_flight = 4 * MIB,                   \
	.max_posts_in_flight = 256, .delivery = (shown_by), .pins = true

/* A connectionless row has RMA only where the NIC ends each post without the peer's process, and a
 * closed MR shuts the peer out: nothing else would return a buffer. */
static const struct provider providers[] = {
	{
		.name = "efa",
		.connectionless = true,
		.automatic = true,
		/* A message of several packets whose sender dies would keep its receive for ever.
		 */
		.caps = {PACKETS_OF(FRAME_SMALL), .reorders = true,
			 RDMA(CONFIRMED_BY_SEND_AFTER_COMPLETION)},
		/* Its peer would not repeat the handshake for which RMA to a new address waits. */
		.addresses_kept = UINT_MAX,
		.wait_fd_stays_ready = true,
		.needs_event_queue = true,
		/* This alone turns its shm off, which has no wait fd and rings no doorbell. */
		.fi_caps = FI_REMOTE_COMM,
		.emulates_read_option = EFA_EMULATED_READ,
		.emulates_write_option = EFA_EMULATED_WRITE,
		.high_pps_flag = EFA_WR_HIGH_PPS,
		.high_pps_from = FI_VERSION(2, 6),
	},
	{
		.name = "efa-direct",
		.base_name = "efa",
		.connectionless = true,
		.needs_event_queue = true,
		.caps = {PACKETS_OF(FRAME_SMALL), .reorders = true,
			 RDMA(CONFIRMED_BY_SEND_AFTER_COMPLETION)},
		.high_pps_flag = EFA_WR_HIGH_PPS,
		.high_pps_from = FI_VERSION(2, 6),
	},
	{
		.name = "cxi",
		.connectionless = true,
		.automatic = true,
		.caps = {DATAGRAMS, RDMA(CONFIRMED_BY_COMPLETION)},
		.ignores_dmabuf = true,
		/* With either of the first two, a closed MR can stay reachable. The third would
		 * mend that too, but then a few hundred writes to a busy process abort it. */
		.controls_to_disable = {CXI_SET_PROV_KEY_CACHE, CXI_SET_OPTIMIZED_MRS,
					CXI_SET_MR_MATCH_EVENTS},
	},
	{
		.name = "verbs",
		.automatic = true,
		/* Each link has receives of its own, so they are small. */
		.caps = {PACKETS_OF(FRAME_SMALL), RDMA(CONFIRMED_BY_SEND_AFTER_POST)},
		.uncached_flag = MR_NOCACHE,
	},
	{
		/* Its MR cache keeps a closed key alive. */
		.name = "verbs",
		.connectionless = true,
		.automatic = true,
		.caps = {DATAGRAMS},
	},
	{
		.name = "tcp",
		.automatic = true,
		.caps = {.max_frame = FRAME_LARGE,
			 /* The rest wait in the socket. From 1.18, each receive costs 16 KiB. */
			 .receives = 3,
			 .max_piece = 512 * KIB,
			 /* Below this, a post's own system calls cost more than a frame's two
			    copies. */
			 .min_native = 256 * KIB,
			 /* Enough to fill the link. More would fall out of the cache, and delay
			    frames. */
			 .max_bytes_in_flight = MIB,
			 .max_posts_in_flight = 128},
		.uses_sockets = true,
		.sends_in_place = true,
		.queues_are_elastic = true,
		.closes_mid_read_from = FI_VERSION(1, 18),
		.leaks_header_only_from = FI_VERSION(1, 18),
		.request_header_size = 32,
	},
	{
		.name = "tcp",
		.connectionless = true,
		.automatic = true,
		.caps = {DATAGRAMS},
		.uses_sockets = true,
		.queues_are_elastic = true,
		.leaks_header_only_from = FI_VERSION(1, 18),
		.request_header_size = 32,
	},
	{
		.name = "shm",
		.connectionless = true,
		.caps = {PACKETS_OF(4 * (SHM_INJECT_SIZE - DATAGRAM_PREFIX_SIZE))},
		.queues_are_elastic = true,
		/* A larger send ends only when its peer has read it. Until then 1.17 ends no later
		 * one, to any peer, and that is for ever if the peer has gone. */
		.max_send = SHM_INJECT_SIZE,
		/* Half of what it can hold. A peer that is removed may not learn of that, and then
		 * cannot come back. */
		.addresses_kept = 128,
		.shares_mappings = true,
	},
	/* Of any other, nothing is believed but that its messages arrive. */
	{.caps = {PACKETS_OF(FRAME_SMALL), .reorders = true}},
	{.connectionless = true, .caps = {DATAGRAMS}},
};

const struct provider *provider_at(size_t index)
{
	return index < COUNT_OF(providers) ? &providers[index] : NULL;
}

int provider_min_request_size(const struct provider *provider)
{
	return fi_version() >= provider->leaks_header_only_from ? provider->request_header_size + 1
								: 1;
}

void provider_library_version(char *text, size_t size)
{
	snprintf(text, size, "%u.%u", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

int fabric_status(ssize_t rc)
{
	return rc > -FI_ERRNO_OFFSET ? (int)rc : -EIO;
}

int fabric_fail(ssize_t rc, const char *action)
{
	/* To a caller of fabrt, -EAGAIN promises a writable event. */
	int status = rc == -FI_EAGAIN ? -EIO : fabric_status(rc);
	return fail(status, "libfabric cannot %s: %s", action, fi_strerror((int)-rc));
}
