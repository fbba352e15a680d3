/* Frames, and the records in them. docs/wire.md has the layout. */
#ifndef FABRT_WIRE_FRAME_H
#define FABRT_WIRE_FRAME_H

#include <fabrt/rma.h>

#include "runtime/base.h"
#include "wire/key.h"

enum lane {
	LANE_REQUEST,  /* dispatched only while the receiver has room for the answers */
	LANE_ANSWER,   /* always consumed */
	LANE_TRANSFER, /* from version 2: the requests of writes and reads, which pass messages */
	LANES,
	LANE_NONE = LANES, /* a header-only frame, which needs no credit */
};

enum {
	FRAME_HEADER_SIZE = 16,
	/* Every rail carries this size. With a datagram prefix, it fits efa-direct's 8 KiB. */
	FRAME_SMALL = 8 * 1024 - 64,
	FRAME_LARGE = 128 * 1024,
	/* The most bytes that one RECORD_READ may request. */
	MAX_READ_SIZE = 120 * 1024,
};

/* A lane's frame numbers, acks and credit are in units: frames in version 1, and blocks of bytes
 * from version 2. A frame may be sent if it starts less than the credit beyond the last ack. */
enum {
	V1_CREDIT = 4,
	CREDIT_BLOCK = 256,
	INITIAL_CREDIT = 1024,
	MAX_CREDIT = 256 * 1024,
};

/* The two extra blocks round up, and pay for the receiver's bookkeeping. */
static inline uint32_t frame_blocks(uint32_t len)
{
	return len / CREDIT_BLOCK + 2;
}

enum {
	FRAME_WANTS_LARGE = 1 << 0,   /* the small frame size is limiting the sender */
	FRAME_ACCEPTS_LARGE = 1 << 1, /* every receive that the sender has posted is large */
	FRAME_PROBE = 1 << 2,	      /* asks for an echo at once, on the same link */
	FRAME_ECHO = 1 << 3,
	/* From version 2: */
	FRAME_ACK_NOW = 1 << 4,	       /* ack this frame as soon as it has been consumed */
	FRAME_ACKS_TRANSFERS = 1 << 5, /* the first ack is for LANE_TRANSFER, not LANE_REQUEST */
};

struct frame_header {
	enum lane lane;
	uint8_t flags;
	uint32_t number;      /* the units of the lane that came before this frame */
	uint32_t consumed[2]; /* the acks, of requests and of answers: units consumed so far */
};

void frame_header_encode(uint8_t *frame, const struct frame_header *header);
bool frame_header_decode(const uint8_t *frame, size_t len, struct frame_header *header);

/* From version 2, a header-only frame may go on with this. Credit is in blocks. */
struct credit_update {
	uint32_t serial; /* grows with each change of `wanted` */
	uint32_t wanted[LANES];
	uint32_t answers_serial; /* the peer's serial, as of `granted` */
	uint32_t granted[LANES];
};

enum {
	CREDIT_UPDATE_SIZE = 32
};

void credit_update_encode(uint8_t *at, const struct credit_update *update);
bool credit_update_decode(const uint8_t *at, struct credit_update *update);

enum record_type {
	/* Requests. Each is answered under its own id; a message in several parts is answered once.
	 * The comments name the member of struct record that is used, and then the answer. */
	RECORD_SEND = 1,     /* message; HANDLED, or DONE on failure */
	RECORD_CALL,	     /* message; REPLY, perhaps after CALL_PENDING, or DONE on failure */
	RECORD_MESSAGE_PART, /* more data of the last SEND or CALL */
	RECORD_ATOMIC,	     /* atomic; DONE */
	RECORD_WRITE,	     /* access; PIECE_DONE */
	RECORD_READ,	     /* access; PIECE_DONEs that hold the data */
	RECORD_NOTIFY,	     /* value; NOTIFIED */
	RECORD_NOTIFY_LAST,  /* the same, but takes the status of the WRITE just before it */
	RECORD_RKEY_REQUEST, /* access.key; RKEY_REPLY */

