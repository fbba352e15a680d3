/* An impostor is a peer that the test scripts. It does the handshake and opens a link as a runtime
 * would, and then sends whatever the test chooses. The runtimes keep turning while an impostor
 * waits. */
#ifndef TESTS_FAULT_IMPOSTOR_H
#define TESTS_FAULT_IMPOSTOR_H

#include "sockets.h"
#include "wire/datagram.h"
#include "wire/frame.h"
#include "wire/handshake.h"

struct endpoint;
struct local_end;

struct impostor {
	int control;
	uint8_t secret_key[32];
	uint8_t transcript[32];
	/* From the welcome. */
	int rail_port;
	struct entrance rail;
	struct link_token token;

	bool shares_memory; /* On a local link. Set it before impostor_link. */

	/* One of these two is set, depending on the variant's rails. */
	struct endpoint *endpoint;
	struct local_end *local;
	/* The numbers of a connectionless link. remote_link is 0 until the link has been
	 * accepted. */
	uint64_t link, remote_link;
	uint32_t datagrams; /* Counts the datagrams that carried a frame. */
	bool counts_blocks; /* Wire version 2: the next two count blocks, not frames. */
	uint32_t frames_sent[LANES];
	/* The latest ack from the other side: how many of those frames it has consumed. */
	uint32_t frames_acked[LANES];
	/* The first record of the latest frame in each lane, without its data. */
	struct record request, answer;
	struct rail_key rkey; /* The first rkey of the latest rkey reply. */
	size_t echoes, probes;
};

/* An impostor is valid until the scenario ends. `secret` is "" for none. */
struct impostor *impostor_dial(int port, const char *secret);
/* Also does the handshake, up to the welcome. */
struct impostor *impostor_welcomed(int port, const char *secret);
/* Also brings the link up. */
struct impostor *impostor_linked(int port, const char *secret);
/* The functions above speak wire version 1. These speak version 2, without a secret. */
struct impostor *impostor_welcomed_v2(int port);
struct impostor *impostor_linked_v2(int port);

/* Returns where the rail of the runtime at `port` listens. The runtime's rail_port setting must be
 * `rail_port`. A local rail ignores the setting, so a handshake finds its name and leaves no fd on
 * either side. */
struct entrance find_rail(int port, const char *secret, int rail_port);

/* The steps of the handshake. */
void impostor_send_handshake(struct impostor *impostor, const uint8_t *message, size_t len);
struct handshake impostor_receive_handshake(struct impostor *impostor);
void impostor_prove(struct impostor *impostor);
/* Both request a link with this token. The rail must accept the first, and refuse the second. */
void impostor_link(struct impostor *impostor, const struct link_token *token);
void assert_link_is_refused(struct impostor *impostor, const struct link_token *token);

/* These functions encode into `to` and return the length. `to` has room for MAX_HANDSHAKE_SIZE
 * bytes. */
size_t encode_hello(uint8_t *to, uint16_t oldest, uint16_t newest);
/* Encodes the lane's next frame, with one record. The frame returns no credits. */
size_t encode_frame(struct impostor *impostor, uint8_t *to, const struct record *record);

void impostor_send_datagram(struct impostor *impostor, const struct datagram *datagram);
void impostor_send(struct impostor *impostor, const void *frame, size_t len);
void impostor_send_record(struct impostor *impostor, const struct record *record);
/* Handles the frames that have arrived. */
struct impostor *impostor_poll(struct impostor *impostor);
/* Imports the key's rkey, as a runtime does before its first native transfer. */
struct rail_key impostor_import_rkey(struct impostor *impostor, const fabrt_key_t *key);

#endif
