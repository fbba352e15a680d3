/* What control connections and the links of the tcp provider both need from a TCP socket. */
#ifndef FABRT_RUNTIME_TCP_H
#define FABRT_RUNTIME_TCP_H

#include "runtime/base.h"

/* Turns on TCP keepalive, so that the kernel ends an idle connection that is cut off for about
 * @timeout_ms, and a firewall does not forget one. Returns the timeout as the kernel has rounded
 * it, in milliseconds, or -1 with errno set. */
int tcp_keep_alive(int fd, uint64_t timeout_ms);

/* Reads how many bytes have arrived, and how many the remote host has acknowledged. */
bool tcp_count_bytes(int fd, uint64_t *received, uint64_t *acked);

#endif