	/* Answers. */
	RECORD_DONE = 32,    /* value */
	RECORD_CALL_PENDING, /* value: the id by which GIVEN_UP can name the call */
	RECORD_REPLY,	     /* message */
	RECORD_REPLY_PART,
	RECORD_PIECE_DONE,
	RECORD_NOTIFIED,
	RECORD_RKEY_REPLY, /* rkey_reply; the data is a list of struct rail_key */
	/* Has the RKEY_REQUEST's id. The importer sends RKEY_RELEASE once its posts have ended. */
	RECORD_RKEY_REVOKE,
	RECORD_RKEY_RELEASE,  /* the id is the key's `mem` */
	RECORD_NOTIFY_FAILED, /* value: the notification of a failed write; has its status */
	RECORD_LINK_REQUEST,  /* the id is a link_id, which the listener asks to have opened */
	/* The id is a link_id. The sender has closed that attempt and all earlier ones. */
	RECORD_LINK_CLOSED,
	RECORD_GIVEN_UP, /* the id is a CALL_PENDING's value; the status says why */
	RECORD_HANDLED,	 /* answers the oldest `value` unanswered SENDs; has the first's id */
	/* From version 2: */
	RECORD_TRAFFIC,	 /* traffic; the id is the index of the receiver's rail */
	RECORD_DRAINING, /* the sender handles no more messages */
	RECORD_DRAINED,	 /* the sender has finished, and asks the receiver to disconnect */
	RECORD_TYPES,
};

struct record {
	enum record_type type;
	int status;
	uint64_t id;
	const void *data; /* 8-byte aligned if the frame is */
	size_t len;
	union {
		uint64_t value;
		struct {
			uint32_t code;	/* the method, or the reply's code */
			uint32_t total; /* the length with all parts */
			uint32_t timeout_ms;
		} message;
		struct record_access {
			struct key key;
			uint64_t offset;
			/* From `offset` to the end of the whole segment. If any piece of the
			 * segment is out of bounds, every piece is then refused. */
			uint64_t extent;
			uint64_t wanted; /* RECORD_READ: the number of bytes */
		} access;
		struct record_atomic {
			struct key key;
			uint64_t offset, operand, expected;
			uint32_t kind, width;
		} atomic;
		struct record_rkey_reply {
			uint64_t len;
			uint32_t rights;
			bool has_grant; /* the owner has passed the memory's memfd */
		} rkey_reply;
		struct {
			uint64_t written, read; /* natively by the sender, since its last report */
		} traffic;
	};
};

/* The size of a record before its data: a multiple of 8. */
extern const uint8_t record_head_size[RECORD_TYPES];

static inline size_t record_size(enum record_type type, size_t len)
{
	return record_head_size[type] + (len + 7) / 8 * 8;
}

/* @transfer_lane is the lane of writes and reads: LANE_REQUEST in version 1. */
static inline enum lane record_lane(enum record_type type, enum lane transfer_lane)
{
	if (type >= RECORD_DONE)
		return LANE_ANSWER;
	return type >= RECORD_WRITE ? transfer_lane : LANE_REQUEST;
}

/* @at must have room for record_size bytes. */
void record_encode(uint8_t *at, const struct record *record);
/* Returns the size of the record that starts the @left bytes at @at, or 0 if it is malformed. */
size_t record_decode(const uint8_t *at, size_t left, struct record *record);

/* An rkey: what a peer needs to reach a region or window through one of its owner's rails. */
struct rail_key {
	uint64_t rail;
	uint64_t key, address; /* `address` names the first byte */
};

enum {
	RAIL_KEY_SIZE = 24
};

void rail_key_encode(uint8_t *at, const struct rail_key *key);
struct rail_key rail_key_decode(const uint8_t *at);

static inline bool atomic_is_valid(uint32_t kind, uint32_t width)
{
	return kind <= FABRT_ATOMIC_UMAX && (width == 4 || width == 8);
}

/* The wire has its own status codes, because errno values differ between architectures. An unknown
 * status or code becomes -EIO. */
uint8_t status_to_wire(int status);
int status_from_wire(uint8_t code);

#endif
