#include "wire/frame.h"

#include <fabrt/message.h>

#include "runtime/settings.h"
#include "wire/bytes.h"

/* Swaps LANE_TRANSFER and LANE_NONE, in either direction: on the wire, 2 means no lane. */
static uint8_t swap_lane(unsigned lane)
{
	return (uint8_t)(lane ^ lane >> 1);
}

void frame_header_encode(uint8_t *frame, const struct frame_header *header)
{
	put_u32(frame, swap_lane(header->lane) | (uint32_t)header->flags << 8);
	put_u32(frame + 4, header->number);
	put_u32(frame + 8, header->consumed[LANE_REQUEST]);
	put_u32(frame + 12, header->consumed[LANE_ANSWER]);
}

bool frame_header_decode(const uint8_t *frame, size_t len, struct frame_header *header)
{
	if (len < FRAME_HEADER_SIZE || len % 8 || frame[0] > LANE_NONE)
		return false;
	*header = (struct frame_header){
		.lane = swap_lane(frame[0]),
		.flags = frame[1],
		.number = get_u32(frame + 4),
		.consumed = {get_u32(frame + 8), get_u32(frame + 12)},
	};
	if (header->lane != LANE_NONE)
		return len > FRAME_HEADER_SIZE;
	return len == FRAME_HEADER_SIZE || len == FRAME_HEADER_SIZE + CREDIT_UPDATE_SIZE;
}

void credit_update_encode(uint8_t *at, const struct credit_update *update)
{
	put_u32(at, update->serial);
	put_u32(at + 16, update->answers_serial);
	for (size_t i = 0; i < LANES; i++) {
		put_u32(at + 4 + 4 * i, update->wanted[i]);
		put_u32(at + 20 + 4 * i, update->granted[i]);
	}
}

static bool is_credit(uint32_t blocks)
{
	return blocks >= INITIAL_CREDIT && blocks <= MAX_CREDIT;
}

bool credit_update_decode(const uint8_t *at, struct credit_update *update)
{
	update->serial = get_u32(at);
	update->answers_serial = get_u32(at + 16);
	for (size_t i = 0; i < LANES; i++) {
		update->wanted[i] = get_u32(at + 4 + 4 * i);
		update->granted[i] = get_u32(at + 20 + 4 * i);
		if (!is_credit(update->wanted[i]) || !is_credit(update->granted[i]))
			return false;
	}
	return true;
}

enum {
	COMMON = 16,
	KEY = 8 + KEY_SECRET_SIZE
};

const uint8_t record_head_size[RECORD_TYPES] = {
	[RECORD_SEND] = COMMON + 16,	      [RECORD_CALL] = COMMON + 16,
	[RECORD_MESSAGE_PART] = COMMON,	      [RECORD_ATOMIC] = COMMON + KEY + 32,
	[RECORD_WRITE] = COMMON + KEY + 16,   [RECORD_READ] = COMMON + KEY + 24,
	[RECORD_NOTIFY] = COMMON + 8,	      [RECORD_NOTIFY_LAST] = COMMON + 8,
	[RECORD_RKEY_REQUEST] = COMMON + KEY, [RECORD_DONE] = COMMON + 8,
	[RECORD_CALL_PENDING] = COMMON + 8,   [RECORD_REPLY] = COMMON + 8,
	[RECORD_REPLY_PART] = COMMON,	      [RECORD_PIECE_DONE] = COMMON,
	[RECORD_NOTIFIED] = COMMON,	      [RECORD_RKEY_REPLY] = COMMON + 16,
	[RECORD_RKEY_REVOKE] = COMMON,	      [RECORD_RKEY_RELEASE] = COMMON,
	[RECORD_NOTIFY_FAILED] = COMMON + 8,  [RECORD_LINK_REQUEST] = COMMON,
	[RECORD_LINK_CLOSED] = COMMON,	      [RECORD_GIVEN_UP] = COMMON,
	[RECORD_HANDLED] = COMMON + 8,	      [RECORD_TRAFFIC] = COMMON + 16,
	[RECORD_DRAINING] = COMMON,	      [RECORD_DRAINED] = COMMON,
};

