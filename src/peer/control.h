/* The control connection: a TCP socket that carries the handshake, and whose end is the peer's.
 *
 * The two sides speak in turn. Each proof is a MAC, keyed by the secret, of its purpose and of all
 * that both have said so far, which includes a fresh nonce from each. So none can be replayed,
 * reflected, or moved to another connection. */
#ifndef FABRT_PEER_CONTROL_H
#define FABRT_PEER_CONTROL_H

#include "runtime/loop.h"
#include "wire/address.h"
#include "wire/handshake.h"

enum proof_purpose {
	PROVE_DIALLER = 1,
	PROVE_LISTENER,
	PROVE_LINK_REQUEST,
	PROVE_LINK_ACCEPT,
};

struct control;

/* Either may close the control. */
struct control_events {
	void (*heard)(void *owner, const struct handshake *message);
	void (*ended)(void *owner, int status); /* now close it */
	/* If set, the handshake is over: only knocks may come, and heard is not called. */
	void (*keepalive)(void *owner);
};

struct control {
	struct loop *loop;
	const struct control_events *events;
	void *owner;
	struct watch watch;
	union ip local, remote;
	uint8_t transcript[32]; /* a running hash */
	bool ended_in_order;	/* and not by a reset or a timeout */
	size_t received;
	uint8_t inbox[MAX_HANDSHAKE_SIZE];
};

/* Takes @fd, a connected socket, even on failure. */
int control_open(struct loop *loop, int fd, const struct control_events *events, void *owner,
		 struct control **opened);
/* Harmless on NULL. */
void control_close(struct control *control);
/* Reads what has arrived, without waiting for the reactor to say so. */
void control_read(struct control *control);

/* Fills in the proof, where the message has one. */
int control_say(struct control *control, struct handshake *message);
int control_say_hello(struct control *control);
/* Sends a zero byte. A failure is the end of the connection, and is reported as that. */
void control_send_keepalive(struct control *control);

/* Whether the message that has just been heard has the right proof. */
bool control_verify(const struct control *control, enum proof_purpose purpose,
		    const uint8_t proof[PROOF_SIZE]);
void control_prove_link(const struct control *control, enum proof_purpose purpose,
			struct link_token *token);
bool control_verify_link(const struct control *control, enum proof_purpose purpose,
			 const struct link_token *token);

#endif
