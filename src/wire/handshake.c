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
	EXTENSION_HEAD = 4,
	RUNTIME_ID_SIZE = 8,
	ADDRESS_HEAD = 11,

	HAS_FALLBACK = 1 << 0,
	USES_CONTROL_HOST = 1 << 1,
};

enum extension_tag {
	TAG_NAME = 1,
	TAG_RUNTIME_ID,
	TAG_ADDRESSES,
	TAG_END,
};

_Static_assert(HEADER + WELCOME_HEAD + MAX_RAILS * (1 + MAX_RAIL_NAME_SIZE) + 3 * EXTENSION_HEAD +
			       MAX_RUNTIME_NAME_LEN + RUNTIME_ID_SIZE + PROOF_SIZE <=
		       MAX_HANDSHAKE_SIZE,
	       "a welcome must hold every rail, the name and the runtime id");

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

/* Completes the extension at @at, whose value ends at @end. An empty extension is left out. */
static uint8_t *put_extension_head(uint8_t *at, enum extension_tag tag, uint8_t *end)
{
	size_t len = (size_t)(end - at) - EXTENSION_HEAD;
	if (len == 0)
		return at;
	put_u16(at, (uint16_t)tag);
	put_u16(at + 2, (uint16_t)len);
	return end;
}

static uint8_t *put_addresses(uint8_t *at, const uint8_t *limit,
			      const struct rail_addresses *addresses)
{
	for (unsigned i = 0; i < addresses->count; i++) {
		const struct rail_address *address = &addresses->at[i];
		size_t size = ip_host_size(&address->at.ip);
		if (limit - at < (ptrdiff_t)(ADDRESS_HEAD + size))
			break;
		put_u64(at, address->rails);
		at[8] = address->offer;
		at[9] = address->at.prefix;
		at[10] = (uint8_t)size;
		at = mempcpy(at + ADDRESS_HEAD, ip_host(&address->at.ip), size);
	}
	return at;
}

/* Writes the extensions and the proof. The message may not go beyond @limit. */
static uint8_t *put_tail(uint8_t *at, const uint8_t *limit, const struct handshake *message)
{
	const struct extensions *extensions = &message->extensions;
	at = put_extension_head(at, TAG_NAME,
				mempcpy(at + EXTENSION_HEAD, extensions->name,
					strnlen(extensions->name, MAX_RUNTIME_NAME_LEN)));
	if (extensions->runtime_id) {
		put_u64(at + EXTENSION_HEAD, extensions->runtime_id);
		at = put_extension_head(at, TAG_RUNTIME_ID, at + EXTENSION_HEAD + RUNTIME_ID_SIZE);
	}
	at = put_extension_head(
		at, TAG_ADDRESSES,
		put_addresses(at + EXTENSION_HEAD, limit - PROOF_SIZE, &extensions->addresses));
	return mempcpy(at, message->proof, PROOF_SIZE);
}

static uint8_t *put_body(uint8_t *at, const uint8_t *limit, const struct handshake *message)
{
	switch (message->type) {
	case HANDSHAKE_HELLO:
		put_u16(at, message->hello.oldest);
		put_u16(at + 2, message->hello.newest);
		put_u32(at + 4, message->hello.features);
		return mempcpy(at + 8, message->hello.nonce, NONCE_SIZE);
	case HANDSHAKE_PROOF:
		return put_tail(put_offers(at, &message->offers), limit, message);
	case HANDSHAKE_WELCOME:
		return put_tail(put_welcome(at, &message->welcome), limit, message);
	default:
		*at = status_to_wire(message->refusal);
		return at + 1;
	}
}

