/* Puts the pair in two new network namespaces, joined by "cables". A cable is a veth pair, or
 * two tun devices and a relay (relay.c) if it has a shape. The test stays in the local namespace,
 * and the target runs in the remote one. Both ends of cable N are named cableN. */
#ifndef TESTS_CABLES_H
#define TESTS_CABLES_H

#include <fabrt/fabrt.h>
#include <stdbool.h>

#define DISTANT_SECRET "secret=sesame"

#define MBIT UINT64_C(1000000)

/* What exceeds the rate waits in a queue of about 40,000 packets, so TCP loses none. */
struct cable_shape {
	unsigned round_trip_ms;
	uint64_t bits_per_second; /* In each direction of each cable. 0 means no limit. */
};

/* Makes one or two cables, and connects over the first. Skips the test without the privilege. */
void pair_open_distant(unsigned cables, const char *settings);
/* Like pair_open_distant, with this shape for each cable. */
void pair_open_shaped(unsigned cables, struct cable_shape shape, const char *settings);
/* The steps of pair_open_distant, for other addresses or unequal settings. Each side runs its shell
 * script with SIDE set to 1 (local) or 2 (remote). The target listens at @p host. */
void cables_lay(unsigned cables);
void cables_configure(const char *local_script, const char *remote_script);
void pair_open_at(const char *host, const char *settings, const char *target_settings);
/* Connects to the target again, once the first cable carries packets. */
fabrt_peer_t connect_over_cable(void);

/* Sets the remote end down or up. The local side keeps its route and gets no error. */
void cable_pull(unsigned cable);
void cable_restore(unsigned cable);

/* Reads the transmit counter of the local interface. */
uint64_t cable_bytes_sent(unsigned cable);
/* The bytes that the local TCP sockets have not delivered yet, closed sockets included. */
uint64_t bytes_undelivered(void);
/* Whether either side's kernel still has a connection to the port at which the target listens. */
bool has_control_connection(void);

#endif
