/* A local link's life: two greetings, and the end of its socket. */
#ifndef FABRT_RAIL_LOCAL_LINKS_H
#define FABRT_RAIL_LOCAL_LINKS_H

#include "rail/local/local.h"

/* As in struct rail_ops. */
int local_link_new(struct rail *rail, struct conn_request *request, struct link **made);
int local_link_start(struct link *base, const struct rail_name *to, const uint8_t *token,
		     size_t len);
void local_link_close(struct link *base);

/* Tells the owner of one that is not up what has become of it, and frees one that is closed. */
void local_link_report(struct local_link *link);

#endif
