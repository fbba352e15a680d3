/* The bytes of the wire format. A release must go on producing and understanding them. */
#include <criterion/criterion.h>
#include <sodium.h>
#include <string.h>

#include "wire/datagram.h"
#include "wire/frame.h"
#include "wire/handshake.h"

#define KEY                                                                                        \
	{                                                                                          \
		.mem = 0xa1, .secret = { 0xb1, [15] = 0xb2 }                                       \
	}
#define KEY_HEX "a100000000000000 b100000000000000 00000000000000b2 "
#define OFFER_HEX "7463700000000000 0000000000000000 0000000000000000 0000000000000000 01 "
#define PROOF_HEX "c100000000000000 0000000000000000 0000000000000000 00000000000000c2"

static void assert_bytes(const uint8_t *bytes, size_t size, const char *hex)
{
	uint8_t expected[256];
	size_t len;
	cr_assert_eq(sodium_hex2bin(expected, sizeof expected, hex, strlen(hex), " ", &len, NULL),
		     0);
	cr_assert_eq(size, len, "%s", hex);
	cr_assert_arr_eq(bytes, expected, len, "%s", hex);
}

static void assert_record(struct record record, const char *hex)
{
	uint8_t bytes[256], again[256];
	size_t size = record_size(record.type, record.len);
	memset(bytes, 0xee, sizeof bytes);
	record.id = 9;
	record_encode(bytes, &record);
	assert_bytes(bytes, size, hex);

	struct record decoded;
	cr_assert_eq(record_decode(bytes, size - 8, &decoded), 0);
	cr_assert_eq(record_decode(bytes, size, &decoded), size);
	record_encode(again, &decoded);
	assert_bytes(again, size, hex);
}

Test(wire, requests_keep_their_layout)
{
	assert_record((struct record){RECORD_SEND, .message = {1, 2, 3}},
		      "0100000000000000 0900000000000000 0100000002000000 0300000000000000");
	assert_record((struct record){RECORD_CALL, .data = "hi", .len = 2, .message = {1, 2, 3}},
		      "0200000002000000 0900000000000000 0100000002000000 0300000000000000 "
		      "6869000000000000");
	assert_record((struct record){RECORD_MESSAGE_PART, .data = "hi", .len = 2},
		      "0300000002000000 0900000000000000 6869000000000000");
	assert_record((struct record){RECORD_ATOMIC, .atomic = {KEY, 1, 2, 3, 10, 4}},
		      "0400000000000000 0900000000000000 " KEY_HEX
		      "0100000000000000 0200000000000000 0300000000000000 0a00000004000000");
	assert_record(
		(struct record){RECORD_WRITE, .data = "hi", .len = 2, .access = {KEY, 1, 5, 0}},
		"0500000002000000 0900000000000000 " KEY_HEX
		"0100000000000000 0500000000000000 6869000000000000");
	assert_record((struct record){RECORD_READ, .access = {KEY, 1, 5, 4}},
		      "0600000000000000 0900000000000000 " KEY_HEX
		      "0100000000000000 0500000000000000 0400000000000000");
	assert_record((struct record){RECORD_NOTIFY, .value = 7},
		      "0700000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){RECORD_NOTIFY_LAST, .value = 7},
		      "0800000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){RECORD_RKEY_REQUEST, .access.key = KEY},
		      "0900000000000000 0900000000000000 " KEY_HEX);
}

Test(wire, answers_keep_their_layout)
{
	assert_record((struct record){RECORD_DONE, -ENOSYS, .value = 7},
		      "2005000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){RECORD_CALL_PENDING, .value = 7},
		      "2100000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){RECORD_REPLY, .data = "hi", .len = 2, .message = {1, 2, 0}},
		      "2200000002000000 0900000000000000 0100000002000000 6869000000000000");
	assert_record((struct record){.type = RECORD_REPLY_PART},
		      "2300000000000000 0900000000000000");
	assert_record((struct record){.type = RECORD_PIECE_DONE},
		      "2400000000000000 0900000000000000");
	assert_record((struct record){.type = RECORD_NOTIFIED},
		      "2500000000000000 0900000000000000");
	uint8_t keys[RAIL_KEY_SIZE];
	rail_key_encode(keys, &(struct rail_key){3, 4, 5});
	assert_record((struct record){RECORD_RKEY_REPLY, .data = keys, .len = sizeof keys,
				      .rkey_reply = {1, 2}},
		      "2600000018000000 0900000000000000 0100000000000000 0200000000000000 "
		      "0300000000000000 0400000000000000 0500000000000000");
	assert_record((struct record){RECORD_RKEY_REPLY, .rkey_reply = {1, 2, true}},
		      "2600000000000000 0900000000000000 0100000000000000 0200000001000000");
	assert_record((struct record){.type = RECORD_RKEY_REVOKE},
		      "2700000000000000 0900000000000000");
	assert_record((struct record){.type = RECORD_RKEY_RELEASE},
		      "2800000000000000 0900000000000000");
	assert_record((struct record){RECORD_NOTIFY_FAILED, -ECANCELED, .value = 7},
		      "2908000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){.type = RECORD_LINK_REQUEST},
		      "2a00000000000000 0900000000000000");
	assert_record((struct record){.type = RECORD_LINK_CLOSED},
		      "2b00000000000000 0900000000000000");
	assert_record((struct record){RECORD_GIVEN_UP, -ETIMEDOUT, .len = 0},
		      "2c09000000000000 0900000000000000");
	assert_record((struct record){RECORD_HANDLED, .value = 7},
		      "2d00000000000000 0900000000000000 0700000000000000");
	assert_record((struct record){RECORD_TRAFFIC, .traffic = {7, 8}},
		      "2e00000000000000 0900000000000000 0700000000000000 0800000000000000");
	assert_record((struct record){.type = RECORD_DRAINING},
		      "2f00000000000000 0900000000000000");
	assert_record((struct record){.type = RECORD_DRAINED}, "3000000000000000 0900000000000000");
	cr_assert_eq(link_id_encode((struct link_id){1, 2, 3}), 0x300000201);
}

