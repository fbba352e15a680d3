/* A hand-made peer. It does the handshake and opens a link as a runtime would, and then says what
 * the test tells it to. The runtimes keep turning while it waits. */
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

	/* It has one of these, as the variant's rails are. */
	struct endpoint *endpoint;
	struct local_end *local;
	/* The numbers of a connectionless link. The far one is 0 until it has been accepted. */
	uint64_t link, far_link;
	uint32_t datagrams; /* That had a frame. */
	uint32_t frames_sent[LANES];
	/* How many of those the other side has said that it has consumed. */
	uint32_t frames_granted[LANES];
	/* The first record of the latest frame in each lane, without its data. */
	struct record request, answer;
	struct rail_key lent; /* The first of the latest grant. */
	size_t echoes;
};

/* Each lasts to the end of the scenario. `secret` is "" for none. */
struct impostor *impostor_dial(int port, const char *secret);
/* Also does the handshake, up to the welcome. */
struct impostor *impostor_welcomed(int port, const char *secret);
/* Also brings the link up. */
struct impostor *impostor_linked(int port, const char *secret);

/* Where the rail of the runtime at `port` listens. That has been told `rail_port`, which a local
 * rail ignores: its name is learnt from a handshake, which leaves no fd on either side. */
struct entrance find_rail(int port, const char *secret, int rail_port);

/* The steps of the handshake. */
void impostor_say(struct impostor *impostor, const uint8_t *message, size_t len);
struct handshake impostor_hear(struct impostor *impostor);
void impostor_prove(struct impostor *impostor);
/* Each asks for a link with this token, which the rail must accept, or not. */
void impostor_link(struct impostor *impostor, const struct link_token *token);
void assert_link_is_refused(struct impostor *impostor, const struct link_token *token);

/* These are encoded into `to`, and give their length. `to` has room for MAX_HANDSHAKE_SIZE bytes.
 */
size_t encode_hello(uint8_t *to, uint16_t oldest, uint16_t newest);
/* The lane's next frame, with one record. It grants nothing. */
size_t encode_frame(struct impostor *impostor, uint8_t *to, const struct record *record);

void impostor_send_datagram(struct impostor *impostor, const struct datagram *datagram);
void impostor_send(struct impostor *impostor, const void *frame, size_t len);
void impostor_send_record(struct impostor *impostor, const struct record *record);
/* Takes in the frames that have come. */
struct impostor *impostor_poll(struct impostor *impostor);
/* Looks the key up, as a runtime does before its first native transfer. */
struct rail_key impostor_borrow(struct impostor *impostor, const fabrt_key_t *key);

#endif
