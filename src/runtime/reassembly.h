/* Joins the parts of a frame or message, which arrive in order, in one buffer. */
#ifndef FABRT_RUNTIME_REASSEMBLY_H
#define FABRT_RUNTIME_REASSEMBLY_H

#include <string.h>

#include "runtime/base.h"

struct reassembly {
	uint8_t *buffer; /* NULL: the parts are counted and discarded */
	size_t size;	 /* of the buffer */
	size_t len;	 /* bytes added so far */
};

/* Appends a part. Returns false, and adds nothing, if the part does not fit. */
static inline bool reassembly_add(struct reassembly *reassembly, const void *part, size_t len)
{
	if (len > reassembly->size - reassembly->len)
		return false;
	if (reassembly->buffer)
		memcpy(reassembly->buffer + reassembly->len, part, len);
	reassembly->len += len;
	return true;
}

#endif
