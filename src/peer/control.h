/* The control connection: a TCP connection that carries the handshake, and afterwards keepalives.
 * On the socket rail it carries the peer's link instead of keepalives.
 *
 * The two sides send handshake messages in turn. A proof is a MAC, keyed by the secret, of its
 * purpose and of all messages so far, which include a fresh nonce from each side. So a proof cannot
 * be replayed, reflected, or moved to another connection. */
#ifndef FABRT_PEER_CONTROL_H
#define FABRT_PEER_CONTROL_H

#include "runtime/loop.h"
#include "wire/address.h"
#include "wire/handshake.h"

enum proof_purpose {
	PROVE_DIALLER = 1,
	PROVE_LISTENER,
	PROVE_CONN_REQUEST,
	PROVE_CONN_ACCEPT,
	PROVE_HELLO,
};

/* Each callback may close the connection. */
struct control_events {
	void (*message)(void *owner, const struct handshake *message);
	void (*ended)(void *owner, int status); /* the owner must stop using the connection */
	/* Set in place of `message` once the handshake is over. */
	void (*keepalive)(void *owner);
};

/* The events between the welcome and the first link. The owner is that of control_events. */
struct control_link_events {
	/* Dialler: replaces control_events.keepalive. */
	void (*keepalive)(void *owner);
	/* Dialler: the listener is out of fds or memory, and is closing the connection. */
	void (*shortage)(void *owner, int status);
	/* Listener, only on the socket rail: the dialler's token, of LINK_TOKEN_SIZE bytes. */
	void (*token)(void *owner, const uint8_t *token);
};

struct control {
	struct loop *loop;
	const struct control_events *events;
	const struct control_link_events *link_events; /* may be NULL */
	void *owner;
	struct watch watch;
	union ip local, remote;
	unsigned version;	/* the wire version, once the peer's hello has arrived; 0 if none is
				   common */
	uint8_t transcript[32]; /* a running hash of the handshake */
	/* From the peer's proof or welcome. A peer of wire version 1 sends neither. */
	char remote_name[MAX_RUNTIME_NAME_LEN + 1];
	uint64_t remote_runtime_id;
	bool is_dialler;    /* as passed to control_send_hello */
	bool got_fin;	    /* the connection has ended in order, not by a reset or timeout */
	int early_shortage; /* reported in the same read as the welcome; otherwise 0 */
	size_t received;    /* bytes of an incomplete message in the buffer */
	uint8_t buffer[MAX_HANDSHAKE_SIZE];
};

/* Takes ownership of @fd, a connected socket, on success. */
int control_open(struct loop *loop, int fd, const struct control_events *events, void *owner,
		 struct control **opened);
/* Does nothing if @control is NULL. */
void control_close(struct control *control);
/* Reads what has arrived, without waiting for the reactor to report it. */
void control_read(struct control *control);
/* Leaves the stream to the link that calls this, and returns the socket. No event follows, and
 * control_close still closes the socket. */
int control_stop_reading(struct control *control);

/* Sends a message. If it has a proof, first fills in that, and this runtime's name and id. */
int control_send(struct control *control, struct handshake *message);
int control_send_hello(struct control *control, bool is_dialler);
/* Sends one zero byte. A failure is reported through the `ended` event. */
void control_send_keepalive(struct control *control);
/* Listener: tells the dialler that @status, a shortage, prevents the first link. */
void control_send_shortage(struct control *control, int status);
/* Sends a refusal on an accepted socket that has no struct control, and closes the socket. */
void control_refuse(int fd, int status);

/* Whether a dialler's hello was made with this side's secret. A hello can be replayed, so this
 * authenticates nothing. */
bool control_hello_has_tag(const struct control *control, const struct handshake *hello);
/* Whether the message that has just arrived has the right proof. */
bool control_verify(const struct control *control, enum proof_purpose purpose,
		    const uint8_t proof[PROOF_SIZE]);
/* These two fill in and check the proof of a link's token. */
void control_prove_link(const struct control *control, enum proof_purpose purpose,
			struct link_token *token);
bool control_verify_link(const struct control *control, enum proof_purpose purpose,
			 const struct link_token *token);

#endif