size_t handshake_encode(uint8_t *to, const struct handshake *message)
{
	size_t size = (size_t)(put_body(to + HEADER, to + MAX_HANDSHAKE_SIZE, message) - to);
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

/* The functions that return a pointer read no further than @end. They return the end of what they
 * have read, or NULL if the bytes are malformed. */
static const uint8_t *get_offers(const uint8_t *at, const uint8_t *end, struct offers *offers)
{
	offers->count = *at++;
	if (offers->count > MAX_OFFERS || offers->count > (size_t)(end - at) / OFFER_SIZE)
		return NULL;
	for (unsigned i = 0; i < offers->count; i++, at += OFFER_SIZE)
		if (!get_offer(at, &offers->at[i]))
			return NULL;
	return at;
}

static const uint8_t *get_names(const uint8_t *at, const uint8_t *end, struct welcome *welcome)
{
	for (unsigned i = 0; i < welcome->rails; i++) {
		if (at == end || at[0] > MAX_RAIL_NAME_SIZE || at[0] >= end - at)
			return NULL;
		struct rail_name *name = &welcome->names[i];
		*name = (struct rail_name){.len = at[0]};
		memcpy(name->bytes, at + 1, name->len);
		at += 1 + name->len;
	}
	return at;
}

static const uint8_t *get_welcome(const uint8_t *at, const uint8_t *end, struct welcome *welcome)
{
	welcome->peer = get_u64(at);
	welcome->max_frame = get_u32(at + 8);
	welcome->has_fallback = at[12] & HAS_FALLBACK;
	welcome->uses_control_host = at[12] & USES_CONTROL_HOST;
	welcome->rails = at[13];
	bool is_valid = welcome->max_frame >= FRAME_SMALL && welcome->rails > 0 &&
			welcome->rails <= MAX_RAILS && get_offer(at + 14, &welcome->chosen);
	return is_valid ? get_names(at + WELCOME_HEAD, end, welcome) : NULL;
}

static const uint8_t *get_address(const uint8_t *at, const uint8_t *end,
				  struct rail_address *address)
{
	if (end - at < ADDRESS_HEAD || end - at - ADDRESS_HEAD < at[10])
		return NULL;
	*address = (struct rail_address){get_u64(at), at[8], {{.v6 = {0}}, at[9]}};
	union ip *ip = &address->at.ip;
	size_t size = at[10];
	ip->any.sa_family = size == sizeof ip->v4.sin_addr ? AF_INET : AF_INET6;
	if (size != ip_host_size(ip) || address->at.prefix > 8 * size)
		return NULL;
	void *host = ip->any.sa_family == AF_INET ? (void *)&ip->v4.sin_addr : &ip->v6.sin6_addr;
	memcpy(host, at + ADDRESS_HEAD, size);
	return at + ADDRESS_HEAD + size;
}

static bool get_addresses(const uint8_t *at, const uint8_t *end, struct rail_addresses *addresses)
{
	while (at && at < end && addresses->count < MAX_RAIL_ADDRESSES)
		at = get_address(at, end, &addresses->at[addresses->count++]);
	return at == end;
}

static bool get_extension(enum extension_tag tag, const uint8_t *value, size_t len,
			  struct extensions *extensions)
{
	switch (tag) {
	case TAG_NAME:
		if (len > MAX_RUNTIME_NAME_LEN || memchr(value, '\0', len))
			return false;
		*(char *)mempcpy(extensions->name, value, len) = '\0';
		return true;
	case TAG_RUNTIME_ID:
		if (len != RUNTIME_ID_SIZE)
			return false;
		extensions->runtime_id = get_u64(value);
		return true;
	default:
		return get_addresses(value, value + len, &extensions->addresses);
	}
}

/* Reads the extensions, which start at @at, and the proof behind them. @at is NULL if the fields
 * before them were malformed. Unknown tags are skipped, and a known tag may appear only once. */
static bool get_tail(const uint8_t *at, const uint8_t *proof, struct handshake *message)
{
	struct extensions *extensions = &message->extensions;
	extensions->name[0] = '\0';
	extensions->runtime_id = extensions->addresses.count = 0;
	memcpy(message->proof, proof, PROOF_SIZE);
	for (unsigned seen = 0; at && proof - at >= EXTENSION_HEAD;) {
		uint16_t tag = get_u16(at), len = get_u16(at + 2);
		at += EXTENSION_HEAD;
		if (len > proof - at)
			return false;
		if (tag >= TAG_NAME && tag < TAG_END) {
			if (seen & BIT(tag) || !get_extension(tag, at, len, extensions))
				return false;
			seen |= BIT(tag);
		}
		at += len;
	}
	return at == proof;
}

static bool get_body(const uint8_t *at, const uint8_t *end, struct handshake *message)
{
	switch (message->type) {
	case HANDSHAKE_HELLO:
		message->hello.oldest = get_u16(at);
		message->hello.newest = get_u16(at + 2);
		message->hello.features = get_u32(at + 4);
		memcpy(message->hello.nonce, at + 8, NONCE_SIZE);
		return message->hello.oldest <= message->hello.newest;
	case HANDSHAKE_PROOF:
		return get_tail(get_offers(at, end - PROOF_SIZE, &message->offers),
				end - PROOF_SIZE, message);
	case HANDSHAKE_WELCOME:
		return get_tail(get_welcome(at, end - PROOF_SIZE, &message->welcome),
				end - PROOF_SIZE, message);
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
	return get_body(bytes + HEADER, bytes + size, message) ? size : -EPROTO;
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
