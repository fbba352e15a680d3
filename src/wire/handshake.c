#include "wire/handshake.h"

#include <ctype.h>

#include "wire/bytes.h"
#include "wire/status.h"

static const uint8_t magic[] = {'f', 'a', 'b', 'r', 't'};

enum {
	TYPE_AT = 5,
	SIZE_AT = 6,
	HEADER = 8
};

static const uint8_t least_size[] = {
	[HANDSHAKE_HELLO] = HEADER + 8 + NONCE_SIZE,
	[HANDSHAKE_PROOF] = HEADER + PROOF_SIZE,
	[HANDSHAKE_WELCOME] = HEADER + 10 + PROVIDER_NAME_SIZE + PROOF_SIZE,
	[HANDSHAKE_REFUSAL] = HEADER + 1,
};

size_t handshake_encode(uint8_t *to, const struct handshake *message)
{
	uint16_t size = least_size[message->type];
	uint8_t *body = to + HEADER;
	memcpy(to, magic, sizeof magic);
	to[TYPE_AT] = (uint8_t)message->type;
	put_u16(to + SIZE_AT, size);
	switch (message->type) {
	case HANDSHAKE_HELLO:
		put_u16(body, message->hello.oldest);
		put_u16(body + 2, message->hello.newest);
		put_u32(body + 4, message->hello.features);
		memcpy(body + 8, message->hello.nonce, NONCE_SIZE);
		break;
	case HANDSHAKE_WELCOME:
		put_u64(body, message->welcome.peer);
		put_u16(body + 8, message->welcome.rail_port);
		memcpy(body + 10, message->welcome.provider, PROVIDER_NAME_SIZE);
		/* fall through */
	case HANDSHAKE_PROOF:
		memcpy(to + size - PROOF_SIZE, message->proof, PROOF_SIZE);
		break;
	case HANDSHAKE_REFUSAL:
		body[0] = status_to_wire(message->refusal);
		break;
	}
	return size;
}

/* It may end up in a log. */
static bool is_name(const char *name)
{
	for (size_t i = 0; i < PROVIDER_NAME_SIZE; i++)
		if (!isgraph((unsigned char)name[i]))
			return i > 0 && name[i] == '\0';
	return false;
}

static bool decode_body(const uint8_t *bytes, size_t size, struct handshake *message)
{
	const uint8_t *body = bytes + HEADER;
	switch (message->type) {
	case HANDSHAKE_HELLO:
		message->hello.oldest = get_u16(body);
		message->hello.newest = get_u16(body + 2);
		message->hello.features = get_u32(body + 4);
		memcpy(message->hello.nonce, body + 8, NONCE_SIZE);
		return message->hello.oldest <= message->hello.newest;
	case HANDSHAKE_WELCOME:
		message->welcome.peer = get_u64(body);
		message->welcome.rail_port = get_u16(body + 8);
		memcpy(message->welcome.provider, body + 10, PROVIDER_NAME_SIZE);
		memcpy(message->proof, bytes + size - PROOF_SIZE, PROOF_SIZE);
		return is_name(message->welcome.provider);
	case HANDSHAKE_PROOF:
		memcpy(message->proof, bytes + size - PROOF_SIZE, PROOF_SIZE);
		return true;
	case HANDSHAKE_REFUSAL:
		message->refusal = status_from_wire(body[0]);
		return message->refusal < 0;
	}
	return false;
}

int handshake_decode(const uint8_t *bytes, size_t len, struct handshake *message)
{
	if (memcmp(bytes, magic, min_u64(len, sizeof magic)) != 0)
		return -EPROTO;
	if (len < HEADER)
		return 0;
	uint8_t type = bytes[TYPE_AT];
	uint16_t size = get_u16(bytes + SIZE_AT);
	if (type == 0 || type >= COUNT_OF(least_size) || size < least_size[type] ||
	    size > HANDSHAKE_MOST)
		return -EPROTO;
	if (len < size)
		return 0;
	message->type = type;
	return decode_body(bytes, size, message) ? size : -EPROTO;
}

unsigned handshake_common_version(const struct handshake *hello)
{
	uint64_t newest = min_u64(hello->hello.newest, WIRE_VERSION_NEWEST);
	return newest >= max_u64(hello->hello.oldest, WIRE_VERSION_OLDEST) ? (unsigned)newest : 0;
}

void link_token_encode(uint8_t to[LINK_TOKEN_SIZE], const struct link_token *token)
{
	put_u64(to, token->peer);
	memcpy(to + 8, token->proof, PROOF_SIZE);
}

bool link_token_decode(const uint8_t *bytes, size_t len, struct link_token *token)
{
	if (len < LINK_TOKEN_SIZE)
		return false;
	token->peer = get_u64(bytes);
	memcpy(token->proof, bytes + 8, PROOF_SIZE);
	return true;
}
