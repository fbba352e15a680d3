#include "wire/handshake.h"

#include <ctype.h>

#include "wire/bytes.h"
#include "wire/frame.h"

static const uint8_t magic[] = {'f', 'a', 'b', 'r', 't'};

enum {
	TYPE_AT = 5,
	SIZE_AT = 6,
	HEADER = 8,
	HELLO_SIZE = 8 + NONCE_SIZE,
	OFFER_SIZE = PROVIDER_NAME_SIZE + 1,
	WELCOME_HEAD = 14 + OFFER_SIZE,

	HAS_FALLBACK = 1 << 0,
	USES_CONTROL_HOST = 1 << 1,
};

_Static_assert(HEADER + WELCOME_HEAD + MAX_RAILS * (1 + MAX_RAIL_NAME_SIZE) + PROOF_SIZE <=
		       MAX_HANDSHAKE_SIZE,
	       "a welcome must hold every rail");

static const uint8_t min_size[] = {
	[HANDSHAKE_HELLO] = HEADER + HELLO_SIZE,
	[HANDSHAKE_PROOF] = HEADER + 1 + PROOF_SIZE,
	[HANDSHAKE_WELCOME] = HEADER + WELCOME_HEAD + PROOF_SIZE,
	[HANDSHAKE_REFUSAL] = HEADER + 1,
};

bool offer_equal(const struct offer *a, const struct offer *b)
{
	return a->connectionless == b->connectionless && strcmp(a->provider, b->provider) == 0;
}

bool offers_include(const struct offers *offers, const struct offer *offer)
{
	for (unsigned i = 0; i < offers->count; i++)
		if (offer_equal(&offers->at[i], offer))
			return true;
	return false;
}

/* ---- Encoding: each returns the end of what it has written ---- */

static uint8_t *put_offer(uint8_t *at, const struct offer *offer)
{
	memcpy(at, offer->provider, PROVIDER_NAME_SIZE);
	at[PROVIDER_NAME_SIZE] = offer->connectionless;
	return at + OFFER_SIZE;
}

static uint8_t *put_offers(uint8_t *at, const struct offers *offers)
{
	*at++ = (uint8_t)offers->count;
	for (unsigned i = 0; i < offers->count; i++)
		at = put_offer(at, &offers->at[i]);
	return at;
}

static uint8_t *put_welcome(uint8_t *at, const struct welcome *welcome)
{
	put_u64(at, welcome->peer);
	put_u32(at + 8, welcome->max_frame);
	at[12] = (welcome->has_fallback ? HAS_FALLBACK : 0) |
		 (welcome->uses_control_host ? USES_CONTROL_HOST : 0);
	at[13] = (uint8_t)welcome->rails;
	at = put_offer(at + 14, &welcome->chosen);
	for (unsigned i = 0; i < welcome->rails; i++) {
		*at++ = welcome->names[i].len;
		at = mempcpy(at, welcome->names[i].bytes, welcome->names[i].len);
	}
	return at;
}

static uint8_t *put_body(uint8_t *at, const struct handshake *message)
{
	switch (message->type) {
	case HANDSHAKE_HELLO:
		put_u16(at, message->hello.oldest);
		put_u16(at + 2, message->hello.newest);
		put_u32(at + 4, message->hello.features);
		return mempcpy(at + 8, message->hello.nonce, NONCE_SIZE);
	case HANDSHAKE_PROOF:
		return mempcpy(put_offers(at, &message->offers), message->proof, PROOF_SIZE);
	case HANDSHAKE_WELCOME:
		return mempcpy(put_welcome(at, &message->welcome), message->proof, PROOF_SIZE);
	default:
		*at = status_to_wire(message->refusal);
		return at + 1;
	}
}

size_t handshake_encode(uint8_t *to, const struct handshake *message)
{
	size_t size = (size_t)(put_body(to + HEADER, message) - to);
	memcpy(to, magic, sizeof magic);
	to[TYPE_AT] = (uint8_t)message->type;
	put_u16(to + SIZE_AT, (uint16_t)size);
	return size;
}

/* ---- Decoding ---- */

/* Accepts only printable names, because a name may be written to the log. */
static bool is_name(const char *name)
{
	for (size_t i = 0; i < PROVIDER_NAME_SIZE; i++)
		if (!isgraph((unsigned char)name[i]))
			return i > 0 && name[i] == '\0';
	return false;
}

static bool get_offer(const uint8_t *at, struct offer *offer)
{
	memcpy(offer->provider, at, PROVIDER_NAME_SIZE);
	offer->connectionless = at[PROVIDER_NAME_SIZE] & 1;
	return is_name(offer->provider);
}

