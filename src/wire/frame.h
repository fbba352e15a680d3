/* Frames, and the records in them. docs/wire.md has the layout. */
#ifndef FABRT_WIRE_FRAME_H
#define FABRT_WIRE_FRAME_H

#include <fabrt/rma.h>

#include "runtime/base.h"
#include "wire/key.h"

enum lane {
	LANE_REQUEST, /* dispatched only while the receiver has room for the answers */
	LANE_ANSWER,  /* always consumed */
	LANES,
	LANE_NONE = LANES, /* a bare header, which needs no credit */
};

enum {
	FRAME_HEADER_SIZE = 16,
	/* Every rail carries this much. With a prefix, it fits the 8 KiB of efa-direct. */
	FRAME_SMALL = 8 * 1024 - 64,
	FRAME_LARGE = 128 * 1024,
	/* How many frames of a lane may be ahead of the receiver's count of those consumed. */
	FRAME_WINDOW = 4,
	/* The most that one RECORD_READ asks for. */
	MAX_READ_SIZE = 120 * 1024,
};

enum {
	FRAME_WANTS_LARGE = 1 << 0,   /* small frames have cramped the sender */
	FRAME_ACCEPTS_LARGE = 1 << 1, /* every receive that the sender has posted is large */
	FRAME_PROBE = 1 << 2,	      /* asks for an echo at once, on the same link */
	FRAME_ECHO = 1 << 3,
};

struct frame_header {
	enum lane lane;
	uint8_t flags;
	uint32_t number;	  /* within the lane, from 0 */
	uint32_t consumed[LANES]; /* of the receiver's frames: acknowledges them and grants more */
};

void frame_header_encode(uint8_t *frame, const struct frame_header *header);
bool frame_header_decode(const uint8_t *frame, size_t len, struct frame_header *header);

enum record_type {
	/* Requests. Each gets one answer with its id, but for parts of a message before the last.
	 */
	RECORD_SEND = 1,     /* message; answered by HANDLED, or a failed DONE */
	RECORD_CALL,	     /* message; by REPLY, or REACHED and later REPLY, or a failed DONE */
	RECORD_MESSAGE_PART, /* more of the last SEND or CALL */
	RECORD_ATOMIC,	     /* atomic; by DONE */
	RECORD_WRITE,	     /* access; by PIECE */
	RECORD_READ,	     /* access; by PIECEs that hold the data */
	RECORD_NOTIFY,	     /* value; by NOTIFIED */
	RECORD_NOTIFY_LAST,  /* likewise, with the status of the WRITE just before it */
	RECORD_RKEY_REQUEST, /* access.key; by GRANT */

	/* Answers. */
	RECORD_DONE = 32,    /* value */
	RECORD_CALL_PENDING, /* value: what GIVEN_UP is to call the request */
	RECORD_REPLY,	     /* message */
	RECORD_REPLY_PART,
	RECORD_PIECE_DONE,
	RECORD_NOTIFIED,
	RECORD_RKEY_REPLY,    /* grant; its data is a list of rail keys */
	RECORD_RKEY_REVOKE,   /* has the id of the LOOKUP; answered by RELEASE, once its posts have
			       * drained
			       */
	RECORD_RKEY_RELEASE,  /* its id is the key's mem */
	RECORD_NOTIFY_FAILED, /* value: the notice of a write that has failed, with its status */
	RECORD_LINK_REQUEST,  /* its id is a link's: the listener asks the dialler to open it */
	RECORD_LINK_CLOSED,   /* likewise: the sender's end of it, and of those before it, is closed
			       */
	RECORD_GIVEN_UP,      /* its id is the value of a REACHED; its status says why */
	RECORD_HANDLED, /* value: how many of the oldest unanswered SENDs; its id is the first's */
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
			/* From offset to the end of the whole segment, so that if any piece of it
			 * is out of bounds, all are refused. */
			uint64_t extent;
			uint64_t wanted; /* READ: how much */
		} access;
		struct record_atomic {
			struct key key;
			uint64_t offset, operand, expected;
			uint32_t kind, width;
		} atomic;
		struct record_rkey_reply {
			uint64_t len;
			uint32_t rights;
		} rkey_reply;
	};
};

/* The size of a record before its data: a multiple of 8. */
extern const uint8_t record_head_size[RECORD_TYPES];

static inline size_t record_size(enum record_type type, size_t len)
{
	return record_head_size[type] + (len + 7) / 8 * 8;
}

static inline enum lane record_lane(enum record_type type)
{
	return type < RECORD_DONE ? LANE_REQUEST : LANE_ANSWER;
}

/* @at has room for record_size. */
void record_encode(uint8_t *at, const struct record *record);
/* Returns the size of the record that starts the @left bytes at @at, or 0 if it is malformed. */
size_t record_decode(const uint8_t *at, size_t left, enum lane lane, struct record *record);

/* How one of its owner's rails lets a peer reach a region or window. */
struct rail_key {
	uint64_t rail;
	uint64_t key, address; /* of the first byte */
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

/* What either side does not know becomes -EIO. */
uint8_t status_to_wire(int status);
int status_from_wire(uint8_t code);

#endif