Test(wire, frame_headers_and_keys_keep_their_layout)
{
	uint8_t bytes[FRAME_HEADER_SIZE];
	frame_header_encode(bytes, &(struct frame_header){LANE_ANSWER, FRAME_PROBE, 1, {2, 3}});
	assert_bytes(bytes, sizeof bytes, "0104000001000000 0200000003000000");

	fabrt_key_t key;
	key_encode(&key, &(struct key)KEY);
	assert_bytes(key.bytes, sizeof key.bytes,
		     "666b657901000000 0000000000000000 0000000000000000 " KEY_HEX);
}

Test(wire, version_2_frames_keep_their_layout)
{
	uint8_t bytes[CREDIT_UPDATE_SIZE];
	frame_header_encode(bytes, &(struct frame_header){LANE_TRANSFER, FRAME_ACK_NOW, 1, {2, 3}});
	assert_bytes(bytes, FRAME_HEADER_SIZE, "0310000001000000 0200000003000000");
	frame_header_encode(bytes,
			    &(struct frame_header){LANE_NONE, FRAME_ACKS_TRANSFERS, 0, {2, 3}});
	assert_bytes(bytes, FRAME_HEADER_SIZE, "0220000000000000 0200000003000000");
	credit_update_encode(bytes, &(struct credit_update){1, {2, 3, 4}, 5, {6, 7, 8}});
	assert_bytes(bytes, sizeof bytes,
		     "0100000002000000 0300000004000000 0500000006000000 0700000008000000");
	cr_assert_eq(frame_blocks(FRAME_LARGE), 514);
}

static void assert_handshake(struct handshake message, const char *hex)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	message.proof[0] = 0xc1;
	message.proof[PROOF_SIZE - 1] = 0xc2;
	assert_bytes(bytes, handshake_encode(bytes, &message), hex);
}

Test(wire, handshake_messages_keep_their_layout)
{
	assert_handshake(
		(struct handshake){HANDSHAKE_HELLO, .hello = {1, 2, 3, {0xc1, [31] = 0xc2}}},
		"6661627274013000 0100020003000000 " PROOF_HEX);
	assert_handshake((struct handshake){HANDSHAKE_PROOF, .offers = {1, {{"tcp", true}}}},
			 "6661627274024a00 01 " OFFER_HEX PROOF_HEX);
	struct welcome welcome = {9, {"tcp", true}, true, false, 0x4000, 2, {{1, "a"}, {2, "bc"}}};
	assert_handshake((struct handshake){HANDSHAKE_WELCOME, .welcome = welcome},
			 "6661627274035c00 0900000000000000 00400000 01 02 " OFFER_HEX
			 "0161 026263 " PROOF_HEX);
	assert_handshake((struct handshake){HANDSHAKE_REFUSAL, .refusal = -EBUSY},
			 "6661627274040900 06");
}

#define ADDRESSES_HEX                                                                              \
	"03002a00 0500000000000000 01 18 04 0a010002 "                                             \
	"0200000000000000 00 40 10 fe80000000000000 0000000000000007 "
#define EXTENSIONS_HEX "01000200 6462 02000800 0807060504030201 " ADDRESSES_HEX

static struct extensions some_extensions(void)
{
	union ip v4 = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(0x0a010002)}}};
	union ip v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_addr = {{{0xfe, 0x80, [15] = 7}}}}};
	return (struct extensions){
		"db", 0x0102030405060708, {2, {{5, 1, {v4, 24}}, {2, 0, {v6, 64}}}}};
}

Test(wire, extensions_keep_their_layout)
{
	assert_handshake((struct handshake){HANDSHAKE_PROOF, .extensions = some_extensions()},
			 "6661627274026900 00 " EXTENSIONS_HEX PROOF_HEX);
	struct welcome welcome = {9, {"tcp", true}, false, false, 0x4000, 1, {{1, "a"}}};
	assert_handshake((struct handshake){HANDSHAKE_WELCOME, .welcome = welcome,
					    .extensions = some_extensions()},
			 "6661627274039900 0900000000000000 00400000 00 01 " OFFER_HEX
			 "0161 " EXTENSIONS_HEX PROOF_HEX);
}

