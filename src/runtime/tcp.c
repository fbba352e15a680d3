#include "runtime/tcp.h"

#include <linux/sockios.h>
#include <linux/tcp.h> /* the C library's struct tcp_info lacks the byte counts */
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "runtime/clock.h"

/* Keepalive starts after half of the timeout, and sends a probe in each further sixth. The
 * kernel counts whole seconds. */
int tcp_keep_alive(int fd, uint64_t timeout_ms, enum keepalive_probes probes)
{
	int sixth = (int)min_u64((timeout_ms + 5999) / 6000, 10000);
	if (setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){3 * sixth}, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &sixth, sizeof sixth) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){probes}, sizeof(int)) < 0)
		return -1;
	return 1000 * (3 + (int)probes) * sixth;
}

bool tcp_count_bytes(int fd, struct link_progress *progress)
{
	struct tcp_info info = {0};
	int unacked;
	if (ioctl(fd, SIOCOUTQ, &unacked) < 0 ||
	    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
		return false;
	*progress = (struct link_progress){.received = info.tcpi_bytes_received,
					   .received_ago = info.tcpi_last_data_recv * MILLISECOND,
					   .acked = info.tcpi_bytes_acked,
					   .unacked = (uint64_t)unacked,
					   .min_round_trip = info.tcpi_min_rtt * MICROSECOND,
					   .has_unsent = info.tcpi_notsent_bytes > 0};
	return true;
}
