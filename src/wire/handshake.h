/* The messages of the control connection, and of a link's set-up. docs/wire.md has the layout. */
#ifndef FABRT_WIRE_HANDSHAKE_H
#define FABRT_WIRE_HANDSHAKE_H

#include "runtime/settings.h"
#include "wire/address.h"

enum {
	WIRE_VERSION_OLDEST = 1,
	WIRE_VERSION_NEWEST = 2,

	NONCE_SIZE = 32,
	PROOF_SIZE = 32,
	PROVIDER_NAME_SIZE = 32,
	MAX_OFFERS = 8,
	MAX_RAIL_NAME_SIZE = 60,
	MAX_RAIL_ADDRESSES = 128,
	/* The limit for every wire version. A decoder skips what a later version appends. */
	MAX_HANDSHAKE_SIZE = 4096,
	LINK_CLAIM_SIZE = 20,
	/* Fits the 56 bytes that verbs carries in a connection request. */
	LINK_TOKEN_SIZE = LINK_CLAIM_SIZE + PROOF_SIZE,
};

/* A transport that one side supports. */
struct offer {
	char provider[PROVIDER_NAME_SIZE];
	bool connectionless;
};

bool offer_equal(const struct offer *a, const struct offer *b);

/* A rail's address, in its provider's format. */
struct rail_name {
	uint8_t len;
	uint8_t bytes[MAX_RAIL_NAME_SIZE];
};

struct offers {
	unsigned count;
	struct offer at[MAX_OFFERS];
};

bool offers_include(const struct offers *offers, const struct offer *offer);

struct welcome {
	uint64_t peer; /* the listener's id for the peer, which each link token must carry */
	struct offer chosen;
	bool has_fallback;	/* the listener also supports another of the dialler's offers */
	bool uses_control_host; /* the names give only ports; use the control connection's host */
	uint32_t max_frame;
	unsigned rails;
	struct rail_name names[MAX_RAILS];
};

/* An IP address of some rails. In a proof the rails could take the address, and in a welcome they
 * have it. */
struct rail_address {
	uint64_t rails; /* a bit for each index in the rail set */
	uint8_t offer;	/* the index of the rails' transport among a proof's offers; 0 in a welcome
			 */
	struct subnet_ip at; /* the wire carries no port and no scope */
};

struct rail_addresses {
	unsigned count;
	struct rail_address at[MAX_RAIL_ADDRESSES];
};

/* The tagged fields that end a proof or a welcome from wire version 2 on. A field that is empty or
 * zero is not sent. */
struct extensions {
	char name[MAX_RUNTIME_NAME_LEN + 1];
	uint64_t runtime_id;
	struct rail_addresses addresses; /* those that do not fit in the message are left out */
};

enum handshake_type {
	HANDSHAKE_HELLO = 1, /* from each side, the dialler first */
	HANDSHAKE_PROOF,     /* from the dialler */
	HANDSHAKE_WELCOME,   /* from the listener */
	HANDSHAKE_REFUSAL,   /* from the listener, instead of a welcome */
};

struct handshake {
	enum handshake_type type;
	union {
		struct {
			uint16_t oldest, newest;
			uint32_t features; /* none yet; unknown ones are ignored */
			uint8_t nonce[NONCE_SIZE];
		} hello;
		struct offers offers; /* of a PROOF */
		struct welcome welcome;
		int refusal; /* a negative status */
	};
	struct extensions extensions; /* of a PROOF or WELCOME */
	uint8_t proof[PROOF_SIZE];    /* the MAC that ends a PROOF or WELCOME, over all before it */
};

/* @to must have room for MAX_HANDSHAKE_SIZE bytes. Returns the encoded size. */
size_t handshake_encode(uint8_t *to, const struct handshake *message);
/* Returns the size of the message that starts at @bytes, 0 if it is incomplete, or -EPROTO. */
int handshake_decode(const uint8_t *bytes, size_t len, struct handshake *message);

/* Returns the newest wire version that both this library and @hello support, or 0. */
unsigned handshake_common_version(const struct handshake *hello);

/* One link between two rails. */
struct link_id {
	uint8_t dialler_rail, listener_rail;
	uint32_t attempt; /* from 1, for each pair of rails */
};

/* Converts to and from the id of a record. */
uint64_t link_id_encode(struct link_id id);
struct link_id link_id_decode(uint64_t number);

/* Authenticates a link, and says which peer it belongs to. */
struct link_token {
	uint64_t peer;
	struct link_id id;
	uint8_t dialler_rails;
	uint32_t max_frame;
	uint8_t proof[PROOF_SIZE]; /* covers the first LINK_CLAIM_SIZE bytes */
};

void link_token_encode(uint8_t to[LINK_TOKEN_SIZE], const struct link_token *token);
/* Ignores trailing bytes, because some providers pad connection data. */
bool link_token_decode(const uint8_t *bytes, size_t len, struct link_token *token);

#endif