static bool get_offers(const uint8_t *at, size_t len, struct offers *offers)
{
	offers->count = at[0];
	if (offers->count > MAX_OFFERS || 1 + offers->count * OFFER_SIZE > len)
		return false;
	for (unsigned i = 0; i < offers->count; i++)
		if (!get_offer(at + 1 + i * OFFER_SIZE, &offers->at[i]))
			return false;
	return true;
}

static bool get_names(const uint8_t *at, size_t len, struct welcome *welcome)
{
	for (unsigned i = 0; i < welcome->rails; i++) {
		if (len == 0 || at[0] > MAX_RAIL_NAME_SIZE || at[0] >= len)
			return false;
		struct rail_name *name = &welcome->names[i];
		*name = (struct rail_name){.len = at[0]};
		memcpy(name->bytes, at + 1, name->len);
		at += 1 + name->len;
		len -= 1U + name->len;
	}
	return true;
}

static bool get_welcome(const uint8_t *at, size_t len, struct welcome *welcome)
{
	welcome->peer = get_u64(at);
	welcome->max_frame = get_u32(at + 8);
	welcome->has_fallback = at[12] & HAS_FALLBACK;
	welcome->uses_control_host = at[12] & USES_CONTROL_HOST;
	welcome->rails = at[13];
	return welcome->max_frame >= FRAME_SMALL && welcome->rails > 0 &&
	       welcome->rails <= MAX_RAILS && get_offer(at + 14, &welcome->chosen) &&
	       get_names(at + WELCOME_HEAD, len - WELCOME_HEAD, welcome);
}

static bool get_body(const uint8_t *at, size_t len, struct handshake *message)
{
	switch (message->type) {
	case HANDSHAKE_HELLO:
		message->hello.oldest = get_u16(at);
		message->hello.newest = get_u16(at + 2);
		message->hello.features = get_u32(at + 4);
		memcpy(message->hello.nonce, at + 8, NONCE_SIZE);
		return message->hello.oldest <= message->hello.newest;
	case HANDSHAKE_PROOF:
		memcpy(message->proof, at + len - PROOF_SIZE, PROOF_SIZE);
		return get_offers(at, len - PROOF_SIZE, &message->offers);
	case HANDSHAKE_WELCOME:
		memcpy(message->proof, at + len - PROOF_SIZE, PROOF_SIZE);
		return get_welcome(at, len - PROOF_SIZE, &message->welcome);
	default:
		message->refusal = status_from_wire(at[0]);
		return message->refusal < 0;
	}
}

int handshake_decode(const uint8_t *bytes, size_t len, struct handshake *message)
{
	if (memcmp(bytes, magic, min_u64(len, sizeof magic)) != 0)
		return -EPROTO;
	if (len < HEADER)
		return 0;
	uint8_t type = bytes[TYPE_AT];
	uint16_t size = get_u16(bytes + SIZE_AT);
	if (type == 0 || type >= COUNT_OF(min_size) || size < min_size[type] ||
	    size > MAX_HANDSHAKE_SIZE)
		return -EPROTO;
	if (len < size)
		return 0;
	message->type = type;
	return get_body(bytes + HEADER, size - HEADER, message) ? size : -EPROTO;
}

unsigned handshake_common_version(const struct handshake *hello)
{
	uint64_t newest = min_u64(hello->hello.newest, WIRE_VERSION_NEWEST);
	return newest >= max_u64(hello->hello.oldest, WIRE_VERSION_OLDEST) ? (unsigned)newest : 0;
}

/* ---- Links ---- */

uint64_t link_id_encode(struct link_id id)
{
	return id.dialler_rail | (uint64_t)id.listener_rail << 8 | (uint64_t)id.attempt << 32;
}

struct link_id link_id_decode(uint64_t number)
{
	return (struct link_id){(uint8_t)number, (uint8_t)(number >> 8), (uint32_t)(number >> 32)};
}

void link_token_encode(uint8_t to[LINK_TOKEN_SIZE], const struct link_token *token)
{
	put_u64(to, token->peer);
	put_u64(to + 8, link_id_encode(token->id));
	to[10] = token->dialler_rails;
	put_u32(to + 16, token->max_frame);
	memcpy(to + LINK_CLAIM_SIZE, token->proof, PROOF_SIZE);
}

bool link_token_decode(const uint8_t *bytes, size_t len, struct link_token *token)
{
	if (len < LINK_TOKEN_SIZE || bytes[11] != 0)
		return false;
	token->peer = get_u64(bytes);
	token->id = link_id_decode(get_u64(bytes + 8));
	token->dialler_rails = bytes[10];
	token->max_frame = get_u32(bytes + 16);
	memcpy(token->proof, bytes + LINK_CLAIM_SIZE, PROOF_SIZE);
	return token->dialler_rails <= MAX_RAILS && token->id.dialler_rail < token->dialler_rails &&
	       token->max_frame >= FRAME_SMALL;
}
