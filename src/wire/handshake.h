/* The messages of the control connection, and of a link's set-up. docs/wire.md has the layout. */
#ifndef FABRT_WIRE_HANDSHAKE_H
#define FABRT_WIRE_HANDSHAKE_H

#include "runtime/base.h"

enum {
	WIRE_VERSION_OLDEST = 1,
	WIRE_VERSION_NEWEST = 1,

	NONCE_SIZE = 32,
	PROOF_SIZE = 32,
	PROVIDER_NAME_SIZE = 32,
	/* No version's message is longer. Fields that a later one appends are skipped. */
	HANDSHAKE_MOST = 2048,
	/* Fits the 56 bytes that verbs carries in a connection request. */
	LINK_TOKEN_SIZE = 8 + PROOF_SIZE,
};

enum handshake_type {
	HANDSHAKE_HELLO = 1, /* from each side, the dialler first */
	HANDSHAKE_PROOF,     /* from the dialler */
	HANDSHAKE_WELCOME,   /* from the listener */
	HANDSHAKE_REFUSAL,   /* from the listener, in place of its welcome */
};

struct handshake {
	enum handshake_type type;
	union {
		struct {
			uint16_t oldest, newest;
			uint32_t features; /* none yet; unknown ones are ignored */
			uint8_t nonce[NONCE_SIZE];
		} hello;
		struct {
			uint64_t peer; /* what the link's token must name */
			uint16_t rail_port;
			char provider[PROVIDER_NAME_SIZE];
		} welcome;
		int refusal; /* a negative status */
	};
	uint8_t proof[PROOF_SIZE]; /* ends a PROOF and a WELCOME, and covers all that precedes it */
};

/* @to has room for HANDSHAKE_MOST. Returns the size. */
size_t handshake_encode(uint8_t *to, const struct handshake *message);
/* The size of the message that starts @bytes; 0 if more must come first; or -EPROTO. */
int handshake_decode(const uint8_t *bytes, size_t len, struct handshake *message);

/* The newest version that both this library and @hello speak, or 0. */
unsigned handshake_common_version(const struct handshake *hello);

struct link_token {
	uint64_t peer;
	uint8_t proof[PROOF_SIZE];
};

void link_token_encode(uint8_t to[LINK_TOKEN_SIZE], const struct link_token *token);
/* Some providers pad the data, so more than a token is fine. */
bool link_token_decode(const uint8_t *bytes, size_t len, struct link_token *token);

#endif
