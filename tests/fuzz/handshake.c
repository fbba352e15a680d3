/* A handshake message decodes the same however it is cut up, and again once it has been encoded. */
#include "wire/handshake.h"

#include "fuzz.h"
#include "wire/bytes.h"
#include "wire/datagram.h"
#include "wire/key.h"

static void check_round_trip(const struct handshake *message)
{
	uint8_t once[MAX_HANDSHAKE_SIZE], twice[MAX_HANDSHAKE_SIZE];
	struct handshake again = {0};
	size_t size = handshake_encode(once, message);
	REQUIRE(handshake_decode(once, size, &again) == (int)size);
	REQUIRE(handshake_encode(twice, &again) == size && memcmp(once, twice, size) == 0);
}

static void check_extensions(const struct extensions *extensions)
{
	REQUIRE(memchr(extensions->name, 0, sizeof extensions->name));
	REQUIRE(extensions->addresses.count <= MAX_RAIL_ADDRESSES);
	for (unsigned i = 0; i < extensions->addresses.count; i++) {
		const struct subnet_ip *at = &extensions->addresses.at[i].at;
		REQUIRE(ip_same_subnet(at, at) != ip_is_link_local(&at->ip));
	}
}

static void check_message(const uint8_t *data, size_t size)
{
	struct handshake message = {0};
	int taken = handshake_decode(data, size, &message);
	/* Otherwise the reader's buffer would fill up with neither a message nor an error. */
	REQUIRE(taken != 0 || size < MAX_HANDSHAKE_SIZE);
	if (taken <= 0)
		return;
	REQUIRE((size_t)taken <= size);
	for (size_t len = 0; len < (size_t)taken; len += 1 + len / 8)
		REQUIRE(handshake_decode(data, len, &(struct handshake){0}) == 0);
	if (message.type == HANDSHAKE_HELLO)
		REQUIRE(handshake_common_version(&message) <= WIRE_VERSION_NEWEST);
	if (message.type == HANDSHAKE_WELCOME)
		REQUIRE(memchr(message.welcome.chosen.provider, 0, PROVIDER_NAME_SIZE));
	if (message.type == HANDSHAKE_REFUSAL)
		REQUIRE(message.refusal < 0);
	check_extensions(&message.extensions);
	check_round_trip(&message);
}

/* Wraps the input in a proof message, since a fuzzer seldom gets as far as the extensions. */
static void check_as_extensions(const uint8_t *data, size_t size)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE] = {0};
	size_t empty = handshake_encode(bytes, &(struct handshake){.type = HANDSHAKE_PROOF});
	if (size == 0 || size > sizeof bytes - empty)
		return;
	memcpy(bytes + empty - PROOF_SIZE, data, size);
	put_u16(bytes + 6, (uint16_t)(empty + size));
	check_message(bytes, empty + size);
}

static void check_token(const uint8_t *data, size_t size)
{
	struct link_token token;
	uint8_t bytes[LINK_TOKEN_SIZE];
	if (!link_token_decode(data, size, &token))
		return;
	link_token_encode(bytes, &token);
	REQUIRE(memcmp(bytes, data, sizeof bytes) == 0);
}

static void check_datagram(const uint8_t *data, size_t size)
{
	struct datagram datagram;
	if (!datagram_decode(data, size, &datagram))
		return;
	REQUIRE(datagram.name_len <= MAX_RAIL_NAME_SIZE && datagram.len <= size);
	REQUIRE(datagram.data + datagram.len == data + size);
}

/* A key has no unused byte that could change without effect. */
static void check_key(const uint8_t *data, size_t size)
{
	fabrt_key_t bytes, again;
	struct key key;
	if (size < sizeof bytes)
		return;
	memcpy(&bytes, data, sizeof bytes);
	if (key_decode(&bytes, &key) < 0)
		return;
	key_encode(&again, &key);
	REQUIRE(memcmp(&again, &bytes, sizeof bytes) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_message(data, size);
	check_as_extensions(data, size);
	check_token(data, size);
	check_datagram(data, size);
	check_key(data, size);
	return 0;
}