static void put_key(uint8_t *at, const struct key *key)
{
	put_u64(at, key->mem);
	memcpy(at + 8, key->secret, sizeof key->secret);
}

static void get_key(const uint8_t *at, struct key *key)
{
	key->mem = get_u64(at);
	memcpy(key->secret, at + 8, sizeof key->secret);
}

static void put_atomic(uint8_t *at, const struct record_atomic *atomic)
{
	put_key(at, &atomic->key);
	put_u64(at + KEY, atomic->offset);
	put_u64(at + KEY + 8, atomic->operand);
	put_u64(at + KEY + 16, atomic->expected);
	put_u32(at + KEY + 24, atomic->kind);
	put_u32(at + KEY + 28, atomic->width);
}

static bool get_atomic(const uint8_t *at, struct record_atomic *atomic)
{
	get_key(at, &atomic->key);
	atomic->offset = get_u64(at + KEY);
	atomic->operand = get_u64(at + KEY + 8);
	atomic->expected = get_u64(at + KEY + 16);
	atomic->kind = get_u32(at + KEY + 24);
	atomic->width = get_u32(at + KEY + 28);
	return atomic_is_valid(atomic->kind, atomic->width);
}

static void put_access(uint8_t *at, const struct record_access *access)
{
	put_key(at, &access->key);
	put_u64(at + KEY, access->offset);
	put_u64(at + KEY + 8, access->extent);
}

static void get_access(const uint8_t *at, struct record_access *access)
{
	get_key(at, &access->key);
	access->offset = get_u64(at + KEY);
	access->extent = get_u64(at + KEY + 8);
}

void rail_key_encode(uint8_t *at, const struct rail_key *key)
{
	put_u64(at, key->rail);
	put_u64(at + 8, key->key);
	put_u64(at + 16, key->address);
}

struct rail_key rail_key_decode(const uint8_t *at)
{
	return (struct rail_key){get_u64(at), get_u64(at + 8), get_u64(at + 16)};
}

static void put_fields(uint8_t *at, const struct record *record)
{
	switch (record->type) {
	case RECORD_SEND:
	case RECORD_CALL:
		put_u64(at + 8, record->message.timeout_ms);
		/* fall through */
	case RECORD_REPLY:
		put_u32(at, record->message.code);
		put_u32(at + 4, record->message.total);
		break;
	case RECORD_ATOMIC:
		put_atomic(at, &record->atomic);
		break;
	case RECORD_READ:
		put_u64(at + KEY + 16, record->access.wanted);
		/* fall through */
	case RECORD_WRITE:
		put_access(at, &record->access);
		break;
	case RECORD_RKEY_REQUEST:
		put_key(at, &record->access.key);
		break;
	case RECORD_NOTIFY:
	case RECORD_NOTIFY_LAST:
	case RECORD_NOTIFY_FAILED:
	case RECORD_DONE:
	case RECORD_CALL_PENDING:
	case RECORD_HANDLED:
		put_u64(at, record->value);
		break;
	case RECORD_RKEY_REPLY:
		put_u64(at, record->rkey_reply.len);
		put_u32(at + 8, record->rkey_reply.rights);
		put_u32(at + 12, record->rkey_reply.has_grant);
		break;
	case RECORD_TRAFFIC:
		put_u64(at, record->traffic.written);
		put_u64(at + 8, record->traffic.read);
		break;
	default:
		break;
	}
}

