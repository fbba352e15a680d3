/* The life of a link, as far as connected and connectionless ones share it. */
#ifndef FABRT_RAIL_FABRIC_LINKS_H
#define FABRT_RAIL_FABRIC_LINKS_H

#include "rail/fabric/fabric.h"

/* Each style's request begins with this. */
struct fabric_request {
	struct conn_request request;
	struct fabric_link *accepted;
};

/* As in struct rail_ops. */
int link_new(struct rail *rail, struct conn_request *request, struct link **made);
int link_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len);
void link_close(struct link *link);

/* Has its owner told, after what it has received so far. The first status stays. */
void link_break(struct fabric_link *link, int status);
/* Takes a link that is closing a step further. */
void link_wind_down(struct fabric_link *link);

#endif
