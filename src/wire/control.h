/* The bytes that follow the welcome on a control connection. docs/wire.md has the layout. */
#ifndef FABRT_WIRE_CONTROL_H
#define FABRT_WIRE_CONTROL_H

#include "runtime/error.h"
#include "wire/frame.h"
#include "wire/handshake.h"

enum {
	CONTROL_KEEPALIVE = 0,
	/* The remaining bytes need wire version 2. */

	/* On the socket rail, each side's first byte. A link token follows, and then frames. */
	CONTROL_TOKEN = 1,
	/* From a listener that lacks the fds or memory for the first link, and is about to close
	 * the connection. The low bits hold the status. */
	CONTROL_SHORTAGE = 0x80,

	CONTROL_TOKEN_SIZE = 1 + LINK_TOKEN_SIZE,
	CONTROL_FRAME_PREFIX_SIZE = 4, /* the length of the frame that follows */
};

static inline uint8_t control_shortage_encode(int status)
{
	return CONTROL_SHORTAGE | status_to_wire(status);
}

/* Returns the status that @byte reports, or 0 if @byte does not report a shortage. */
static inline int control_shortage_decode(uint8_t byte)
{
	int status = byte & CONTROL_SHORTAGE ? status_from_wire(byte ^ CONTROL_SHORTAGE) : 0;
	return status_is_shortage(status) ? status : 0;
}

#endif