/* Returns false if the fields contradict each other or the length of the data. */
static bool get_fields(const uint8_t *at, struct record *record)
{
	switch (record->type) {
	case RECORD_SEND:
	case RECORD_CALL:
		record->message.timeout_ms = get_u32(at + 8);
		/* fall through */
	case RECORD_REPLY:
		record->message.code = get_u32(at);
		record->message.total = get_u32(at + 4);
		return record->len <= record->message.total &&
		       record->message.total <= FABRT_MESSAGE_MAX;
	case RECORD_MESSAGE_PART:
	case RECORD_REPLY_PART:
	case RECORD_PIECE_DONE:
		return true;
	case RECORD_ATOMIC:
		return get_atomic(at, &record->atomic) && record->len == 0;
	case RECORD_WRITE:
		get_access(at, &record->access);
		return record->len <= record->access.extent;
	case RECORD_READ:
		get_access(at, &record->access);
		record->access.wanted = get_u64(at + KEY + 16);
		return record->access.wanted <= min_u64(record->access.extent, MAX_READ_SIZE) &&
		       record->len == 0;
	case RECORD_RKEY_REQUEST:
		get_key(at, &record->access.key);
		break;
	case RECORD_NOTIFY:
	case RECORD_NOTIFY_LAST:
	case RECORD_NOTIFY_FAILED:
	case RECORD_DONE:
	case RECORD_CALL_PENDING:
	case RECORD_HANDLED:
		record->value = get_u64(at);
		break;
	case RECORD_RKEY_REPLY:
		record->rkey_reply.len = get_u64(at);
		record->rkey_reply.rights = get_u32(at + 8);
		record->rkey_reply.has_grant = get_u32(at + 12) & 1;
		return record->len % RAIL_KEY_SIZE == 0 &&
		       record->len <= MAX_RAILS * RAIL_KEY_SIZE &&
		       ((record->len == 0 && !record->rkey_reply.has_grant) || record->status == 0);
	case RECORD_TRAFFIC:
		record->traffic.written = get_u64(at);
		record->traffic.read = get_u64(at + 8);
		break;
	default:
		break;
	}
	return record->len == 0;
}

void record_encode(uint8_t *at, const struct record *record)
{
	uint32_t status = record->status ? status_to_wire(record->status) : 0;
	put_u32(at, (uint32_t)record->type | status << 8);
	put_u32(at + 4, (uint32_t)record->len);
	put_u64(at + 8, record->id);
	put_fields(at + COMMON, record);
	if (record->len == 0)
		return;
	uint8_t *data = at + record_head_size[record->type];
	/* Zero the padding. Frame buffers are reused, so it could leak another peer's bytes. */
	put_u64(data + (record->len - 1) / 8 * 8, 0);
	copy_bytes(data, record->data, record->len);
}

size_t record_decode(const uint8_t *at, size_t left, struct record *record)
{
	if (left < COMMON || at[0] >= RECORD_TYPES || record_head_size[at[0]] == 0)
		return 0;
	record->type = at[0];
	record->status = at[1] ? status_from_wire(at[1]) : 0;
	record->len = get_u32(at + 4);
	record->id = get_u64(at + 8);
	size_t size = record_size(record->type, record->len);
	if (record->len > left || size > left)
		return 0;
	record->data = at + record_head_size[record->type];
	return get_fields(at + COMMON, record) ? size : 0;
}

/* The index is the code on the wire, so only append to this table. */
static const int statuses[] = {
	0,	 -EIO,	  -EACCES,    -ERANGE,	  -EINVAL,	    -ENOSYS,
	-EBUSY,	 -ENOMEM, -ECANCELED, -ETIMEDOUT, -EPROTONOSUPPORT, -ENOTSUP,
	-ENODEV, -EMFILE, -ENFILE,    -ENOBUFS,	  -ESHUTDOWN,	    -EFAULT,
};

uint8_t status_to_wire(int status)
{
	for (size_t code = 0; code < COUNT_OF(statuses); code++)
		if (statuses[code] == status)
			return (uint8_t)code;
	return 1;
}

int status_from_wire(uint8_t code)
{
	return code < COUNT_OF(statuses) ? statuses[code] : -EIO;
}