/* Decodes a proof message that has no offers and the extensions in @hex. */
static bool decode_extensions(const char *hex, struct handshake *message)
{
	uint8_t bytes[256] = {'f', 'a', 'b', 'r', 't', HANDSHAKE_PROOF};
	size_t len;
	cr_assert_eq(sodium_hex2bin(bytes + 9, 200, hex, strlen(hex), " ", &len, NULL), 0);
	bytes[6] = (uint8_t)(9 + len + PROOF_SIZE);
	int rc = handshake_decode(bytes, bytes[6], message);
	cr_assert(rc == bytes[6] || rc == -EPROTO);
	return rc > 0;
}

Test(wire, unknown_extensions_are_skipped)
{
	struct handshake message = {0};
	cr_assert(decode_extensions("00000000 ffff0300 010203 " EXTENSIONS_HEX "04000100 09",
				    &message));
	assert_handshake(message, "6661627274026900 00 " EXTENSIONS_HEX PROOF_HEX);
	cr_assert(decode_extensions("", &message));
	assert_handshake(message, "6661627274022900 00 " PROOF_HEX);
}

Test(wire, malformed_extensions_are_refused)
{
	const char *const cases[] = {
		"090000",				       /* a short head */
		"09000200 01",				       /* a short value */
		"01000200 6100",			       /* a NUL in the name */
		"01000100 61 01000100 62",		       /* two names */
		"02000400 01020304",			       /* a short runtime id */
		"03000f00 0100000000000000 00 21 04 0a010002", /* a prefix of 33 bits */
		"03000e00 0100000000000000 00 08 03 0a0100",   /* an address of 3 bytes */
		"03000e00 0100000000000000 00 08 04 0a0100",   /* a truncated address */
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_assert_not(decode_extensions(cases[i], &(struct handshake){0}), "%s", cases[i]);
}

Test(wire, the_largest_welcome_keeps_its_name_and_runtime_id)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	struct handshake sent = {HANDSHAKE_WELCOME,
				 .welcome = {9,
					     {"efa", false},
					     .max_frame = 0x4000,
					     .rails = MAX_RAILS},
				 .extensions = some_extensions()},
			 received;
	memset(sent.extensions.name, 'n', MAX_RUNTIME_NAME_LEN);
	for (unsigned i = 0; i < MAX_RAILS; i++)
		sent.welcome.names[i].len = MAX_RAIL_NAME_SIZE;
	size_t size = handshake_encode(bytes, &sent);
	cr_assert_eq(handshake_decode(bytes, size, &received), (int)size);
	cr_assert_str_eq(received.extensions.name, sent.extensions.name);
	cr_assert_eq(received.extensions.runtime_id, sent.extensions.runtime_id);
	cr_assert_eq(received.extensions.addresses.count, 1);
}

Test(wire, link_tokens_and_datagrams_keep_their_layout)
{
	uint8_t bytes[LINK_TOKEN_SIZE];
	link_token_encode(bytes,
			  &(struct link_token){9, {1, 2, 3}, 4, 0x4000, {0xc1, [31] = 0xc2}});
	assert_bytes(bytes, sizeof bytes, "0900000000000000 0102040003000000 00400000 " PROOF_HEX);

	const uint8_t name[] = {0xa1}, data[] = {0xd1, 0xd2};
	struct datagram request = {DATAGRAM_REQUEST, 7, 1, 2, name, sizeof name, data, sizeof data};
	assert_bytes(bytes, datagram_encode(bytes, &request),
		     "0101000007000000 0100000000000000 0200000000000000 a1 d1d2");
}

Test(wire, a_later_versions_longer_hello_is_understood)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE] = {0};
	struct handshake hello = {HANDSHAKE_HELLO, .hello = {.oldest = 1, .newest = 7}};
	size_t size = handshake_encode(bytes, &hello) + 16;
	bytes[6] = (uint8_t)size;
	cr_assert_eq(handshake_decode(bytes, size, &hello), (int)size);
	cr_assert_eq(handshake_common_version(&hello), WIRE_VERSION_NEWEST);
}

Test(wire, statuses_keep_their_codes_and_unknown_ones_are_io_errors)
{
	const int statuses[] = {0,	-EIO,	 -EACCES,    -ERANGE,	 -EINVAL,	   -ENOSYS,
				-EBUSY, -ENOMEM, -ECANCELED, -ETIMEDOUT, -EPROTONOSUPPORT, -ENOTSUP,
				-ENODEV};
	for (size_t code = 0; code < COUNT_OF(statuses); code++) {
		cr_assert_eq(status_to_wire(statuses[code]), code);
		cr_assert_eq(status_from_wire((uint8_t)code), statuses[code]);
	}
	cr_assert_eq(status_from_wire(200), -EIO);
	cr_assert_eq(status_from_wire(status_to_wire(-EDOM)), -EIO);
}
