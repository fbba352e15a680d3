#include "rma/remote.h"

#include "rma/emulated.h"
#include "rma/exports.h"
#include "rma/fetches.h"
#include "rma/imports.h"
#include "rma/native.h"
#include "rma/route.h"

static int pack_urgent(struct session *session)
{
	struct remote *remote = remote_of(&session->peer);
	int rc = notifications_pack(remote);
	return rc < 0 ? rc : imports_pack(remote);
}

static int pack_bulk(struct session *session)
{
	return emulated_pack(remote_of(&session->peer));
}

FAST_PATH static void take(struct session *session, const struct record *record)
{
	struct remote *remote = remote_of(&session->peer);
	switch (record->type) {
	case RECORD_PIECE_DONE:
		emulated_take(remote, record);
		break;
	case RECORD_NOTIFIED:
		notification_acknowledged(remote, record->id);
		break;
	case RECORD_RKEY_REQUEST:
		exports_take_lookup(remote, record);
		break;
	case RECORD_RKEY_REPLY:
		imports_take_grant(remote, record);
		break;
	case RECORD_RKEY_REVOKE:
		imports_take_revoke(remote, record);
		break;
	default:
		exports_take_release(remote, record);
		break;
	}
}

/* A NIC's write has not reached a GPU just because a later send has reached the host. */
static void flush_devices(struct session *session)
{
	struct remote *remote = remote_of(&session->peer);
	if (remote->holds_device_keys && devices_sync(&remote->rma->regions->devices) < 0)
		peer_drop(&session->peer, -EIO, "%s", error_text());
}

static void made(struct peer *peer)
{
	struct remote *remote = remote_of(peer);
	remote->rma = container_of(peer->peers, struct rma, peers);
	remote->emulates = peer->loop->settings.rma == RMA_EMULATED;
	session_init(peer, &remote->rma->am);
	struct list *lists[] = {&remote->writes,	&remote->reads,	  &remote->natives,
				&remote->notifications, &remote->pieces,  &remote->imports,
				&remote->lookups,	&remote->exports, &remote->revoked_exports,
				&remote->staged_routes, &remote->fetches, &remote->fetched};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
}

static void path_made(struct path *path)
{
	session_path_made(path);
	route_init(route_of(path));
}

static void link_closed(struct path *path)
{
	session_link_closed(path);
	flush_devices(session_of(path->peer));
	route_link_closed(route_of(path));
}

/* Now that the rails are known, sorts out what was submitted behind the handshake. */
static void up(struct peer *peer)
{
	struct list waiting;
	const struct rail_set *rails = peer->paths.rails;
	for (unsigned i = 0; i < rails->count; i++)
		remote_of(peer)->emulates |= rails->at[i]->caps->max_piece == 0;
	list_take(&waiting, &remote_of(peer)->natives);
	while (!list_empty(&waiting))
		transfer_schedule(list_first(&waiting, struct transfer, queued));
	session_up(peer);
}

/* They may leave a transfer at a span that needs a frame, and the other way round. */
static void pump_natives(struct remote *remote)
{
	struct peer *peer = peer_of(remote);
	if (peer_is_up(peer))
		native_post(remote);
	if (!peer_is_up(peer))
		return;
	bool had_natives = !list_empty(&remote->natives);
	session_pump(peer);
	if (!had_natives && !list_empty(&remote->natives))
		peer_schedule_send(peer);
}

/* Frames before natives, so that small operations do not queue behind this turn's bulk. */
static void send_task(struct peer *peer)
{
	struct remote *remote = remote_of(peer);
	if (!list_empty(&remote->fetches))
		fetches_start(remote);
	session_pump(peer);
	if (!list_empty(&remote->natives) || !list_empty(&remote->staged_routes))
		pump_natives(remote);
	if (!list_empty(&remote->fetches) && fetches_may_start(remote))
		peer_schedule_send(peer);
}

static bool awaited(struct peer *peer)
{
	return !list_empty(&remote_of(peer)->revoked_exports) || session_awaited(peer);
}

static void gone(struct peer *peer)
{
	struct remote *remote = remote_of(peer);
	list_each (node, &remote->pieces)
		piece_free(remote, container_of(node, struct piece, node));
	imports_destroy(remote);
	/* Closing a link has not shut it out, unless that was a connection. */
	peer->keeps_keys =
		exports_destroy(remote) && peer->paths.rails->transport->offer.connectionless;
	session_destroy(peer);
}

void rma_open(struct rma *rma, struct loop *loop, struct rails *rails, struct regions *regions)
{
	static const struct am_hooks am_hooks = {pack_urgent, pack_bulk, take, flush_devices,
						 route_take_echo};
	static const struct peer_hooks peer_hooks = {
		.size = sizeof(struct remote),
		.path_size = sizeof(struct route),
		.made = made,
		.path_made = path_made,
		.link_made = session_link_made,
		.link_closed = link_closed,
		.link_settled = route_give_back,
		.redial = session_redial,
		.up = up,
		.send_task = send_task,

		.awaited = awaited,
		.final_send = session_parting,
		.drain_received = session_hear_out,
		.gone = gone,
	};
	rma->loop = loop;
	rma->regions = regions;
	am_open(&rma->am, loop, regions, &am_hooks);
	peers_init(&rma->peers, loop, rails, &peer_hooks);
	table_init(&rma->pieces, sizeof(struct piece));
	table_init(&rma->imports, sizeof(struct import));
}

void rma_close(struct rma *rma)
{
	table_destroy(&rma->imports);
	table_destroy(&rma->pieces);
	peers_destroy(&rma->peers);
	am_close(&rma->am);
}
