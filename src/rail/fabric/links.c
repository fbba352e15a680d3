#include "rail/fabric/links.h"

#include "rail/fabric/packets.h"
#include "runtime/error.h"
#include "runtime/heap.h"

/* So that the reply before a disconnect gets out. */
#define LINGER (100 * MILLISECOND)

int link_new(struct rail *rail, struct conn_request *request, struct link **made)
{
	struct fabric_link *link = heap_alloc_zeroed(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	link->link.rail = rail;
	link->request = request;
	list_init(&link->ending);
	list_init(&link->packets);
	list_init(&link->backlog);
	list_init(&link->backlogged);
	int rc = fabric_of(rail)->endpoint_ops->make_link(link, request);
	if (rc < 0)
		heap_free(link);
	else
		*made = &link->link;
	return rc;
}

int link_start(struct link *link, const struct rail_name *to, const uint8_t *token, size_t len)
{
	struct fabric *fabric = fabric_of(link->rail);
	struct fabric_link *own = fabric_link_of(link);
	int rc = own->request ? 0 : fabric_check_name(fabric, to);
	if (rc == 0)
		rc = fabric->endpoint_ops->start(own, to, token, len);
	if (rc == 0 && own->request)
		container_of(own->request, struct fabric_request, request)->accepted = own;
	own->request = NULL;
	return rc;
}

void link_break(struct fabric_link *link, int status)
{
	if (link->failure)
		return;
	/* Posts are cancelled because the connection has ended. */
	link->failure = status == -ECANCELED || status >= 0 ? -ECONNRESET : status;
	if (link->state == LINK_OPEN)
		list_append(&fabric_of(link->link.rail)->broken, &link->ending);
}

void link_wind_down(struct fabric_link *link)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	if (link->state == LINK_LINGERING) {
		if (link->sends > 0 && !link->failure && fabric->loop->now < link->linger_until)
			return;
		packets_drop_backlog(link);
		link->state = LINK_SHUTTING;
	}
	if (!fabric->endpoint_ops->shut(link))
		return;
	packets_drop_backlog(link);
	list_move(&fabric->closed, &link->ending);
}

void link_close(struct link *link)
{
	struct fabric *fabric = fabric_of(link->rail);
	struct fabric_link *own = fabric_link_of(link);
	own->state = LINK_LINGERING;
	own->linger_until = fabric->loop->now + LINGER;
	list_move(&fabric->closing, &own->ending);
	link_wind_down(own);
}
